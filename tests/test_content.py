"""What is on air, from made-up logits. test_broadcast.py has real sounds."""

from dataclasses import replace

import numpy as np
import pytest
from signals import RATE

import ubmfast
from ubmfast import PRESETS, Content, Result, Speech
from ubmfast.io.formats import FORMATS
from ubmfast.stream.replay import replay

LOGITS = {  # of speech, a change, overlap, music and tone
    "speech": (9, -9, -9, -9, -9),
    "speech_over_music": (9, -9, -9, 9, -9),
    "music": (-9, -9, -9, 9, -9),
    "tone": (-9, -9, -9, -9, 9),
    "other": (-9, -9, -9, -9, -9),
}


def heard(*stretches, latency=3.0):
    logits = np.float32(np.concatenate([[LOGITS[kind]] * round(25 * seconds) for kind, seconds in stretches]))
    voices = np.float32(np.tile(np.eye(64)[0] / 12, (len(logits), 1)))
    model = replace(ubmfast.shipped_model("encoder-1"), n_logits=5)
    events = replay(model, replace(PRESETS["broadcast"], latency=latency), voices, logits)
    return Result(tuple(events), len(logits) / 25)


def contents(result):
    return [(round(event.time, 2), event.kind) for event in result.events if isinstance(event, Content)]


@pytest.mark.parametrize("latency", [1, 3, 10])
def test_any_order_of_kinds_is_reported_where_it_happens(rng, latency):
    kinds = [kind for _ in range(8) for kind in rng.permutation(list(LOGITS))]
    result = heard(*((kind, 4) for kind in kinds), latency=latency)
    assert contents(result) == [(4 * i, kind) for i, kind in enumerate(kinds) if not i or kind != kinds[i - 1]]
    assert result.shares == pytest.approx(dict.fromkeys(LOGITS, 0.2) | {"silence": 0})


def test_a_pause_a_rest_and_a_stray_word_change_nothing():
    talk = [("speech", 5), ("other", 1.3), ("speech", 2), ("speech_over_music", 0.6), ("speech", 5)]
    song = [("music", 5), ("other", 0.8), ("music", 3), ("speech_over_music", 0.12), ("music", 5)]
    result = heard(*talk, *song)
    assert [kind for _, kind in contents(result)] == ["speech", "music"]
    assert len([event for event in result.events if isinstance(event, Speech)]) == 4


def test_a_kind_that_has_ended_gives_way_even_to_a_muddle():
    assert contents(heard(("music", 5), *[("other", 0.4), ("tone", 0.24)] * 10))[:2] == [(0, "music"), (5, "other")]


def test_silence_is_told_by_the_level(bulletin):
    model = replace(ubmfast.shipped_model("encoder-1"), n_logits=5)
    result = ubmfast.segment(
        np.concatenate([bulletin[2 * RATE : 12 * RATE], np.full(6 * RATE, 1e-4)]), RATE, model=model
    )
    assert contents(result)[-1] == (pytest.approx(10, abs=0.3), "silence")
    assert all(event.decided_at - event.time <= 3 for event in result.events if isinstance(event, Content))


def test_the_summary_and_the_picture_show_the_shares():
    result = heard(("music", 15), ("tone", 5))
    heading, row = (line[:-1].split("\t") for line in FORMATS["summary"].lines("song", result.events, None, 20))
    assert {name: cell for name, cell in zip(heading, row, strict=True) if "5" in cell} == {
        "music": "75.0%",
        "tone": "25.0%",
    }
    assert [text.get_text() for text in result.plot().axes[0].get_legend().texts] == ["music 75%", "tone 25%"]


def test_the_papers_presets_have_no_shares(bulletin):
    assert ubmfast.segment(bulletin, RATE, "lite").shares == {}
