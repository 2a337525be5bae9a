import csv
import html
import json
import pickle
import signal
import subprocess
import sys
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from signals import RATE, cut, push_all, write_wav

import ubmfast
from ubmfast import SpeakerBank, Voiceprint

NAMES = "Zoë O'Neill & <Co>, Ltd", "李 雷"
WRITER = """
import os, signal, sys, numpy as np, ubmfast
bank = ubmfast.SpeakerBank(sys.argv[1], create=True)
voice = ubmfast.Voiceprint(np.ones(64), 1.0, ubmfast.models.files.fingerprint(bank.model))
"""


@pytest.fixture
def clips(tmp_path, bulletin, truth):
    """The presenter is in 0, 2, 4 and 6, the reporter in 1 and 3, and the forecaster in 5."""
    return [write_wav(tmp_path / "clips" / f"{index}.wav", cut(bulletin, turn)) for index, turn in enumerate(truth)]


@pytest.fixture
def bank(tmp_path, clips):
    bank = SpeakerBank(tmp_path / "staff.bank", create=True)
    for name, clip in zip(NAMES, clips, strict=False):
        bank.enroll(name, clip)
    return bank


def test_the_commands_enrol_identify_list_rename_and_forget(cli, tmp_path, clips):
    path = tmp_path / "bank"
    assert (
        cli("enroll", path, "Anna Lee", clips[0], clips[2])[:2] == cli("enroll", path, "Ben", clips[1])[:2] == (0, "")
    )
    quiet = write_wav(tmp_path / "quiet.wav", np.zeros(RATE))
    status, out, err = cli("identify", path, *clips[3:6], tmp_path / "missing.wav", quiet)
    rows = [line.split("\t") for line in out.splitlines()]
    assert [row[1] for row in rows] == ["Ben", "Anna Lee", "unknown", "unknown"]
    assert (status, err.count("\n"), rows[0][0]) == (1, 1, str(clips[3]))
    assert float(rows[0][2]) > float(rows[2][2])
    assert (
        cli("speakers", path, "--rename", "Ben", "Benjamin")[0] == cli("speakers", path, "--forget", "Anna Lee")[0] == 0
    )
    name, seconds = cli("speakers", path)[1].split("\t")
    assert (name, float(seconds)) == ("Benjamin", pytest.approx(10, abs=0.5))
    assert b"Anna" not in path.read_bytes()


def test_extending_a_speaker_equals_enrolling_all_at_once(bank, clips):
    bank.enroll(unicodedata.normalize("NFD", f" {NAMES[0]} "), clips[2])
    bank.enroll("at once", clips[0], clips[2])
    stored = SpeakerBank(bank.path)
    assert len(stored) == 3
    assert_allclose(stored[NAMES[0]].vector, stored["at once"].vector)


@pytest.mark.parametrize("offline", [False, True])
def test_turns_and_changes_carry_the_names(bank, bulletin, offline):
    result = ubmfast.segment(bulletin, RATE, speakers=bank.path, offline=offline)
    expected = [*NAMES, *NAMES, NAMES[0], "SPEAKER_02", NAMES[0]]
    assert [turn.speaker for turn in result.turns] == expected
    assert [change.speaker for change in result.changes] == expected[1:]
    assert set(result.voiceprints) == set(expected)


def test_names_survive_every_format(cli, bank, clips):
    def written(name):
        return cli("segment", clips[2], "--speakers", bank.path, "--format", name)[1].splitlines()

    assert written("rttm")[0].split()[7] == NAMES[0].replace(" ", "_")
    assert [line["speaker"] for line in map(json.loads, written("jsonl")) if line["type"] == "turn"] == [NAMES[0]]
    assert list(csv.reader(written("csv")))[1][3] == written("audacity")[0].split("\t")[2] == NAMES[0]
    assert html.unescape(written("vtt")[3].split(">")[0]) == f"<v {NAMES[0]}"


def test_a_speaker_found_in_a_stream_is_enrolled_and_named_from_then_on(tmp_path, bulletin):
    bank = SpeakerBank(tmp_path / "bank", create=True)
    segmenter = ubmfast.Segmenter(speakers=bank)
    segmenter.push(bulletin[: 29 * RATE])
    bank.enroll("Ben", segmenter.voiceprints["SPEAKER_01"])
    later = [event.speaker for event in push_all(segmenter, bulletin[29 * RATE :]) if isinstance(event, ubmfast.Turn)]
    assert later == ["SPEAKER_00", "Ben", "SPEAKER_00", "SPEAKER_02", "SPEAKER_00"]


