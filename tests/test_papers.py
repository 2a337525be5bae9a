"""The `paper` preset against a plain transcription of its equations."""

from dataclasses import replace

import formulas
import numpy as np
import pytest
from signals import RATE, cut

import ubmfast
from ubmfast.stream.presets import PRESETS


@pytest.fixture(scope="module")
def programme(bulletin, truth):
    """Several minutes with no half second of silence, since the stream skips those and the paper has no such rule."""
    rng = np.random.default_rng(1)
    pieces = [cut(bulletin, truth[index])[rng.integers(RATE) :] for index in rng.integers(len(truth), size=30)]
    samples = np.concatenate(pieces)
    steps = samples[: len(samples) // 8000 * 8000].reshape(-1, 8000)
    return steps[steps.std(1) > 0.02].ravel()


@pytest.mark.parametrize("changes", [{}, {"alpha2": 0.3}, {"alpha2": 0.1, "relevance": 1, "history": 7, "beta": 0.6}])
def test_both_stages_match_the_transcription(programme, changes):
    settings, ubm = replace(PRESETS["paper"], **changes), ubmfast.shipped_model("ubm")
    potential, confirmed = formulas.paper_changes(formulas.features(programme, ubm.front_end), ubm, settings)
    assert len(confirmed) < len(potential)
    assert confirmed or not changes  # the printed thresholds let next to nothing through
    for expected, preset in [(potential, replace(settings, beta=None)), (confirmed, settings)]:
        # A change is reported at the first speech after its half-second boundary.
        assert [change.time // 0.5 / 2 for change in ubmfast.segment(programme, RATE, preset).changes] == expected


def test_the_paper_preset_has_the_printed_constants():
    paper = PRESETS["paper"]
    assert (paper.step, paper.step * paper.window_steps, paper.alpha1, paper.alpha2) == (0.5, 3, 1.05, 1.2)


def test_lite_finds_the_bulletins_changes_and_gives_each_a_new_label(bulletin, truth):
    result = ubmfast.segment(bulletin, RATE, "lite")
    assert ubmfast.score(truth, result.turns).f1 >= 0.8
    assert len({turn.speaker for turn in result.turns}) == len(result.changes) + 1


@pytest.mark.parametrize("preset", ["paper", "lite"])
def test_a_singular_covariance_does_no_harm(bulletin, preset):
    tone = np.tile(np.sin(np.arange(400) * np.pi / 8), 400) * np.repeat(np.resize([0.5, 0.01], 400), 400)
    result = ubmfast.segment(np.concatenate([tone, bulletin]), RATE, preset)
    assert result.changes
    assert all(0 < change.confidence <= 1 for change in result.changes)
