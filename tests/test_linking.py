"""One label for a person across an archive, finding a voice, and correcting both."""

import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from signals import RATE, cut, write_wav

import ubmfast
from ubmfast import Result, Turn, VoiceIndex, Voiceprint

# Which of the bulletin's turns each recording holds. Turns 0, 2 and 4 are the presenter's, 1 and 3 the reporter's.
RECORDINGS = {"b": (0, 1), "c/late news": (5, 2), "d": (1, 4)}
LINKED = {"b": "01", "c/late_news": "20", "d": "10"}


@pytest.fixture
def record(tmp_path, bulletin, truth):
    def record(name, *turns):
        return write_wav(tmp_path / f"{name}.wav", np.concatenate([cut(bulletin, truth[turn]) for turn in turns]))

    return record


@pytest.fixture
def link(cli, record, tmp_path):
    for name, turns in RECORDINGS.items():
        record(f"in/{name}", *turns)

    def link(*options, out="out"):
        status, _, err = cli("segment", tmp_path / "in", "--link", "-q", "--out-dir", tmp_path / out, *options)
        assert status == 0, err
        return labels(*sorted((tmp_path / out).rglob("*.rttm")))

    return link


@pytest.fixture
def heard(monkeypatch):
    """The stems of the files that are listened to."""
    stems, segment = [], ubmfast.segment

    def spy(audio, *args, **options):
        stems.extend([] if isinstance(audio, np.ndarray) else [os.path.basename(audio)[:-4]])
        return segment(audio, *args, **options)

    monkeypatch.setattr("ubmfast.recordings.batch.segment", spy)
    return stems


def labels(*files):
    """The last character of each recording's speakers, in order of appearance."""
    found = {name: turns for file in files for name, turns in ubmfast.read_rttm(file).items()}
    return {name: "".join(dict.fromkeys(turn.speaker[-1] for turn in turns)) for name, turns in found.items()}


def test_a_person_has_one_label_whatever_the_output_and_the_workers(link, cli, tmp_path):
    assert link() == link("--jobs", 2, out="two") == LINKED
    assert (tmp_path / "out" / "voices.db").stat().st_mode & 0o777 == 0o600
    assert cli("segment", tmp_path / "in", "--link", "-o", tmp_path / "all.rttm")[0] == 0
    assert labels(tmp_path / "all.rttm") == LINKED
    assert cli("segment", tmp_path / "in", "--link")[1] == (tmp_path / "all.rttm").read_text()
    assert cli("speakers", tmp_path / "all.rttm")[1] == cli("speakers", tmp_path / "out")[1]
    with VoiceIndex() as index, ThreadPoolExecutor(2) as executor:
        results = dict(index.segment_all(tmp_path / "in", executor))
        assert index.result("d") == results["d"]
    assert list(results) == list(RECORDINGS)
    assert {*results["d"].voiceprints} == {"SPEAKER_00", "SPEAKER_01"}
    assert [change.speaker for change in results["d"].changes] == ["SPEAKER_00"]


def test_a_grown_archive_keeps_its_labels_and_is_not_heard_again(link, record, heard, tmp_path):
    link()
    record("in/a", 5, 1)  # which sorts first
    record("in/c/late news", 2, 5)
    (tmp_path / "out" / "b.rttm").unlink()
    heard.clear()
    assert link() == LINKED | {"a": "21", "c/late_news": "02"}
    assert heard == ["a", "late news"]
    link("--format", "jsonl")
    assert len(heard) == 2
    stored = (tmp_path / "out" / "d.jsonl").read_text()
    assert link("--format", "jsonl", "--plot", "png")["a"] == "21"
    assert (len(heard), (tmp_path / "out" / "d.jsonl").read_text()) == (6, stored)
    assert link("--latency", 4)["a"] == "21"
    assert len(heard) == 10


def test_results_are_written_again_if_their_index_is_lost_or_old(link, record, tmp_path):
    link()
    shutil.copy(tmp_path / "out" / "voices.db", tmp_path / "backup")
    record("in/a", 5, 1)
    link()
    shutil.copy(tmp_path / "backup", tmp_path / "out" / "voices.db")
    link()
    with VoiceIndex(tmp_path / "out" / "voices.db") as index:
        assert "a" in index
    (tmp_path / "out" / "voices.db").unlink()
    assert link() == {"a": "01", "b": "21", "c/late_news": "02", "d": "12"}


