"""Saving, loading and pickling a stream."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import soxr
from signals import RATE, cut, push_all

import ubmfast
from ubmfast import FormatError, Segmenter
from ubmfast.storage.archive import write_archive
from ubmfast.stream import checkpoint

every_preset = pytest.mark.parametrize("preset", ubmfast.PRESETS)


@pytest.mark.parametrize("options", [*({"preset": preset} for preset in ubmfast.PRESETS), {"latency": 1}])
def test_a_stream_that_is_saved_and_pickled_all_along_gives_the_same_events(bulletin, tmp_path, rng, options):
    samples = soxr.resample(bulletin, RATE, 22050)[:, None] * np.float32([1, -1])
    unbroken = Segmenter(22050, 2, **options)
    expected = push_all(unbroken, samples)
    segmenter, events = Segmenter(22050, 2, **options), []
    for index, chunk in enumerate(np.split(samples, np.sort([0, 1, 600, 5000, *rng.integers(len(samples), size=80)]))):
        events += segmenter.push(chunk)
        if index % 2:
            segmenter.save(tmp_path / "state")
            segmenter = Segmenter.load(tmp_path / "state")
        else:
            segmenter = pickle.loads(pickle.dumps(segmenter))
    assert events + segmenter.finish() == expected
    assert (tmp_path / "state").stat().st_mode & 0o777 == 0o600
    segmenter = pickle.loads(pickle.dumps(segmenter))
    assert (segmenter.finish(), segmenter.time) == ([], unbroken.time)
    assert {name: voice.seconds for name, voice in segmenter.voiceprints.items()} == {
        name: voice.seconds for name, voice in unbroken.voiceprints.items()
    }


def test_every_public_value_pickles(bulletin):
    result = ubmfast.segment(bulletin, RATE)
    for value in (result, ubmfast.score(result.turns, []), ubmfast.FrontEnd(), *ubmfast.PRESETS.values()):
        assert pickle.loads(pickle.dumps(value)) == value


@every_preset
def test_counters_far_past_32_bits_keep_exact_time(bulletin, preset):
    """The clocks are set forward by three years, which is a whole number of every block and ring."""
    segmenter = Segmenter(preset=preset)
    events = segmenter.push(bulletin[: 20 * RATE])
    header, arrays = checkpoint.capture(segmenter)
    stages, ring = header["stages"], len(arrays["stages.turns.active"])
    ring *= len(arrays.get("stages.sound.samples", ())) // 320 or 1
    seconds = 128 * ring * (800_000 // ring)
    frames, ticks = (seconds * rate for rate in ((50, 25) if "tracker" in stages else (40, 40)))
    stages["downmix"]["n_samples"] += seconds * RATE
    stages["turns"]["frames_heard"] += frames
    for name in ("heard", "committed", "turn_start", "turn_end"):
        stages["turns"][name] += ticks
    if preset == "precise":
        stages["referee"]["paid_until"] += ticks
    if "tracker" in stages:
        stages["detector"]["n_ticks"] += ticks
    else:
        arrays["stages.detector.starts"] += ticks
    later = Segmenter(preset=preset)
    checkpoint.restore(later, header, arrays)
    found = [event for event in push_all(later, bulletin[20 * RATE :]) if isinstance(event, ubmfast.Turn)]
    wanted = [
        event
        for event in ubmfast.segment(bulletin, RATE, preset).events[len(events) :]
        if isinstance(event, ubmfast.Turn)
    ]
    assert wanted
    assert [(round((t.start - seconds) * RATE), round((t.end - seconds) * RATE), t.speaker) for t in found] == [
        (round(t.start * RATE), round(t.end * RATE), t.speaker) for t in wanted
    ]


def test_a_state_needs_its_own_model(tmp_path):
    Segmenter(model=ubmfast.map_adapt(ubmfast.shipped_model("ubm"), np.ones((9, 16)))).save(tmp_path / "state")
    with pytest.raises(FormatError, match="another model"):
        Segmenter.load(tmp_path / "state")
    with pytest.raises(FormatError, match="not a model"):
        ubmfast.load_model(tmp_path / "state")


@every_preset
def test_a_state_with_any_counter_forged_is_refused_or_runs(bulletin, tmp_path, rng, preset):
    """Checksums catch damage; this is about files that are whole and wrong. The sanitizer run gives it teeth."""
    segmenter, refused = Segmenter(44100, 1, preset), 0
    segmenter.push(bulletin)
    header, arrays = checkpoint.capture(segmenter)
    counters = [
        (stage, name) for stage, state in header["stages"].items() for name in state if isinstance(state[name], int)
    ]
    integers = [(None, name) for name, array in arrays.items() if array.dtype.kind in "iu"]
    for stage, name in counters + integers:
        for shift in (-(2**62), -1000, -1, 1, 1000, 2**62):
            forged, changed = json.loads(json.dumps(header)), dict(arrays)
            if stage:
                forged["stages"][stage][name] += shift
            else:
                changed[name] = (arrays[name] + np.int64(shift)).astype(arrays[name].dtype)
            write_archive(tmp_path / "state", "state", forged, changed)
            try:
                push_all(Segmenter.load(tmp_path / "state"), bulletin[: 15 * RATE])
            except FormatError:
                refused += 1
    assert refused > len(counters) * 2


@pytest.mark.parametrize("kind", ["state", "bank", "rttm"])
def test_damaged_files_are_refused_or_read(bulletin, tmp_path, rng, kind):
    path = tmp_path / kind
    if kind == "state":
        Segmenter().save(path)
    elif kind == "bank":
        ubmfast.SpeakerBank(path, create=True).enroll("Anna", bulletin[: 9 * RATE], sample_rate=RATE)
    else:
        path.write_text("SPEAKER news 1 1.5 2.0 <NA> <NA> anna <NA> <NA>\n" * 5)
    load = {"state": Segmenter.load, "bank": ubmfast.SpeakerBank, "rttm": ubmfast.io.rttm.read_rttm}[kind]
    original, messages = np.fromfile(path, np.uint8), []
    for trial in range(150):
        damaged = original[: rng.integers(len(original))] if trial % 3 == 0 else original.copy()
        if trial % 3:
            damaged[rng.integers(len(original), size=trial % 5 + 1)] = rng.integers(256)
        damaged.tofile(path)
        try:
            load(path)
        except ValueError as error:
            messages.append(str(error))
    assert len(messages) > 75
    assert all(message.startswith(str(path)) for message in messages)


@pytest.mark.parametrize("preset", ["broadcast", "lite"])
def test_one_voice_for_hours_does_not_grow_its_sums_without_bound(bulletin, truth, preset):
    settings = replace(ubmfast.PRESETS[preset], **({"alpha1": 1e6} if preset == "lite" else {"change_cost": 1e5}))
    segmenter, speech = Segmenter(preset=settings), cut(bulletin, truth[0])
    for _ in range(700 if preset == "lite" else 30):
        segmenter.push(speech)
    header, arrays = checkpoint.capture(segmenter)
    size = header["stages"]["speaker"]["n_frames"] if preset == "lite" else np.linalg.norm(arrays["stages.tracker.run"])
    limit = 2**18 + 20 if preset == "lite" else 120.01
    assert limit / 2 < size <= limit