def test_a_bank_is_private_small_and_picklable(bank, clips):
    bank.enroll(NAMES[0], clips[2])
    assert bank.path.stat().st_mode & 0o777 == 0o600
    assert bank.path.stat().st_size < 3000
    assert pickle.loads(pickle.dumps(bank)).identify(clips[3]) == bank.identify(clips[3])


def test_writers_in_two_processes_lose_nothing(tmp_path):
    script = WRITER + "for i in range(40): bank.enroll(sys.argv[2] + str(i), voice); bank.enroll('both', voice)"
    writers = [subprocess.Popen([sys.executable, "-c", script, tmp_path / "bank", prefix]) for prefix in "ab"]
    assert [writer.wait() for writer in writers] == [0, 0]
    bank = SpeakerBank(tmp_path / "bank")
    assert (len(bank), bank["both"].seconds) == (81, 80)


def test_a_kill_in_mid_write_leaves_the_old_bank_and_no_lasting_copy(bank):
    script = WRITER + "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)\nbank.enroll('late', voice)"
    assert subprocess.run([sys.executable, "-c", script, bank.path]).returncode == -signal.SIGKILL
    assert sorted(SpeakerBank(bank.path)) == sorted(NAMES)
    (leftover,) = bank.path.parent.glob(".*")
    assert leftover.stat().st_mode & 0o777 == 0o600
    bank.forget(NAMES[0])
    assert not leftover.exists()


def test_a_bank_refuses_any_model_but_its_own(cli, bank, clips, tmp_path):
    first = bank.model.layers[0]
    other = replace(bank.model, layers=(replace(first, bias=first.bias + 0.01), *bank.model.layers[1:]))
    ubmfast.save_model(other, tmp_path / "other")
    for command in (["identify", bank.path], ["enroll", bank.path, "x"], ["segment", "--speakers", bank.path]):
        assert "another model" in cli(*command, clips[0], "--model", tmp_path / "other")[2]
    assert (
        "only the broadcast and precise presets"
        in cli("segment", clips[0], "--speakers", bank.path, "--preset", "lite")[2]
    )
    with pytest.raises(ValueError, match="another model"):
        ubmfast.Segmenter(model=other, speakers=bank)
    with pytest.raises(ValueError, match="another model"):
        bank.enroll("x", ubmfast.voiceprint(clips[0], model=other))


def test_a_file_that_is_no_bank_is_never_overwritten(cli, clips, tmp_path):
    before = clips[0].read_bytes()
    assert "not a ubmfast speaker bank" in cli("enroll", clips[0], "Anna", clips[1])[2]
    assert clips[0].read_bytes() == before
    assert "No such file" in cli("segment", clips[0], "--speakers", tmp_path / "typo")[2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bank, clip: bank.enroll(" ", clip), "1 to 200"),
        (lambda bank, clip: bank.enroll("a\x1b[2J", clip), "control codes"),
        (lambda bank, clip: bank.enroll("unknown", clip), "reserved"),
        (lambda bank, clip: bank.enroll("SPEAKER_01", clip), "reserved"),
        (lambda bank, clip: bank.enroll("李_雷", clip), "one name in RTTM"),
        (lambda bank, clip: bank.enroll("x", np.zeros(RATE), sample_rate=RATE), "no speech"),
        (lambda bank, clip: bank.enroll("x", clip, np.full(RATE, np.nan)), "sample_rate"),
        (lambda bank, clip: bank.enroll(NAMES[0], np.full(RATE, np.nan), sample_rate=RATE), "finite"),
        (lambda bank, clip: bank.enroll("x", Voiceprint(np.full(64, np.nan), 9, bank[NAMES[0]].model)), "not valid"),
        (lambda bank, clip: bank.enroll("x", replace(bank[NAMES[0]], seconds=0.5)), "too little"),
        (lambda bank, clip: bank.rename(*NAMES), "already"),
        (lambda bank, clip: bank.forget("nobody"), "no speaker"),
    ],
)
def test_a_refused_change_leaves_the_bank_as_it_was(bank, clips, call, message):
    before = bank.path.read_bytes()
    with pytest.raises(ValueError, match=message):
        call(bank, clips[0])
    assert (bank.path.read_bytes(), len(bank)) == (before, 2)


def test_a_forgotten_name_leaves_a_streams_state(tmp_path, bulletin, truth):
    bank, state = SpeakerBank(tmp_path / "bank", create=True), tmp_path / "state"
    bank.enroll("Anna Lee", cut(bulletin, truth[0]), sample_rate=RATE)
    segmenter = ubmfast.Segmenter(speakers=bank)
    segmenter.push(bulletin)
    segmenter.save(state)
    assert b"Anna Lee" in state.read_bytes()
    bank.forget("Anna Lee")
    ubmfast.Segmenter.load(state, speakers=bank).save(state)
    assert b"Anna Lee" not in state.read_bytes()