def test_a_bad_file_stops_no_other(link, cli, tmp_path):
    (tmp_path / "in" / "bad\udcff.wav").write_bytes(b"not audio")
    write_wav(tmp_path / "in" / "silence\udcff.wav", np.zeros(RATE))
    status, _, err = cli("segment", tmp_path / "in", "--link", "-q", "--out-dir", tmp_path / "out")
    assert (status, err.count("\n")) == (1, 1)
    assert labels(*(tmp_path / "out").rglob("*.rttm")) == LINKED


def test_find(link, cli, record, news, truth, tmp_path):
    link()
    status, out, _ = cli("find", tmp_path / "out", record("clip", 1))
    heading, *rows = (line.split("\t") for line in out.splitlines())
    assert (status, heading) == (0, ["score", "recording", "speaker", "seconds", "turns"])
    assert sorted(row[1:3] for row in rows) == [["b", "SPEAKER_01"], ["d", "SPEAKER_01"]]
    start = next(float(row[4].split("-")[0]) for row in rows if row[1] == "b")
    assert start == pytest.approx(truth[0].duration, abs=0.5)
    assert "several people" in cli("find", tmp_path / "out", news)[2]
    out = cli("find", tmp_path / "out", news, "--from", truth[5].start, "--to", truth[5].end, "--threshold", -9)[1]
    rows = [line.split("\t") for line in out.splitlines()[1:]]
    assert (len(rows), rows[0][1:3]) == (6, ["c/late news", "SPEAKER_02"])
    assert rows == sorted(rows, key=lambda row: -float(row[0]))
    assert "lower --threshold" in cli("find", tmp_path / "out", tmp_path / "clip.wav", "--threshold", 9)[2]
    assert "no speech" in cli("find", tmp_path / "out", write_wav(tmp_path / "silence.wav", np.zeros(RATE)))[2]
    assert "segment --link" in cli("find", tmp_path / "in", news)[2]


def test_a_speaker_is_found_by_name_whatever_they_score_and_under_other_labels(link, cli, tmp_path):
    def found(*args):
        return sorted(line.split("\t")[1:3] for line in cli("find", out, *args)[1].splitlines()[1:])

    link()
    out = tmp_path / "out"
    cli("speakers", out, "--rename", "SPEAKER_01", "Ben Day")
    assert found("Ben Day") == found("Ben_Day", "--threshold", 9) == [["b", "Ben Day"], ["d", "Ben Day"]]
    assert len(found("Ben Day", "--threshold", -9)) == 6
    assert "no speaker 'Bea'" in cli("find", out, "Bea")[2]
    assert "No such file" in cli("find", out, "clip.wav")[2]
    cli("speakers", out, "--forget", "SPEAKER_00")
    assert "no voiceprint" in cli("find", out, "SPEAKER_00")[2]


def test_a_run_that_forgets_to_link_leaves_linked_results_alone(link, cli, tmp_path):
    link()
    cli("segment", tmp_path / "in", "--link", "-o", tmp_path / "all.rttm")
    for where in (["--out-dir", tmp_path / "out"], ["-o", tmp_path / "all.rttm"]):
        status, _, messages = cli("segment", tmp_path / "in", *where)
        assert (status, "add --link" in messages) == (1, True)
    assert labels(*(tmp_path / "out").rglob("*.rttm")) == labels(tmp_path / "all.rttm") == LINKED


def test_names_reach_a_bank_with_their_spaces(link, cli, tmp_path):
    link()
    cli("speakers", tmp_path / "out", "--rename", "SPEAKER_01", "Ben Day")
    link()
    cli("enroll", tmp_path / "bank", tmp_path / "in", "--rttm", tmp_path / "out")
    assert list(ubmfast.SpeakerBank(tmp_path / "bank")) == ["Ben Day"]


def test_what_is_not_linked_results_is_told_apart(cli, news, tmp_path):
    assert "segment --link" in cli("speakers", tmp_path)[2]
    assert "results come first" in cli("find", news, tmp_path)[2]
    assert "No such file" in cli("find", tmp_path / "typo", news)[2]


