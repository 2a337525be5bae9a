"""Dead air and steady tone, judged from the audio alone."""

import numpy as np
import pytest
import soxr
from signals import RATE, read_mono, to_int16

from ubmfast.serve.alarms import Watch, level
from ubmfast.serve.sound import Clips, Sound


def sine(hertz, seconds, dbfs=-18, rate=RATE):
    return 10 ** (dbfs / 20) * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def verdicts(*parts, rate=RATE, block=0.11, dead_air=10, tone=10, active=()):
    """Kind, whether raised, when the fault began or ended, when that was decided, and the detail."""
    samples = to_int16(np.concatenate(parts))
    samples = samples.reshape(len(samples), -1)
    watch, sound, active, found = Watch(dead_air, tone, -50), Sound(rate, samples.shape[1], 0, 0), set(active), []
    for start in range(0, len(samples), round(block * rate)):
        for look in sound.push(samples[start : start + round(block * rate)]):
            for verdict in list(watch.look(look, sound.time, active)):
                active ^= {verdict.kind}
                found.append((verdict.kind, verdict.active, verdict.time, sound.time, verdict.detail))
    return found


@pytest.fixture
def talk(bulletin):
    return bulletin[3 * RATE : 8 * RATE]


def test_a_sine_reads_the_level_of_its_peaks():
    assert level((sine(1000, 0.25) + 0.3).astype(np.float32)) == pytest.approx(-18, abs=0.01)


@pytest.mark.parametrize("floor", ["digital", "hiss", "offset", "clicks"])
def test_dead_air_is_raised_after_ten_seconds_and_cleared(talk, rng, floor):
    quiet = np.zeros(15 * RATE) + {"hiss": rng.normal(0, 0.001, 15 * RATE), "offset": 0.1}.get(floor, 0)
    if floor == "clicks":
        quiet[3 * RATE - 20 :: 3 * RATE] = quiet[3 * RATE + 20 :: 3 * RATE] = 0.9
    raised, cleared = verdicts(talk, quiet, talk)
    assert raised[:4] == ("dead_air", True, pytest.approx(5, abs=0.3), pytest.approx(15, abs=0.6))
    assert cleared[:4] == ("dead_air", False, pytest.approx(20, abs=0.3), pytest.approx(21, abs=0.6))


def test_pauses_and_quiet_speech_are_not_dead_air(talk, bulletin):
    assert verdicts(talk, np.zeros(9 * RATE), talk, np.zeros(9 * RATE), bulletin / 10) == []
    assert len(verdicts(talk, np.zeros(9 * RATE), talk, dead_air=8)) == 2
    assert verdicts(np.zeros(20 * RATE), dead_air=0) == []


@pytest.mark.parametrize("hertz", [50, 440, 997, 1000, 6300])
def test_a_tone_is_raised_with_its_frequency_and_cleared(talk, rng, hertz):
    raised, cleared = verdicts(talk, sine(hertz, 15) + rng.normal(0, 0.003, 15 * RATE), talk)
    assert raised[:3] == ("tone", True, pytest.approx(5.4, abs=0.5))
    assert raised[4] == f"a tone of {hertz} Hz at -18 dBFS"
    assert cleared[:3] == ("tone", False, pytest.approx(20, abs=0.3))


@pytest.mark.parametrize("right", ["same", "inverted", "other pitch", "silent"])
def test_stereo_line_up_tones_are_tones(right):
    left = sine(1000, 13, rate=48000)
    other = {"same": left, "inverted": -left, "other pitch": sine(440, 13, rate=48000), "silent": 0 * left}[right]
    for start in range(48000, len(left), 3 * 48000):  # the EBU's ident breaks the left channel
        left = np.concatenate([left[:start], np.zeros(12000), left[start + 12000 :]])
    assert [found[:2] for found in verdicts(np.stack([left, other], 1), rate=48000)] == [("tone", True)]


def test_a_tune_of_pure_notes_is_no_steady_tone():
    assert verdicts(*(sine(440 * 2 ** (step / 12), 2) for step in (0, 4, 7, 12, 7, 4, 0, 4, 7, 12))) == []


def test_silence_and_tone_end_each_other():
    found = verdicts(sine(1000, 12), np.zeros(12 * RATE), sine(1000, 2))
    assert [each[:2] for each in found] == [("tone", True), ("tone", False), ("dead_air", True), ("dead_air", False)]


def test_an_alarm_from_before_a_restart_is_not_raised_again_and_still_clears(talk):
    assert [each[:3] for each in verdicts(np.zeros(12 * RATE), talk, active=["dead_air"])] == [("dead_air", False, 12)]
    assert [each[:3] for each in verdicts(sine(1000, 12), talk, active=["tone"])] == [("tone", False, 12)]


def test_songs_raise_nothing(shared):
    songs = sorted(path for path in (shared / "data/dev/songs").iterdir() if path.suffix != ".rttm")
    assert len(songs) > 5
    assert verdicts(*map(read_mono, songs), block=10, tone=3) == []


def test_a_clip_is_the_end_of_its_turn(bulletin):
    sound, clips = Sound(48000, 1, 100.0, 9.5), Clips(2)
    for block in np.array_split(soxr.resample(bulletin[: 15 * RATE], RATE, 48000), 97):
        list(sound.push(block[:, None]))
    clips.offer("long", sound, 102, 112)
    heard, expected = np.frombuffer(clips.pcm["long"], "<i2") / 32768, bulletin[round(7.75 * RATE) :][: 4 * RATE]
    assert len(heard) == 4 * RATE
    assert np.corrcoef(heard, expected)[0, 1] > 0.99
    clips.offer("long", sound, 112, 113)
    clips.offer("gone", sound, 100, 104)
    clips.offer("short", sound, 112, 113.25)
    assert {label: len(pcm) / 2 / RATE for label, pcm in clips.pcm.items()} == {"long": 4, "short": 1}
    clips.offer("third", sound, 112, 114)
    assert list(clips.pcm) == ["short", "third"]
