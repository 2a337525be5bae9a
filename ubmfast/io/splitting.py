"""Splitting labelled segments where the speaker of their words changes."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import groupby

from ubmfast.io.attribution import Attribution
from ubmfast.io.cues import clock, joined
from ubmfast.io.segments import Item, parts_of, text_of, times

MOST_SKIPPED = 40  # characters of a segment's text that may lie between two of its words


def _set_times(item: Item, start: float, end: float) -> None:
    """In whichever way the item holds them."""
    if "offsets" in item:
        item["offsets"] = {"from": round(start * 1000), "to": round(end * 1000)}
        item["timestamps"] = {"from": clock(start, ","), "to": clock(end, ",")}
    elif "timestamp" in item:
        item["timestamp"] = start, end
    else:
        item["start"], item["end"] = start, end


def _texts(text: str, runs: list[list[Item]]) -> list[str]:
    """A segment's text, cut before each run of its words, so that its spacing and punctuation are kept."""
    cuts: list[int] = []
    position = 0
    for index, run in enumerate(runs):
        for word in filter(None, (text_of(word).strip() for word in run)):
            found = text.find(word, position, position + MOST_SKIPPED + len(word))
            if found >= 0:
                if len(cuts) == index:  # cut at a space, so that an opening quotation mark comes along
                    cuts.append(space if (space := text.rfind(" ", position, found)) >= 0 else found)
                position = found + len(word)
            elif "\ufffd" not in word:  # a token may be half of a character; otherwise the two texts differ
                return [joined(map(text_of, run)) for run in runs]
        if len(cuts) == index:
            cuts.append(position)
    pieces = [text[start:end] for start, end in zip([0, *cuts[1:]], [*cuts[1:], len(text)], strict=True)]
    return pieces if text[:1].isspace() else [piece.strip() for piece in pieces]


def _pieces(segment: Item, words: list[Item]) -> Iterator[Item]:
    runs = [list(run) for _, run in groupby(words, lambda word: word.get("speaker"))]
    if len(runs) == 1:
        speaker = runs[0][0].get("speaker")
        yield segment | {"speaker": speaker} if speaker else segment
        return
    parts = parts_of(segment)
    known = [list(filter(None, map(times, run))) for run in runs]
    whole = times(segment)
    starts = [spans[0][0] if spans else whole[0] if whole else 0.0 for spans in known]
    shares = {name: _shared_out(segment[name], starts) for name in parts[1:]} | dict.fromkeys(parts[:1], runs)
    # Whisper's bare token numbers have no times, so they cannot be shared out.
    common = {name: value for name, value in segment.items() if name not in ("tokens", "speaker")}
    for index, (run, text) in enumerate(zip(runs, _texts(text_of(segment), runs), strict=True)):
        piece = common | {name: share[index] for name, share in shares.items()} | {"text": text}
        start, end = starts[index], known[index][-1][1] if known[index] else starts[index]
        if whole:
            start, end = whole[0] if index == 0 else start, whole[1] if index == len(runs) - 1 else end
        _set_times(piece, start, max(start, end))
        yield piece | {"speaker": run[0]["speaker"]} if "speaker" in run[0] else piece


def _shared_out(items: list[Item], starts: list[float]) -> list[list[Item]]:
    """The items that belong to each of the stretches that begin at `starts`."""
    shares: list[list[Item]] = [[] for _ in starts]
    place = 0
    for item in items:
        if span := times(item):
            place = max(place, bisect_right(starts, (span[0] + span[1]) / 2) - 1)
        shares[place].append(item)
    return shares


def split_segments(segments: list[Item], loose_words: list[Item], attribution: Attribution) -> list[Item]:
    """`loose_words` stand beside the segments and not in them, as OpenAI's service gives them."""
    spans = [times(segment) for segment in segments]
    shares = _shared_out(loose_words, [span[0] if span else 0.0 for span in spans]) if segments else []
    pieces: list[Item] = []
    for segment, span, share in zip(segments, spans, shares, strict=True):
        words = segment[parts[0]] if (parts := parts_of(segment)) else share
        if any(map(times, words)):
            pieces += _pieces(segment, words)
        else:
            pieces.append(segment)
            if span:
                attribution.note_unsplit(*span)
    if len(pieces) > len(segments) and all(isinstance(piece.get("id"), int) for piece in pieces):
        return [piece | {"id": number} for number, piece in enumerate(pieces, pieces[0]["id"])]
    return pieces
