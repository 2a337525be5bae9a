"""What the default preset does with voices, noises and channels."""

from dataclasses import replace

import av
import numpy as np
import pytest
import soxr
from signals import RATE, assert_about_the_same, cut

import ubmfast
from ubmfast import Change, Speech, Turn
from ubmfast.models.files import shipped_file
from ubmfast.storage.packs import unpack
from ubmfast.stream.events import TURN
from ubmfast.stream.presets import PRESETS
from ubmfast.stream.replay import tracker

TIME = np.arange(20 * RATE) / RATE


@pytest.fixture(scope="module")
def result(bulletin):
    return ubmfast.segment(bulletin, RATE)


def music():
    pitch = 220 * 2 ** (np.resize([0, 4, 7, 12, 7, 5, 9, 2], 80)[(4 * TIME).astype(int)] / 12)
    phase = 2 * np.pi * np.cumsum(pitch) / RATE
    melody = sum(np.sin(k * phase) / k for k in range(1, 9)) * np.exp(-6 * (TIME % 0.25))
    return np.float32(0.06 * melody + 0.03 * np.sin(2 * np.pi * 110 * TIME))


def applause(rng):
    return np.convolve(rng.random(len(TIME)) < 0.004, np.exp(-np.arange(400) / 60), "same") * rng.normal(
        0, 0.1, len(TIME)
    )


def speakers(result):
    return [turn.speaker for turn in result.turns]


def test_it_is_the_default_and_its_model_is_small():
    assert ubmfast.Segmenter().settings == PRESETS["broadcast"]
    assert shipped_file("encoder").stat().st_size < 2_000_000


def test_returning_speakers_keep_their_labels_and_the_sting_is_no_speaker(result, truth):
    assert speakers(result) == [f"SPEAKER_0{index}" for index in (0, 1, 0, 1, 0, 2, 0)]
    assert [change.speaker for change in result.changes] == speakers(result)[1:]
    assert all(0.5 <= change.confidence <= 1 for change in result.changes)
    assert np.abs([found.start - true.start for found, true in zip(result.turns, truth, strict=True)]).max() < 0.15


@pytest.mark.parametrize("latency", [1, 1.5, 2, 3, 5])
@pytest.mark.parametrize("rate", [8000, 44100])
def test_events_come_within_the_latency(bulletin, truth, latency, rate):
    result = ubmfast.segment(soxr.resample(bulletin, RATE, rate), rate, latency=latency)
    assert ubmfast.score(truth, result.turns).f1 > 0.8
    assert (
        max(event.decided_at - event.time for event in result.events if isinstance(event, Change | Speech)) <= latency
    )


def test_turns_with_no_pause_between_them_are_cut_without_bias(bulletin, truth):
    pieces = [
        cut(bulletin, truth[index])[shift : shift + 60_000] for shift in (0, 3000, 7000) for index in (0, 1, 5, 3)
    ]
    changes = ubmfast.segment(np.concatenate(pieces), RATE).changes
    assert len(changes) == 11
    assert abs(np.mean([change.time - 3.75 * (index + 1) for index, change in enumerate(changes)])) < 0.1


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 48000])
def test_the_sample_rate_does_not_matter(bulletin, result, rate):
    assert_about_the_same(ubmfast.segment(soxr.resample(bulletin, RATE, rate), rate), result, 0.2)


@pytest.mark.parametrize(
    "change", [lambda x: x * 10, lambda x: x / 10, lambda x: x / 300, lambda x: x + 0.3, lambda x: x.clip(-0.1, 0.1)]
)
def test_gain_offset_and_clipping_do_not_matter(bulletin, result, change):
    assert_about_the_same(ubmfast.segment(change(bulletin), RATE), result, 0.2)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp3", "mp3"), ("a.mp2", "mp2"), ("a.m4a", "aac"), ("a.wav", "pcm_mulaw")]
)
def test_the_codec_does_not_matter(bulletin, result, tmp_path, name, codec):
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, RATE, layout="mono", bit_rate=32000)
        frame = av.AudioFrame.from_ndarray(bulletin[None], "flt", "mono")
        frame.sample_rate = RATE
        container.mux(stream.encode(frame) + stream.encode(None))
    assert_about_the_same(ubmfast.segment(tmp_path / name), result, 0.2)


