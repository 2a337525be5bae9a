import csv
import json

import pytest

from ubmfast import Change, Notice, Overlap, Speech, Turn
from ubmfast.io.formats import FORMATS

EVENTS = [Speech(0.5, True, 3.5), Turn(0.5, 2.25, "A", 5), Change(2.25, 0.9, "B", 5), Turn(2.25, 3661.0, "B", 3662)]


def write(name, events=EVENTS, recording="news"):
    return "".join(FORMATS[name].lines(recording, events))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "rttm",
            "SPEAKER news 1 0.500 1.750 <NA> <NA> A <NA> <NA>\nSPEAKER news 1 2.250 3658.750 <NA> <NA> B <NA> <NA>\n",
        ),
        ("csv", "recording,start,end,speaker\nnews,0.500,2.250,A\nnews,2.250,3661.000,B\n"),
        ("vtt", "WEBVTT\n\n00:00:00.500 --> 00:00:02.250\n<v A>A\n\n00:00:02.250 --> 01:01:01.000\n<v B>B\n"),
        ("audacity", "0.500\t2.250\tA\n2.250\t3661.000\tB\n"),
    ],
)
def test_turn_formats(name, expected):
    assert write(name) == expected


def test_json_lines_carry_every_event_after_the_schema():
    lines = [json.loads(line) for line in write("jsonl").splitlines()]
    assert lines[0] == {"type": "header", "schema": 1, "recording": "news"}
    assert [line["type"] for line in lines[1:]] == ["speech", "turn", "change", "turn"]
    assert lines[3] == {"type": "change", "time": 2.25, "confidence": 0.9, "speaker": "B", "decided_at": 5}


def test_users_text_stays_text():
    name = '=Łukasz "A&B" <b>,\n--> 李'
    events = [Turn(0, 1, name)]
    assert len(write("rttm", events, "my show").split()) == 10
    assert list(csv.reader(write("csv", events, "@x").splitlines()))[1] == [
        "'@x",
        "0.000",
        "1.000",
        "'" + name.replace("\n", " "),
    ]
    assert write("vtt", events).splitlines()[3].startswith('<v =Łukasz "A&amp;B" &lt;b&gt;, --&gt; 李>')
    assert write("audacity", events).count("\n") == 1
    assert json.loads(write("jsonl", events).splitlines()[1])["speaker"] == name


PARTS = "start time", "end time", "label"
ODD_NAME = 'Zoë "Z" <i>李</i>'
SPOKEN = [Turn(0.5, 2.25, ODD_NAME), Overlap(1, 1.5, "B"), Turn(2.25, 3661.0, "B"), Turn(3662, 3663, ODD_NAME)]


def test_srt_is_read_back():
    srt = pytest.importorskip("srt")
    cues = [
        (c.index, c.start.total_seconds(), c.end.total_seconds(), c.content) for c in srt.parse(write("srt", SPOKEN))
    ]
    untagged = 'Zoë "Z" ‹i›李‹/i›'  # noqa: RUF001
    assert cues == [(1, 0.5, 2.25, untagged), (2, 2.25, 3661, "B"), (3, 3662, 3663, untagged)]


def test_json_is_read_back():
    found = json.loads("".join(FORMATS["json"].lines("news", [*SPOKEN, Notice("gap", "a\n   b", 1, 2)], None, 3700.0)))
    assert (found["schema"], found["recording"], found["duration"]) == (1, "news", 3700)
    assert [Turn(t["start"], t["end"], t["speaker"]) for t in found["turns"]] == [SPOKEN[0], *SPOKEN[2:]]
    assert [event["type"] for event in found["events"]] == ["overlap"]
    assert found["notices"] == [{"type": "notice", "kind": "gap", "detail": "a\n   b", "seconds": 1, "time": 2}]


@pytest.mark.parametrize(
    ("events", "duration", "expected"),
    [
        (SPOKEN, 3700, {ODD_NAME: [(0.5, 2.25), (3662, 3663)], "B": [(1, 1.5), (2.25, 3661)]}),
        ([], 5, {"speakers": []}),
        ([], 0, {"speakers": []}),
    ],
)
def test_praat_itself_reads_a_textgrid(tmp_path, events, duration, expected):
    call = pytest.importorskip("parselmouth").praat.call
    (tmp_path / "a.TextGrid").write_text("".join(FORMATS["textgrid"].lines("news", events, None, duration)), "utf-8")
    grid, found = call("Read from file", str(tmp_path / "a.TextGrid"))[0], {}
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        name, reached = call(grid, "Get tier name", tier), 0
        found[name] = []
        for index in range(1, call(grid, "Get number of intervals", tier) + 1):
            start, end, label = (call(grid, f"Get {what} of interval", tier, index) for what in PARTS)
            assert (start, label in ("", name)) == (reached, True)
            found[name] += [(start, end)] * bool(label)
            reached = end
        assert reached == max(duration, 0.001)
    assert found == expected


def test_a_second_voice_is_a_further_rttm_line_but_no_subtitle():
    assert (write("rttm", SPOKEN).count("\n"), write("vtt", SPOKEN).count("-->")) == (4, 3)
