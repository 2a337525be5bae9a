"""Files that earlier versions wrote. They are never regenerated: a change of format adds new ones beside them."""

from pathlib import Path

import numpy as np
import pytest
import soxr
from signals import RATE, cut, push_all

import ubmfast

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
