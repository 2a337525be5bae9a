import html
import json
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import srt
import webvtt
from pyannote.core import Annotation, Segment

from ubmfast import Result, Turn, label
from ubmfast.io.formats import FORMATS

TURNS = [Turn(0, 10, "SPEAKER_00"), Turn(10, 12, "SPEAKER_01"), Turn(16, 40, "SPEAKER_00")]
SRT = "1\n00:00:01,000 --> 00:00:04,500\n{0}Good evening.\nTo --> news.\n\n2\n0:00:09,9 --> 0:00:12,0\n{1}1984\n"
VTT = "WEBVTT\n\nNOTE kept\n\nid\n00:01.000 --> 00:04.500 line:0\n{0}Good day\n\n00:09.900 --> 00:12.000\n{1}Yes\n"


def test_words_in_gaps_of_no_length_or_without_times_keep_a_speaker():
    times = [{}, (9, 9.9), (10, 10), (11, 11), {}, (12.5, 13), (15, 15.5), (60, 61)]
    words = [dict(zip(("start", "end"), pair, strict=False), word="a") for pair in times]
    transcript = {"language": "en", "segments": [{"start": 5, "end": 13, "words": words}]}
    labelled = label(transcript, TURNS)
    assert labelled["segments"][0]["speaker"] == "SPEAKER_00"
    assert [word.get("speaker", "-")[-1] for word in labelled["segments"][0]["words"]] == [*"0011110-"]
    assert (labelled["language"], "speaker" in words[1]) == ("en", False)


@pytest.mark.parametrize(
    ("name", "item"),
    [
        ("words", {"start": 10.5, "end": 11}),
        ("segments", {"start": "10.5", "end": "11"}),
        ("word_segments", {"start": 10.5, "end": float("nan")}),
        ("transcription", {"offsets": {"from": 10500, "to": 11000}}),
        ("chunks", {"timestamp": [10.5, None]}),
    ],
)
def test_the_json_of_whispers_ports(name, item):
    assert json.loads(label(json.dumps({name: [item]}), TURNS))[name][0]["speaker"] == "SPEAKER_01"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(("template", "tag"), [(SRT, "[{}]: "), (VTT, "<v {}>")])
def test_subtitles_gain_labels_once_and_nothing_else(template, tag, ending):
    template = template.replace("\n", ending)
    expected = template.format(tag.format("SPEAKER_00"), tag.format("SPEAKER_01"))
    assert label(template.format("", ""), TURNS) == expected
    assert label(template.format(tag.format("SPEAKER_07"), tag.format("SPEAKER_01")), TURNS) == expected
    by_hand = template.format(tag.format("Anna"), tag.format("SPEAKER_01"))
    assert label(by_hand, TURNS) == by_hand


def test_an_empty_cue_stays_empty():
    text = "1\n00:01,000 --> 00:02,000\n\n2\n00:03,000 --> 00:04,000\n{}Hello\n\n3\n00:05,000 --> 00:06,000\n"
    assert label(text.format(""), TURNS) == text.format("[SPEAKER_00]: ")


def test_names_stay_text():
    turns = [Turn(0, 99, "<b>A & B</b> {\\an8} -->\n")]
    assert "<v &lt;b&gt;A &amp; B&lt;/b&gt; {\\an8} --&gt; >Good" in label(VTT.format("", ""), turns)
    assert not {*"<>{}\\"} & {*label(SRT.format("", ""), turns).splitlines()[2]}