@pytest.mark.parametrize("preset", ["broadcast", "lite"])
def test_inserted_silence_moves_later_times_and_nothing_else(bulletin, truth, preset):
    at = truth[3].start - 0.1
    before = ubmfast.segment(bulletin, RATE, preset)
    after = ubmfast.segment(np.insert(bulletin, round(at * RATE), np.zeros(30 * RATE)), RATE, preset)
    moved = [
        Turn(*(time - 30 * (time > at + 15) for time in (turn.start, turn.end)), turn.speaker) for turn in after.turns
    ]
    assert len(after.changes) == len(before.changes)
    assert_about_the_same(replace(after, events=tuple(moved)), before, 0.2 if preset == "broadcast" else 0.6)


def test_music_applause_and_tone_are_not_speech(rng):
    for kind, sound in {"music": music(), "other": applause(rng), "tone": np.sin(2000 * np.pi * TIME) / 8}.items():
        (content,) = ubmfast.segment(sound, RATE).events
        assert (content.time, content.kind) == (0, kind)


@pytest.mark.parametrize("kind", ["music", "noise"])
def test_a_bed_that_starts_in_mid_turn_is_no_change(bulletin, result, rng, kind):
    bed = music() * 0.4 if kind == "music" else rng.normal(0, 0.01, len(TIME))
    mixed = bulletin.copy()
    mixed[19 * RATE : 31 * RATE] += bed[: 12 * RATE]
    assert_about_the_same(ubmfast.segment(mixed, RATE), result, 0.3)


def test_a_cough_or_a_click_is_no_speaker(bulletin, truth, rng):
    quiet, speech = rng.normal(0, 3e-4, 2 * RATE), cut(bulletin, truth[1])
    cough = np.convolve(rng.normal(0, 0.1, 5000) * np.exp(-np.arange(5000) / 1200), np.hanning(9), "same")
    samples = np.concatenate([cough, quiet, speech, quiet, cough, quiet, [0.9], quiet, speech])
    assert speakers(ubmfast.segment(samples, RATE)) == ["SPEAKER_00"] * 2


def replay(voices, **settings):
    """What a tracker remembers after 4 s of each made-up voice, and the label that it gave each."""
    ticks = np.float32(np.repeat(voices / (12 * np.linalg.norm(voices, axis=1, keepdims=True)), 100, 0))
    stream = tracker(ubmfast.shipped_model("encoder-1"), replace(PRESETS["broadcast"], **settings))
    events = stream.push_rows(ticks, None, np.float32(np.tile([8, -3, -8], (len(ticks), 1))))
    sums = unpack(stream.save())[1]["stages.speakers.sums"].reshape(-1, 64)
    return sums, {round(start / 4): label for kind, start, _, label, *_ in events if kind == TURN}


@pytest.mark.parametrize(("n_between", "is_absent"), [(2, False), (50, True)])
def test_a_voice_that_fits_two_speakers_goes_to_the_closer_unless_that_one_is_absent(n_between, is_absent):
    first, second, *others = np.eye(64)
    voices = [first, *others[:n_between], second, others[-2], 1.05 * first + second, *others[-5:-2]]
    _, labels = replay(np.array(voices))
    assert labels[0] != labels[n_between + 1]
    assert labels[n_between + 3] == labels[n_between + 1 if is_absent else 0]


@pytest.mark.parametrize(("n_between", "is_absent"), [(2, False), (50, True)])
def test_a_speaker_who_was_absent_keeps_the_label_and_takes_on_the_new_sound(n_between, is_absent):
    before, shift, *others = np.eye(64)
    now = 0.85 * before + 0.53 * shift
    sums, labels = replay(np.array([*[before] * 12, *others[:n_between], now, now, *others[-5:-2]]))
    assert labels[12 + n_between] == labels[0]
    remembered = sums[1]
    assert (remembered @ now > remembered @ before) == is_absent


