import csv
import json

import pytest

from ubmfast import Change, Speech, Turn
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
