"""Files that earlier versions wrote. They are never regenerated: a change of format adds new ones beside them."""

import json
import os
import shutil
from dataclasses import astuple
from pathlib import Path

import crowds
import numpy as np
import pytest
import soxr
from signals import RATE, cut, push_all, write_wav

import ubmfast
from ubmfast.models.files import fingerprint
from ubmfast.storage.archive import read_archive, write_archive

STORED = Path(__file__).parent / "stored"


def test_ubm_version_1(bulletin):
    model = ubmfast.load_model(STORED / "ubm-1.npz")
    assert model.means.shape == (4, 16)
    assert ubmfast.segment(bulletin, RATE, model=model).changes


def test_bank_version_1(bulletin, truth):
    bank = ubmfast.SpeakerBank(STORED / "bank-1.npz")
    assert [bank.identify(cut(bulletin, turn), RATE).name for turn in truth[3:6]] == ["reporter", "presenter", None]


@pytest.mark.parametrize("preset", ["broadcast", "lite"])
def test_state_version_1(bulletin, truth, preset):
    """Saved 20 s into the bulletin."""
    segmenter = ubmfast.Segmenter.load(STORED / f"state-1-{preset}.npz")
    assert segmenter.time == 20
    turns = [event for event in push_all(segmenter, bulletin[20 * RATE :]) if isinstance(event, ubmfast.Turn)]
    assert ubmfast.score(truth[1:], turns).f1 >= 0.75
    assert turns[0].speaker == "SPEAKER_01"


def test_state_version_1_with_a_resampler(bulletin):
    """Saved 20 s into the bulletin, as 44.1 kHz stereo."""
    stereo = np.repeat(soxr.resample(bulletin, RATE, 44100)[:, None], 2, 1)
    events = push_all(ubmfast.Segmenter.load(STORED / "state-1-paper-44100.npz"), stereo[20 * 44100 :])
    unbroken = [turn for turn in ubmfast.segment(stereo, 44100, "paper").turns if turn.decided_at > 20]
    assert unbroken
    assert [event for event in events if isinstance(event, ubmfast.Turn)] == unbroken


@pytest.mark.parametrize("preset", ["broadcast", "lite", "paper"])
def test_a_crowded_state_of_version_1_gives_the_very_events_that_followed_it(bulletin, truth, preset):
    bank = STORED / "crowd-bank-1.npz" if preset == "broadcast" else None
    segmenter = ubmfast.Segmenter.load(STORED / f"crowd-state-1-{preset}.npz", speakers=bank)
    if bank:
        assert len(segmenter.voiceprints) == 13
        assert segmenter.voiceprints["Low Voice"].seconds == pytest.approx(11.28)
    events = push_all(segmenter, crowds.halves(bulletin, truth)[1])
    lines = map(json.loads, (STORED / "crowd-events.jsonl").read_text("utf-8").splitlines())
    frozen = [pytest.approx(line[1:], abs=2e-3) for line in lines if line[0] == preset]
    assert [[type(event).__name__, *astuple(event)] for event in events] == frozen


def test_encoder_version_1_and_its_bank(bulletin):
    model = ubmfast.load_model(STORED / "encoder-1.npz")
    voices, _ = model.encode(bulletin[40_000:56_000])
    assert voices[10, :4] == pytest.approx([2.4674647, 1.9895037, -1.6124475, -0.6479507], abs=1e-3)
    assert list(ubmfast.SpeakerBank(STORED / "encoder-1-bank.npz", model=model)) == ["Anna"]
    with pytest.raises(ubmfast.FormatError, match="another model"):
        ubmfast.SpeakerBank(STORED / "encoder-1-bank.npz")


@pytest.mark.parametrize(
    ("name", "start"), [("encoder", "c826d875ade50b22"), ("encoder-1", "bcf45d4e676f2d64"), ("ubm", "ef0de3c112545b25")]
)
def test_a_released_model_keeps_the_fingerprint_that_banks_and_states_hold(name, start):
    assert fingerprint(ubmfast.shipped_model(name)).startswith(start)


def test_a_bank_of_version_1_may_have_names_that_differ_invisibly(tmp_path):
    with read_archive(STORED / "crowd-bank-1.npz", "bank", "bank") as (header, arrays):
        write_archive(tmp_path / "bank", "bank", header | {"names": ["Anna", "An\u200bna", "Ben\u200b"]}, arrays)
    bank = ubmfast.SpeakerBank(tmp_path / "bank")
    seconds = {name: voiceprint.seconds for name, voiceprint in bank.items()}
    assert seconds == {"Anna": arrays["seconds"][:2].sum(), "Ben": arrays["seconds"][2]}


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("rttm", []),
        ("csv", ["--preset", "lite"]),
        ("jsonl", ["--latency", 2, "--max-speakers", 3, "--speakers", STORED / "bank-1.npz"]),
    ],
)
def test_a_folder_that_the_first_release_did_is_still_done(cli, tmp_path, suffix, options):
    os.utime(write_wav(tmp_path / "in" / "news.wav", np.zeros(RATE)), (10**9, 10**9))
    shutil.copy(STORED / "journal-1.txt", tmp_path / ".ubmfast-journal")
    (tmp_path / f"news.{suffix}").write_text("a correction")
    command = "segment", tmp_path / "in", "--out-dir", tmp_path, "--format", suffix, *options
    status, _, messages = cli(*command)
    assert status == 0
    assert "0.1.0 made 1 of them" in messages
    assert "kept, as it was edited" in cli(*command, "--channel", 0)[2]
    (tmp_path / f"news.{suffix}").unlink()
    assert "already" not in cli(*command)[2]
    assert "0.1.0 made" not in cli(*command)[2]