def is_recognised(voices, **settings):
    """Whether the last voice gets the label of the first."""
    _, labels = replay(np.array([*voices, *np.eye(64)[-4:-2]]), **settings)
    return labels[len(voices) - 1] == labels[0]


def finest_match(others, **settings):
    """The least cosine with a first speaker that earns their label after these others have spoken."""
    own, new = np.eye(64)[:2]
    cosines = np.arange(0.3, 1, 0.02)
    return next(c for c in cosines if is_recognised([own, *others, c * own + (1 - c * c) ** 0.5 * new], **settings))


def test_a_match_must_be_closer_where_another_speaker_is_close_too():
    _, new, apart, far = np.eye(64)[:4]
    varied, alike = [apart, far], [0.5 * new + 0.87 * apart, far]
    without, with_it = (finest_match(alike, rivalry=share) - finest_match(varied, rivalry=share) for share in (0, 0.3))
    assert with_it > without + 0.03


def test_a_match_must_be_closer_the_longer_ago_the_speaker_spoke():
    lately, long_ago = np.eye(64)[2:4], np.tile(np.eye(64)[2:4], (8, 1))
    assert finest_match(long_ago) == pytest.approx(finest_match(lately), abs=0.021)
    assert finest_match(long_ago, staleness=0.05) > finest_match(lately, staleness=0.05) + 0.05


def test_a_match_may_be_looser_where_few_people_have_taken_many_turns():
    many, few = np.eye(64)[2:16], np.tile(np.eye(64)[2:4], (7, 1))
    assert finest_match(few) == pytest.approx(finest_match(many), abs=0.021)
    assert finest_match(few, habit=0.08) < finest_match(many, habit=0.08) - 0.05


@pytest.mark.parametrize(("cue", "suspicion", "n_speakers"), [(6, 0, 1), (6, 2, 2), (-6, 2, 1)])
def test_the_change_logit_can_part_two_voices_that_are_nearly_alike(cue, suspicion, n_speakers):
    one, other = np.eye(64)[:2]
    ticks = np.float32(np.repeat([one, 0.6 * one + 0.8 * other], 150, 0) / 12)
    logits = np.float32(np.tile([8, -8, -8], (300, 1)))
    logits[148:152, 1] = cue
    settings = replace(PRESETS["broadcast"], cue_weight=0.02, suspicion=suspicion, same_speaker=0.75)
    stream = tracker(ubmfast.shipped_model("encoder-1"), settings)
    events = stream.push_rows(ticks, None, logits) + stream.finish()
    assert sum(kind == TURN for kind, *_ in events) == n_speakers


def test_the_memory_of_speakers_is_bounded_and_keeps_the_useful(rng):
    """Made-up encoder outputs: 400 passers-by, and a presenter who returns after every 80."""
    voices = rng.normal(size=(401, 64))
    order = [who for start in range(1, 401, 80) for who in (0, 0, 0, *range(start, start + 80))]
    sums, labels = replay(voices[order])
    assert len(set(labels.values())) > 350
    assert {label for place, label in labels.items() if order[place] == 0} == {0}
    assert len(sums) == 128


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--latency", 0.5], "from 1 to 10"),
        (["--preset", "lite", "--latency", 2], "only the broadcast and precise presets"),
        (["--preset", "paper", "--offline"], "second pass"),
        (["--num-speakers", 0], "at least 1"),
        (["--num-speakers", 2, "--max-speakers", 3], "not both"),
        (["--min-speakers", 4, "--max-speakers", 3], "above the greatest"),
        (["--preset", "broadcast", "--model", shipped_file("ubm")], "needs an encoder"),
    ],
)
def test_options_that_cannot_work_get_one_line(cli, options, message):
    status, _, err = cli("segment", "a.wav", "b.wav", *options)
    assert (status, err.count("\n")) == (1, 1)
    assert message in err