def test_the_command(cli, news, tmp_path):
    text = (
        "1\r\n00:00:03,000 --> 00:00:09,000\r\n{}Héllo\r\n\r\n2\r\n01:00:00,000 --> 01:00:01,000\r\nAfter the end\r\n"
    )
    (tmp_path / "a.srt").write_bytes(text.format("").encode("utf-8-sig"))
    status, out, err = cli("label", tmp_path / "a.srt", news, "--max-speakers", 3)
    assert (status, out) == (0, text.format("[SPEAKER_00]: "))
    assert "from any speech: 1" in err
    assert cli("label", tmp_path / "a.srt", news, "-o", tmp_path / "b.srt")[:2] == (0, "")
    assert (tmp_path / "b.srt").read_bytes() == out.encode()
    assert "give --format" in cli("label", tmp_path / "a.srt", news, "-o", tmp_path / "b.docx")[2]
    assert "comes first" in cli("label", news, tmp_path / "a.srt")[2]
    (tmp_path / "b.srt").write_text(text.format("[Anna]: "))
    assert "kept it: 1" in cli("label", tmp_path / "b.srt", news)[2]
    (tmp_path / "b.srt").write_text("")
    assert cli("label", tmp_path / "b.srt", news) == (0, "", f"ubmfast: {tmp_path}/b.srt: this file is empty\n")
    assert "overwrite an input" in cli("label", tmp_path / "a.srt", news, "-o", tmp_path / "a.srt")[2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Good evening.\n", "no cues"),
        (b"1\n00:00:01,000 -> 00:00:02,000\nHi\n", "line 2"),
        (b'{"segments": [', "not valid JSON"),
        (b'{"text": "Hi"}', "no timed text"),
        (b'{"segments": [{"start": "0:01", "end": 2}]}', "write seconds as numbers"),
        ("1\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_transcript_is_refused_before_the_audio_is_read(cli, tmp_path, content, message):
    (tmp_path / "bad").write_bytes(content)
    status, out, err = cli("label", tmp_path / "bad", tmp_path / "missing.wav")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert "bad: " in err
    assert message in err


CALL = [Turn(0, 2, "Anna"), Turn(2.2, 3, "Ben"), Turn(3.2, 6, "Anna")]
SAID = [("Are", 0.5, 1), ("you", 1, 1.5), ("there?", 1.5, 2), ("«Yes!»", 2.2, 3), ("Good,", 3.2, 4), ("then.", 4, 5)]
LINES = [("Anna", "Are you there?"), ("Ben", "«Yes!»"), ("Anna", "Good, then.")]
TEXT = " ".join(word for word, _, _ in SAID)


def offsets(start, end):
    return {"offsets": {"from": round(1000 * start), "to": round(1000 * end)}}


def one_segment(tool):
    """The call as one segment, in the layout of each tool."""
    words = [{"word": word, "start": start, "end": end} for word, start, end in SAID]
    whole = {"start": 0.4, "end": 5.1, "text": TEXT}
    if tool == "whisper":
        words = [word | {"word": " " + word["word"]} for word in words]
        return {"segments": [whole | {"id": 0, "text": " " + TEXT, "tokens": [1, 2], "words": words}]}
    if tool == "whisperx":
        chars = [{"char": word[0], "start": start, "end": end} for word, start, end in SAID]
        return {"segments": [whole | {"words": words, "chars": chars}], "word_segments": words}
    if tool == "service":  # OpenAI's keeps the words apart, and without punctuation
        return {"segments": [whole], "words": [word | {"word": word["word"].strip("?«!»,.")} for word in words]}
    if tool == "transformers":
        return {"text": TEXT, "chunks": [{"text": " " + word, "timestamp": (start, end)} for word, start, end in SAID]}
    tokens = [{"text": "[_BEG_]", **offsets(0, 0)}]
    for word, start, end in SAID:  # the last letter or mark is a token of its own, timed into the next turn
        tokens += [{"text": " " + word[:-1], **offsets(start, end)}, {"text": word[-1], **offsets(end, end + 0.5)}]
    tokens.append({"text": "[_TT_255]", **offsets(5.1, 5.1)})
    return {"systeminfo": "", "transcription": [{"text": " " + TEXT, **offsets(0.4, 5.1), "tokens": tokens}]}


def write_rttm(path, **recordings):
    path.write_text("".join(line for pair in recordings.items() for line in FORMATS["rttm"].lines(*pair)))
    return path


@pytest.mark.parametrize("tool", ["whisper", "whisperx", "service", "transformers", "whisper.cpp"])
def test_a_segment_with_two_people_becomes_a_cue_for_each_turn(tool):
    cues = list(srt.parse(label(one_segment(tool), CALL, format="srt")))
    assert [cue.content for cue in cues] == [f"[{name}]: {text}" for name, text in LINES]
    assert cues[1].start.total_seconds() == 2.2
    assert [(cue.voice, cue.text) for cue in webvtt.from_string(label(one_segment(tool), CALL, format="vtt"))] == LINES
    assert label(one_segment(tool), CALL, format="txt") == (
        "[00:00:00] Anna: Are you there?\n\n[00:00:02] Ben: «Yes!»\n\n[00:00:03] Anna: Good, then.\n"
    )


def test_json_is_split_only_when_asked_and_keeps_its_layout():
    assert len(label(one_segment("whisper"), CALL)["segments"]) == 1
    assert len(list(srt.parse(label(one_segment("whisper"), CALL, format="srt", split=False)))) == 1
    pieces = label(one_segment("whisper"), CALL, split=True)["segments"]
    assert [(each["id"], each["start"], each["end"], len(each["words"])) for each in pieces] == [
        (0, 0.4, 2, 3),
        (1, 2.2, 3, 1),
        (2, 3.2, 5.1, 2),
    ]
    assert [(each["speaker"], each["text"], "tokens" in each) for each in pieces] == [
        (name, " " + text, False) for name, text in LINES
    ]
    pieces = label(one_segment("whisperx"), CALL, split=True)["segments"]
    assert ["".join(char["char"] for char in each["chars"]) for each in pieces] == ["Ayt", "«", "Gt"]
    assert [each["text"] for each in pieces] == [text for _, text in LINES]
    second = label(one_segment("whisper.cpp"), CALL, split=True)["transcription"][1]
    assert (second["timestamps"]["from"], second["offsets"]["from"]) == ("00:00:02,200", 2200)
    assert [token["speaker"] for token in second["tokens"]] == ["Ben", "Ben"]


def test_whisper_cpp_may_cut_a_character_in_two(cli, tmp_path):
    tokens = [("你", 0.5, 1), ("\udce5\udca5", 1, 1.5), ("\udcbd", 1.5, 2), ("是", 2.2, 2.5), ("的", 2.5, 3)]
    segment = {"text": "你好是的", **offsets(0, 3), "tokens": [{"text": text, **offsets(*at)} for text, *at in tokens]}
    text = json.dumps({"systeminfo": "", "transcription": [segment]}, ensure_ascii=False)
    (tmp_path / "a.json").write_bytes(text.encode(errors="surrogateescape"))
    status, out, _ = cli("label", tmp_path / "a.json", write_rttm(tmp_path / "a.rttm", a=CALL), "--split")
    found = [(each["speaker"], each["text"], len(each["tokens"])) for each in json.loads(out)["transcription"]]
    assert (status, found) == (0, [("Anna", "你好", 3), ("Ben", "是的", 2)])


@pytest.mark.parametrize("given", ["json", "srt", "vtt"])
@pytest.mark.parametrize("wanted", ["json", "srt", "vtt", "txt"])
def test_the_suffix_of_the_output_gives_its_format(cli, tmp_path, given, wanted):
    unnamed = [Turn(turn.start, turn.end, f"SPEAKER_0{index}") for index, turn in enumerate(CALL)]
    (tmp_path / f"in.{given}").write_text(label(one_segment("whisper"), unnamed, format=given, split=True))
    output, rttm = tmp_path / f"out.{wanted.upper()}", write_rttm(tmp_path / "a.rttm", a=CALL)
    assert cli("label", tmp_path / f"in.{given}", rttm, "-o", output) == (0, "", "")
    if wanted == "json":
        assert [(each["speaker"], each["text"].strip()) for each in json.loads(output.read_text())["segments"]] == LINES
    else:
        assert output.read_text() == label(one_segment("whisper"), CALL, format=wanted)


def test_converted_subtitles_keep_their_text_and_corrected_names():
    vtt = "WEBVTT\n\n00:01.000 --> 00:02.000\n<v R&amp;D><i>1 &lt; 2</i>\nand 3\n\nid\n00:02.300 --> 00:03.000\n42\n"
    assert [cue.content for cue in srt.parse(label(vtt, CALL, format="srt"))] == ["[R&D]: 1 < 2\nand 3", "[Ben]: 42"]
    hostile = [{"start": 1, "end": 2, "text": "<b>a</b> & {\\an8}\n\n00:09.000 --> 00:10.000"}]
    (cue,) = webvtt.from_string(label(hostile, CALL, format="vtt"))
    assert html.unescape(cue.text) == hostile[0]["text"].replace("\n\n", "\n")
    (cue,) = srt.parse(label(hostile, CALL, format="srt"))
    assert not {*"<>{}"} & {*cue.content}


def test_an_rttm_of_several_recordings(cli, tmp_path):
    rttm = write_rttm(tmp_path / "all.rttm", **{"2026/call": CALL, "other": [Turn(0, 9, "Zoe")]})
    for name in ("call.json", "call.wav.json", "third.json"):
        (tmp_path / name).write_text(json.dumps([{"start": 0, "end": 6, "text": "Are you there? Yes."}]))
    assert '"Anna"' in cli("label", tmp_path / "call.json", rttm)[1]
    assert '"Anna"' in cli("label", tmp_path / "call.wav.json", rttm)[1]
    assert "--recording" in cli("label", tmp_path / "third.json", rttm)[2]
    assert '"Zoe"' in cli("label", tmp_path / "third.json", rttm, "--recording", "other")[1]
    assert "--channel is for listening" in cli("label", tmp_path / "call.json", rttm, "--channel", 0)[2]
    write_rttm(rttm, call=[Turn(0, 3, "Anna"), Turn(3, 6, "Ben")])
    assert "have no times: 1" in cli("label", tmp_path / "call.json", rttm, "--split")[2]


def test_every_form_of_turns(tmp_path):
    annotation = Annotation.from_records((Segment(turn.start, turn.end), "_", turn.speaker) for turn in CALL)
    rows = [{"start": turn.start, "end": turn.end, "speaker": turn.speaker} for turn in CALL]
    forms = [Result(tuple(CALL), 6), iter(CALL), annotation, SimpleNamespace(exclusive_speaker_diarization=annotation)]
    forms += [pd.DataFrame(rows), rows, [tuple(row.values()) for row in rows], write_rttm(tmp_path / "a.rttm", a=CALL)]
    for turns in forms:
        assert label(one_segment("whisper"), turns) == label(one_segment("whisper"), CALL)
    for bad in (7, [7], pd.DataFrame({"start": [1]}), [(2, 1, "Anna")], {"a": CALL, "b": CALL}):
        with pytest.raises((TypeError, ValueError), match="turn"):
            label(one_segment("whisper"), bad)


def test_every_form_of_transcript(tmp_path):
    segment = namedtuple("Segment", "start end text words")(np.float32(2.25), np.float32(3), "Yes", None)
    for transcript in ([segment], iter([segment]), (iter([segment]), SimpleNamespace(language="en"))):
        assert json.loads(label(transcript, CALL, format="json")) == [segment._asdict() | {"speaker": "Ben"}]
    (tmp_path / "a.srt").write_text(SRT.format("", ""))
    assert label(tmp_path / "a.srt", TURNS) == label(SRT.format("", ""), TURNS)
    batch, others = [one_segment("transformers")] * 2, [Turn(0, 9, "Zoe")]
    assert [each["chunks"][3]["speaker"] for each in label(batch, CALL)] == ["Ben", "Ben"]
    assert [each["chunks"][3]["speaker"] for each in label(batch, [CALL, others])] == ["Ben", "Zoe"]
    with pytest.raises(ValueError, match="as many transcripts"):
        label(batch[:1], [CALL, others])
    for untimed in ({"text": "Hi"}, [{"text": "Hi"}], {"segments": [{"text": "Hi"}]}):
        with pytest.raises(ValueError, match="with timestamps"):
            label(untimed, CALL)
    assert label({"segments": []}, CALL, format="srt") == ""


def test_turns_that_overlap():
    turns = [Turn(0, 30, "Anna"), Turn(5, 7, "Ben"), Turn(8, 9, "Anna"), Turn(40, 41, "Ben")]
    words = [{"word": "a", "start": start, "end": start + 0.5} for start in (4, 6, 20, 31)]
    segments = [{"start": 4, "end": 32, "words": words}, {"start": 5.5, "end": 6.5, "text": "Oh, yes."}]
    first, second = label(segments, turns)
    assert ({word["speaker"] for word in first["words"]}, second["speaker"]) == ({"Anna"}, "Ben")


def test_relabelling_leaves_nothing_stale():
    expected = VTT.format("<v SPEAKER_00>", "<v SPEAKER_01>")
    for old in ("[SPEAKER_03]: ", "<v SPEAKER_04>[SPEAKER_03]: ", "<v Speaker1>", "(speaker 0) "):
        assert label(VTT.format(old, old), TURNS) == expected
    assert label(SRT.format("[SPEAKER_03]: ", "[SPEAKER_03]: "), []) == SRT.format("", "")
    old = {"segments": [{"start": 90, "end": 91, "speaker": "SPEAKER_01"}], "speaker_embeddings": {"SPEAKER_01": [1]}}
    assert label(old, TURNS) == {"segments": [{"start": 90, "end": 91}]}


def test_a_note_is_no_cue():
    text = "WEBVTT\n\n00:01.000 --> 00:02.000\n\nNOTE checked\n\nNOTE was\n00:03.000 --> 00:04.000\nHi\n\n"
    text += "00:05.000 --> 00:06.000\n{}NOTE the time\n\nNOTE\nthe end\n"
    assert label(text.format(""), TURNS) == text.format("<v SPEAKER_00>")