def test_corrections_reach_the_results_and_later_recordings(link, cli, record, heard, tmp_path):
    link()
    out, untouched = tmp_path / "out", (tmp_path / "out" / "b.rttm").stat().st_ino
    heard.clear()
    assert cli("speakers", out, "--rename", "SPEAKER_02", "Cleo Z")[0] == 0
    assert link() == LINKED | {"c/late_news": "Z0"}
    assert (out / "b.rttm").stat().st_ino == untouched
    assert "merge the two" in cli("speakers", out, "--rename", "SPEAKER_01", "Cleo Z")[2]
    assert "no speaker" in cli("speakers", out, "--merge", "SPEAKER_09", "SPEAKER_00")[2]
    record("in/e", 5)
    assert (link()["e"], heard) == ("Z", ["e"])
    cli("speakers", out, "--merge", "SPEAKER_01", "SPEAKER_00")
    assert link() == {"b": "0", "c/late_news": "Z0", "d": "0", "e": "Z"}
    assert [line.split("\t")[::2] for line in cli("speakers", out)[1].splitlines()] == [
        ["SPEAKER_00", "3"],
        ["Cleo Z", "2"],
    ]
    with VoiceIndex(out / "voices.db") as index:
        assert index.result("b").changes == ()
        vector = index.result("e").voiceprints["Cleo Z"].vector.astype("<f4").tobytes()
    assert vector in (out / "voices.db").read_bytes()
    cli("speakers", out, "--forget", "Cleo_Z")
    assert not any(secret in (out / "voices.db").read_bytes() for secret in (vector, b"Cleo"))
    assert link()["e"] == "3"
    assert cli("find", out, tmp_path / "in" / "e.wav")[1].count("\n") == 1


def test_a_bank_gives_its_names(link, record, tmp_path):
    ubmfast.SpeakerBank(tmp_path / "bank", create=True).enroll("Ben", record("clip", 1))
    assert link() == LINKED
    assert link("--speakers", tmp_path / "bank") == {"b": "0n", "c/late_news": "20", "d": "n0"}


def test_precise_is_remembered_and_never_mixed_with_another_model(link, cli, record, campp, tmp_path):
    assert link("--voice-model", campp.path, "--num-speakers", 2) == LINKED
    rows = cli("find", tmp_path / "out", record("clip", 3))[1].splitlines()[1:]
    assert sorted(row.split("\t")[1] for row in rows) == ["b", "d"]
    status, _, err = cli("segment", tmp_path / "in", "--link", "--out-dir", tmp_path / "out")
    assert (status, "--preset precise" in err) == (1, True)
    assert "can link" in cli("segment", tmp_path / "in", "--link", "--preset", "lite")[2]


def made_up(*vectors):
    model, names = ubmfast.voiceprint(np.zeros(1), RATE).model, [f"SPEAKER_0{n}" for n in range(len(vectors))]
    turns = tuple(Turn(10 * n, 10 * n + 9, name) for n, name in enumerate(names))
    return Result(turns, 99, {name: Voiceprint(vector, 9, model) for name, vector in zip(names, vectors, strict=True)})


def test_many_people_are_told_apart_and_two_of_one_recording_are_never_joined(rng, tmp_path):
    people = rng.normal(size=(90, 64))
    with VoiceIndex(tmp_path / "a", create=True) as index, VoiceIndex(tmp_path / "a") as other:
        seen = set()
        for number in range(150):
            cast = rng.choice(len(people), 3, replace=False)
            result = made_up(*people[cast] + 0.1 * rng.normal(size=(3, 64)))
            linked = (other if number % 7 else index).link(str(number), result)  # each must see the other's work
            seen |= {(person, turn.speaker) for person, turn in zip(cast, linked.turns, strict=True)}
        assert len(seen) == len(dict(seen)) == len(index.speakers())
        twins = index.link("twins", made_up(people[0] + 0.1, people[0], np.zeros(64)))
        assert len(twins.speaking_time) == 3
        assert twins.turns[1].speaker == dict(seen)[0]
        with pytest.raises(ValueError, match="another model"):
            index.link("x", Result((Turn(0, 1, "A"),), 1, {"A": Voiceprint(people[0], 1, "other")}))


def test_files_that_are_no_index_are_refused_and_left_alone(tmp_path):
    (tmp_path / "text").write_text("a list of things, and long enough to be taken for a header " * 9)
    VoiceIndex(tmp_path / "newer", create=True).close()
    for name, statement in {"other": "CREATE TABLE mine (a)", "newer": "PRAGMA user_version = 99"}.items():
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(statement)
    for name, message in {"text": "not a ubmfast", "other": "not a ubmfast", "newer": "newer ubmfast"}.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(ubmfast.FormatError, match=message):
            VoiceIndex(tmp_path / name, create=True)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(FileNotFoundError):
        VoiceIndex(tmp_path / "missing")
