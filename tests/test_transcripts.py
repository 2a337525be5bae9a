import json

import pytest

from ubmfast import Turn, label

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
    assert "same suffix" in cli("label", tmp_path / "a.srt", news, "-o", tmp_path / "b.vtt")[2]
    assert "comes first" in cli("label", news, tmp_path / "a.srt")[2]
    (tmp_path / "b.srt").write_text(text.format("[Anna]: "))
    assert "kept it: 1" in cli("label", tmp_path / "b.srt", news)[2]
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
