"""The offline pass: its kernels against plain formulas, and what it does with recordings."""

from itertools import combinations, pairwise, product

import numpy as np
import pytest
from signals import RATE, cut

import ubmfast
from ubmfast import Change, Speech, Turn
from ubmfast.native import core
from ubmfast.offline import grouping, pieces
from ubmfast.offline.grouping import Grouper, Rule, SpeakerCount, compact

RULE = Rule(noise=1.2, same=0.76, slack=0.5, coherence=0.6)
both_presets = pytest.mark.parametrize("preset", ["broadcast", "precise"])


def excerpts(rng, who, shared=0.0, width=192):
    """Voiceprints of 2 s each. `shared` is the likeness of two people, as a common line would make it."""

    def units(n):
        vectors = rng.normal(size=(n, width))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    people = shared**0.5 * units(1) + (1 - shared) ** 0.5 * units(max(who) + 1)
    return np.float32(2 * (0.62**0.5 * people[who] + 0.38**0.5 * units(len(who))))


def plain_grouping(vectors):
    def tightness(group):
        sizes = np.linalg.norm(vectors[group], axis=1)
        agreement = np.sum(vectors[group].sum(0) ** 2) - np.sum(sizes**2) + 10 * RULE.coherence
        return np.sqrt(max(agreement, 0) / (sizes.sum() ** 2 - np.sum(sizes**2) + 10))

    def merit(one, other):
        sums = vectors[one].sum(0), vectors[other].sum(0)
        sizes, count = np.linalg.norm(sums, axis=1), len(one) + len(other)
        likeness = sums[0] @ sums[1] / sizes.prod() * np.sqrt(1 + RULE.noise / sizes).prod()
        between = sum(abs(a - b) == 1 for a in one for b in other)
        by_chance = sum(a + 1 in one + other for a in one + other) * 2 * len(one) * len(other) / (count * (count - 1))
        bar = RULE.same + max(tightness(one), tightness(other)) - RULE.coherence**0.5
        bar += 0.1 * ((between + 0.5) / (by_chance + 1) - 0.5) - RULE.slack / (sizes.min() + 0.25)
        return likeness if likeness > bar else -np.inf

    groups = [[index] for index in range(len(vectors))]
    while len(groups) > 1 and merit(*(best := max(combinations(groups, 2), key=lambda pair: merit(*pair)))) > -np.inf:
        groups = [group for group in groups if group not in best] + [best[0] + best[1]]
    return compact(np.array([next(min(group) for group in groups if index in group) for index in range(len(vectors))]))


@pytest.mark.parametrize("seed", range(6))
def test_grouping_follows_the_plain_rule(seed):
    rng = np.random.default_rng(seed)
    vectors = excerpts(rng, rng.integers(4, size=16), shared=0.1 * seed, width=16) * rng.uniform(0.4, 1.5, (16, 1))
    found = Grouper(np.float32(vectors), RULE).speakers(SpeakerCount())
    assert list(found) == list(plain_grouping(vectors))


def test_the_best_pieces_beat_every_other_cutting(rng):
    voices, prices = np.float32(rng.normal(0, 0.05, (9, 64))), np.float32(rng.uniform(-0.3, 0.1, 9))

    def score(cuts):
        sums = [voices[start:end].sum(0, np.float64) for start, end in pairwise(cuts)]
        return sum(np.hypot(np.linalg.norm(sums, axis=1), 0.4) - 0.4 - prices[list(cuts[:-1])])

    every = [(0, *inner, 9) for count in range(9) for inner in combinations(range(1, 9), count)]
    best, starts = (
        max((cuts for cuts in every if max(np.diff(cuts)) <= 4), key=score),
        core.best_pieces(voices, prices, 0.4, 4),
    )
    assert list(starts[list(best[1:])]) == list(best[:-1])


def test_the_best_speakers_beat_every_other_path(rng):
    fits, prices = np.float32(rng.normal(size=(7, 3))), np.float32(rng.uniform(0, 1.5, 7))
    best = max(
        product(range(3), repeat=7), key=lambda path: fits[range(7), path].sum() - prices[1:] @ (np.diff(path) != 0)
    )
    assert len(set(best)) > 1
    assert tuple(core.best_speakers(fits, prices)) == best


@pytest.mark.parametrize("shared", [0.0, 0.5])
def test_people_stay_apart_however_much_their_line_shares(rng, shared):
    who = np.repeat(np.arange(18) % 3, 2)
    assert list(Grouper(excerpts(rng, who, shared), RULE).speakers(SpeakerCount())) == list(who)


