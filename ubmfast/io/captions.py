"""A labelled transcript's segments or words as cues of a readable length."""

from collections.abc import Iterator

from ubmfast.io.cues import Cue, is_unspaced, joined
from ubmfast.io.segments import Item, text_of, times

LONGEST_TEXT, LONGEST_TIME = 84, 7.0  # two lines of 42 characters, for 7 s: the usual limits of a subtitle
LONGEST_PAUSE = 1.0  # seconds between words of one cue
SENTENCE_ENDS = (".", "?", "!", "。", "？", "！")  # noqa: RUF001
SECONDS_A_CHARACTER = 0.07  # of speech, for text whose end is not known


def _timed(items: list[Item]) -> Iterator[Cue]:
    end = 0.0
    for item in items:
        start, end = times(item) or (end, end)
        if text := text_of(item).strip():
            yield Cue(start, max(start, end), text, item.get("speaker"))


def _goes_on(phrase: list[Cue], word: Cue) -> bool:
    return (
        word.speaker == phrase[-1].speaker
        and not phrase[-1].text.endswith(SENTENCE_ENDS)
        and word.start - phrase[-1].end <= LONGEST_PAUSE
        and word.end - phrase[0].start <= LONGEST_TIME
        and sum(len(each.text) + 1 for each in phrase) + len(word.text) <= LONGEST_TEXT
    )


def _phrases(words: list[Cue]) -> list[Cue]:
    phrases: list[list[Cue]] = []
    for word in words:
        if phrases and _goes_on(phrases[-1], word):
            phrases[-1].append(word)
        else:
            phrases.append([word])
    return [Cue(each[0].start, each[-1].end, joined(word.text for word in each), each[0].speaker) for each in phrases]


def _is_word(text: str) -> bool:
    return len(text) <= 8 if is_unspaced(text[0]) else len(text.split()) == 1


def captions(items: list[Item]) -> list[Cue]:
    """A cue for each segment. A transcript that has only words is gathered into phrases."""
    cues = list(_timed(items))
    if all(_is_word(cue.text) for cue in cues):
        cues = _phrases(cues)
    # Players never show a cue of no length, and Whisper leaves out the end of a sentence that the recording cuts off.
    return [
        cue if cue.end > cue.start else cue._replace(end=cue.start + SECONDS_A_CHARACTER * len(cue.text))
        for cue in cues
    ]
