"""What every preset promises of a stream."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
import soxr
from signals import RATE, assert_about_the_same, push_all, to_int16

import ubmfast
from ubmfast import Change, Segmenter, Speech, Turn
from ubmfast.stream.presets import PRESETS

every_preset = pytest.mark.parametrize("preset", PRESETS)


@pytest.fixture(scope="module")
def stereo(bulletin):
    """44.1 kHz in antiphase, so that the downmix and the resampler both have work."""
    return soxr.resample(bulletin, RATE, 44100)[:, None] * np.float32([1, -0.8])


@every_preset
@pytest.mark.parametrize("seed", range(4))
def test_chunking_never_changes_the_events(bulletin, stereo, preset, seed):
    samples, layout = ((bulletin, (RATE, 1)), (stereo, (44100, 2)))[seed % 2]
    sizes = [0, 1, *np.random.default_rng(seed).integers(1, 10 ** (3 + seed // 2), 50)]
    whole = push_all(Segmenter(*layout, preset), samples, [len(samples)])
    assert any(isinstance(event, Turn) for event in whole)
    assert push_all(Segmenter(*layout, preset), samples, sizes) == whole


@every_preset
def test_decided_at_is_the_very_sample_that_was_needed(stereo, preset):
    result = ubmfast.segment(stereo, 44100, preset)
    segmenter, done = Segmenter(44100, 2, preset), 0
    for time in sorted({event.decided_at for event in result.events} - {result.duration}):
        needed = round(time * 44100)
        assert segmenter.push(stereo[done : needed - 1]) == []
        assert segmenter.push(stereo[needed - 1 : needed]) == [e for e in result.events if e.decided_at == time]
        done = needed
    assert done


@every_preset
@pytest.mark.parametrize("seed", range(6))
def test_events_are_well_formed_wherever_a_clip_ends(bulletin, preset, seed):
    rng = np.random.default_rng(seed)
    pieces = [
        bulletin[rng.integers(len(bulletin)) :][: rng.integers(8 * RATE)] * rng.choice([0, 1, 1]) for _ in range(20)
    ]
    result = ubmfast.segment(np.concatenate(pieces), RATE, preset)
    assert result.turns
    assert all(0 <= turn.start < turn.end <= turn.decided_at <= result.duration for turn in result.turns)
    assert all(a.end <= b.start for a, b in pairwise(result.turns))
    assert all(a.decided_at <= b.decided_at for a, b in pairwise(result.events))
    assert {change.time for change in result.changes} <= {turn.start for turn in result.turns[1:]}
    handovers = {b.start for a, b in pairwise(result.turns) if a.speaker != b.speaker}
    assert handovers <= {change.time for change in result.changes}
    speech = [event for event in result.events if isinstance(event, Speech)]
    assert [event.active for event in speech] == [True, False] * (len(speech) // 2)


@every_preset
@pytest.mark.parametrize("rate", [16000, 44100])
def test_tiny_inputs_give_a_result(bulletin, preset, rate):
    for length in (0, 1, 399, 400, 401, 511, 512, 513, 47999, 48000, 48001):
        result = ubmfast.segment(bulletin[3 * RATE :][:length], rate, preset)
        assert result.duration == length / rate
        assert all(0 <= turn.start < turn.end <= result.duration for turn in result.turns)


@every_preset
@pytest.mark.parametrize("kind", ["zeros", "dither", "offset", "hiss"])
def test_silence_has_no_speech(rng, preset, kind):
    noise = rng.standard_normal(30 * RATE)
    samples = {"zeros": 0 * noise, "dither": np.sign(noise) / 32768, "offset": 0 * noise + 0.1, "hiss": noise / 300}
    on_air = [] if preset in ("lite", "paper") else ["other" if kind == "hiss" else "silence"]
    assert [event.kind for event in ubmfast.segment(samples[kind], RATE, preset).events] == on_air


@every_preset
def test_a_monologue_is_reported_every_minute(bulletin, truth, preset):
    monologue = np.tile(bulletin[round(truth[0].start * RATE) : round(truth[0].end * RATE)], 14)
    times = [0, *(turn.decided_at for turn in ubmfast.segment(monologue, RATE, preset).turns)]
    assert times[-1] > 120
    assert max(np.diff(times)) <= 60


@every_preset
def test_every_sample_type_and_memory_layout_gives_the_same_events(bulletin, preset):
    pcm = to_int16(bulletin)
    expected = ubmfast.segment(pcm, RATE, preset)
    unaligned = np.frombuffer(b"x" + pcm.tobytes(), np.int16, offset=1)
    floats = np.float32(pcm) / 32768
    variants = [np.int32(pcm) << 16, floats, np.float64(floats), pcm.astype(">i2"), np.repeat(pcm, 2)[::2], unaligned]
    for samples in [*variants, pcm[:, None], floats.tolist()]:
        assert tuple(push_all(Segmenter(preset=preset), samples)) == expected.events


@pytest.mark.parametrize("preset", ["lite", "broadcast"])
@pytest.mark.parametrize("gains", [(0, 1), (1, -1), (0, 0, 1, 0, 0, 0), (1, -1, 0, 0, 0, 0), (1, 1, -1, -1)])
def test_speech_is_found_wherever_it_is(bulletin, preset, gains):
    result = ubmfast.segment(bulletin[:, None] * np.float32(gains) + np.float32(0.01), RATE, preset)
    assert_about_the_same(result, ubmfast.segment(bulletin, RATE, preset))


@every_preset
@pytest.mark.parametrize("fault", [np.nan, np.inf, -np.inf, 1e30])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bad_samples_are_refused_and_leave_the_stream_unharmed(bulletin, preset, fault, dtype):
    segmenter = Segmenter(preset=preset)
    events = segmenter.push(bulletin[: 20 * RATE])
    with pytest.raises(ValueError, match="finite"):
        segmenter.push(np.concatenate([bulletin, [fault]], dtype=dtype))
    assert tuple(events + push_all(segmenter, bulletin[20 * RATE :])) == ubmfast.segment(bulletin, RATE, preset).events


@every_preset
def test_reset_equals_a_new_object(bulletin, preset):
    segmenter = Segmenter(preset=preset)
    first = push_all(segmenter, bulletin)
    assert segmenter.finish() == []
    with pytest.raises(ValueError, match="reset"):
        segmenter.push(bulletin)
    segmenter.reset()
    segmenter.push(bulletin[::-1])
    segmenter.reset()
    assert push_all(segmenter, bulletin) == first


@every_preset
def test_threads_that_share_a_model_equal_serial_runs(bulletin, preset):
    def run(shift):
        return push_all(Segmenter(preset=preset), np.roll(bulletin, shift * RATE))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, range(16))) == [run(shift) for shift in range(16)]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Segmenter(0), ValueError, "sample rate"),
        (lambda: Segmenter(44100.5), ValueError, "sample rate"),
        (lambda: Segmenter(16000, 0), ValueError, "channels"),
        (lambda: Segmenter(preset="fast"), ValueError, "choose from"),
        (lambda: Segmenter(16000, 2).push(np.zeros(100)), ValueError, r"\(samples, 2\)"),
        (lambda: Segmenter(16000, 2).push(np.zeros((2, 100))), ValueError, r"\(samples, 2\)"),
        (lambda: Segmenter().push(np.zeros(100, np.int64)), TypeError, "int16, int32"),
        (lambda: Segmenter().push(b"\0\0"), TypeError, "not bytes"),
        (lambda: ubmfast.segment(np.zeros(100)), ValueError, "sample_rate"),
        (lambda: ubmfast.segment(np.zeros((2, 16000)), 16000), ValueError, r"\(samples, channels\)"),
    ],
)
def test_misuse_gets_a_clear_error(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_events_are_frozen_and_comparable():
    assert sorted([Turn(2, 3, "a"), Turn(0, 1, "b")])[0] == Turn(0, 1, "b")
    with pytest.raises(AttributeError):
        Change(1, 0.5, "a", 3).time = 2


@pytest.mark.parametrize("preset", ["broadcast", "lite", "paper"])  # the host of `precise` makes arrays
def test_the_core_allocates_nothing_after_start(stereo, preset):
    """The core's only allocator is numpy's, which tracemalloc sees. A push may only make its list of events."""

    def allocated():
        segmenter, chunks, extra = Segmenter(44100, 2, preset), np.array_split(stereo, 3000), []
        tracemalloc.start()
        for chunk in chunks:
            tracemalloc.reset_peak()
            before = tracemalloc.get_traced_memory()[0]
            if not segmenter.push(chunk):
                extra.append(tracemalloc.get_traced_memory()[1] - before)
        tracemalloc.stop()
        return extra

    # It sees other threads too, but only the core would allocate in the same push of both runs.
    assert np.minimum(allocated(), allocated()).max() < 300