def test_a_number_of_speakers_parts_two_voices_and_not_a_stray_piece(rng):
    who = np.repeat(np.arange(12) % 2, 3)
    vectors = np.vstack([excerpts(rng, who, shared=0.8), 0.3 * excerpts(rng, [0])])
    assert len(set(Grouper(vectors[:-1], RULE).speakers(SpeakerCount()))) == 1
    assert list(compact(Grouper(vectors[:-1], RULE).speakers(SpeakerCount(2, 2)))) == list(who)
    assert list(compact(Grouper(vectors, RULE).speakers(SpeakerCount(2, 2)))[:-1]) == list(who)


def test_grouping_in_blocks_finds_people_across_them(rng, monkeypatch):
    monkeypatch.setattr(grouping, "FIRST_BLOCK", 40)
    monkeypatch.setattr(grouping, "BLOCK", 32)
    who = np.repeat(np.arange(150) % 7, 4)
    assert list(compact(Grouper(excerpts(rng, who), RULE).speakers(SpeakerCount()))) == list(who)


@both_presets
@pytest.mark.parametrize(
    ("options", "least", "most"),
    [
        ({"num_speakers": 1}, 1, 1),
        ({"max_speakers": 2}, 1, 2),
        ({"num_speakers": 5}, 5, 5),
        ({"min_speakers": 500}, 7, 99),
    ],
)
def test_it_takes_a_number_of_speakers(bulletin, preset, options, least, most):
    result = ubmfast.segment(bulletin, RATE, preset, **options)
    speakers = list(dict.fromkeys(turn.speaker for turn in result.turns))
    assert least <= len(speakers) <= most
    assert speakers == [f"SPEAKER_{index:02d}" for index in range(len(speakers))]
    assert [change.time for change in result.changes] == [start for _, start in ubmfast.scoring.handovers(result.turns)]
    assert all(one.end <= other.start for one, other in pairwise(result.turns))
    assert {name: heard.seconds for name, heard in result.voiceprints.items()} == result.speaking_time


@both_presets
@pytest.mark.parametrize("seconds", [0, 0.01, 0.5, 0.9, 3])
def test_a_scrap_of_speech_is_one_speakers_as_it_is_live(bulletin, preset, seconds):
    samples = bulletin[3 * RATE :][: round(seconds * RATE)]
    live, offline = (ubmfast.segment(samples, RATE, preset, offline=offline) for offline in (False, True))
    assert offline.speaking_time == pytest.approx(live.speaking_time)


def test_it_finds_the_bulletins_speakers_and_keeps_the_live_speech(bulletin, truth):
    live, offline = (ubmfast.segment(bulletin, RATE, offline=offline) for offline in (False, True))
    assert ubmfast.score(truth, offline.turns).der < 3
    edges = [[event.time for event in result.events if isinstance(event, Speech)] for result in (live, offline)]
    assert edges[1] == pytest.approx(edges[0])
    assert {event.decided_at for event in offline.events} == {offline.duration}
    kinds = [type(event) for event in offline.events if isinstance(event, Turn | Change)]
    assert kinds == [Turn, Change] * 6 + [Turn]


@pytest.mark.parametrize("preset", ["broadcast", "campp"])
def test_a_speaker_keeps_one_label_across_sections(bulletin, truth, monkeypatch, request, preset):
    monkeypatch.setattr(pieces, "SECTION_STEPS", 500)
    options = {"voice_model": request.getfixturevalue(preset)} if preset == "campp" else {}
    result, length = ubmfast.segment(np.tile(bulletin, 2), RATE, offline=True, **options), len(bulletin) / RATE
    twice = [*truth, *(Turn(turn.start + length, turn.end + length, turn.speaker) for turn in truth)]
    assert ubmfast.score(twice, result.turns).der < 5


def test_two_voices_that_the_live_pass_joined_are_parted(bulletin, truth):
    samples = np.concatenate([cut(bulletin, turn) for turn in truth[1:5]])
    lumping = ubmfast.BroadcastSettings(same_speaker=-1, change_cost=100)
    assert len(ubmfast.segment(samples, RATE, lumping).speaking_time) == 1
    parted = ubmfast.segment(samples, RATE, lumping, num_speakers=2).turns
    assert [turn.duration for turn in parted] == pytest.approx([turn.duration for turn in truth[1:5]], abs=0.5)
