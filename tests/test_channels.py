"""A speaker for each channel."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import soxr
from signals import RATE, cut, push_all, to_int16, write_wav

import ubmfast
from ubmfast import ChannelSegmenter, Overlap, Turn
from ubmfast.audio.source import Layout
from ubmfast.stream.feed import Feed
from ubmfast.stream.floor import Edge, Floor

# Who speaks from when to when. The second side has two short replies.
SCRIPT = [(0, 0.5, 5), (1, 5.3, 9), (0, 9.3, 13), (1, 13.3, 13.9), (0, 14.2, 18), (1, 18.3, 19.1), (0, 19.4, 23)]
TURNS = [Turn(start, end, f"SPEAKER_0{side}") for side, start, end in SCRIPT]


def perform(voices, script):
    tracks = np.zeros((24 * RATE, len(voices)), np.float32)
    for side, start, end in script:
        tracks[round(start * RATE) : round(end * RATE), side] = voices[side][: round(end * RATE) - round(start * RATE)]
    return tracks


def leaking(tracks, decibels=-30, delay=0.003):
    return tracks + 10 ** (decibels / 20) * np.roll(tracks[:, ::-1], round(delay * RATE), 0)


@pytest.fixture(scope="module")
def voices(bulletin, truth):
    return [cut(bulletin, truth[index]) for index in (0, 1, 5)]


@pytest.fixture(scope="module")
def tracks(voices):
    return perform(voices[:2], SCRIPT)


def assert_follows(turns, expected=TURNS):
    assert [turn.speaker for turn in turns] == [turn.speaker for turn in expected]
    assert ubmfast.score(expected, turns).der < 4


def by_channel(samples, rate=RATE, **options):
    return ubmfast.segment(samples, rate, speaker_per_channel=True, **options)


@pytest.mark.parametrize(
    ("decibels", "delay", "gain"), [(-30, 0.003, 1), (-10, 0.003, 1), (-15, 0.2, 1), (-30, 0, 0.1)]
)
def test_crosstalk_echo_and_a_quiet_side(tracks, decibels, delay, gain):
    assert_follows(by_channel(leaking(tracks, decibels, delay) * [1, gain]).turns)


def test_one_voice_on_both_sides_is_two_people_and_two_on_one_side_are_one(voices):
    assert_follows(by_channel(leaking(perform([voices[0]] * 2, SCRIPT))).turns)
    joined = perform(voices[:2], SCRIPT).sum(1)
    result = by_channel(leaking(np.stack([0 * joined, joined], 1)))
    assert {*result.speaking_time} == {*result.voiceprints} == {"SPEAKER_01"}


@pytest.mark.parametrize("rate", [8000, 11025, 48000])
def test_other_rates(tracks, rate):
    assert_follows(by_channel(to_int16(soxr.resample(leaking(tracks), RATE, rate)), rate).turns)


def test_three_channels(voices):
    script = [(2, 0.5, 4), (0, 4.3, 8), (1, 8.3, 12), (2, 12.3, 13.3)]
    tracks = perform(voices, script)
    expected = [Turn(start, end, f"SPEAKER_0{side}") for side, start, end in script]
    assert_follows(by_channel(tracks + 0.1 * tracks.sum(1, keepdims=True)).turns, expected)


def test_one_who_talks_over_another_is_an_overlap(voices):
    call = leaking(perform(voices[:2], [*SCRIPT[:2], (0, 10, 16), (1, 12, 14)]))
    result = by_channel(call, overlap=True)
    overlaps = [event for event in result.events if isinstance(event, Overlap)]
    assert sum(overlap.duration for overlap in overlaps) > 1
    assert all(11.8 < overlap.start < overlap.end < 14.2 for overlap in overlaps)
    assert by_channel(call).events == tuple(event for event in result.events if event not in overlaps)


@pytest.fixture
def bank(tmp_path, voices):
    bank = ubmfast.SpeakerBank(tmp_path / "bank", create=True)
    bank.enroll("Ben", voices[1], sample_rate=RATE)
    return bank


def test_chunks_and_a_copy_change_nothing(tracks, bank):
    call, segmenter = leaking(tracks), ChannelSegmenter(speakers=bank, overlap=True)
    expected = push_all(segmenter, call, [len(call)])
    assert "Ben" in {event.speaker for event in expected if isinstance(event, Turn)}
    for sizes in ([320], [1, 1599, 7777, 40000]):
        segmenter.reset()
        assert push_all(segmenter, call, sizes) == expected
    for middle in (70_001, 215_000):
        segmenter.reset()
        events = segmenter.push(call[:middle])
        assert events + push_all(pickle.loads(pickle.dumps(segmenter)), call[middle:]) == expected


def test_events_come_within_the_latency(tracks):
    segmenter, call, delays = ChannelSegmenter(latency=2.5), leaking(tracks), []
    for start in range(0, len(call), 320):
        for event in segmenter.push(call[start : start + 320]):
            delays.append(segmenter.time - (event.end if isinstance(event, Turn) else event.time))
    assert len(delays) > 10
    assert max(delays) <= 2.5 + 0.021


def test_a_file_has_one_name_for_each_channel_and_no_name_twice(tracks, voices, bank):
    named = [Turn(turn.start, turn.end, turn.speaker.replace("SPEAKER_01", "Ben")) for turn in TURNS]
    result = by_channel(leaking(tracks), speakers=bank)
    assert_follows(result.turns, named)
    assert {change.speaker for change in result.changes} == {*result.voiceprints} == {"SPEAKER_00", "Ben"}
    assert {*by_channel(perform([voices[1]] * 2, SCRIPT), speakers=bank).speaking_time} == {"Ben", "SPEAKER_01"}


def test_bad_input(tracks, bulletin):
    segmenter = ChannelSegmenter()
    with pytest.raises(ValueError, match="finite"):
        segmenter.push(np.full((RATE, 2), np.nan))
    assert push_all(segmenter, tracks) == list(by_channel(tracks).events)
    for n_samples in (0, 1, 1600, 20 * RATE):
        assert by_channel(np.zeros((n_samples, 2))).events == ()
    for samples, options, message in [
        (bulletin, {}, "two channels or more"),
        (np.outer(bulletin, (1, 0.9)), {}, "the same sound"),
        (tracks, {"preset": "lite"}, "cannot take"),
        (tracks, {"num_speakers": 2}, "number of speakers"),
        (tracks, {"channel": 0}, "one channel"),
    ]:
        with pytest.raises(ValueError, match=message):
            by_channel(samples, **options)


@pytest.mark.parametrize("seed", range(20))
def test_turns_never_overlap_and_cover_only_speech_and_short_pauses(seed):
    rng, floor, speech = np.random.default_rng(seed), Floor(1.0, 0.3, 10), []
    for channel in range(3):
        times = np.cumsum(rng.exponential(3, 40)).tolist()
        speech += [(start, end, f"SPEAKER_0{channel}") for start, end in zip(times[::2], times[1::2], strict=True)]
        for index, time in enumerate(times):
            floor.add(Edge(time, index % 2 == 0, channel))
    events = list(floor.decide(np.inf))
    turns = [event for event in events if isinstance(event, Turn)]
    assert all(0 < turn.duration <= 10 + 1e-9 for turn in turns)
    assert all(first.end <= second.start for first, second in zip(turns, turns[1:], strict=False))  # noqa: RUF007
    told = [event for event in events if isinstance(event, Turn | Overlap)]
    for time in np.arange(0, 100, 0.25):
        said = {event.speaker for event in told if event.start <= time < event.end}
        assert said <= {speaker for start, end, speaker in speech if start <= time < end + 1}
        assert said >= {speaker for start, end, speaker in speech if start + 0.3 <= time < end - 0.3}


def test_the_commands(cli, tracks, tmp_path):
    call = write_wav(tmp_path / "call.wav", leaking(tracks))
    assert (
        cli("segment", call, "--speaker-per-channel", "-o", tmp_path / "a.rttm", "--plot", tmp_path / "a.png")[0] == 0
    )
    assert_follows(ubmfast.read_rttm(tmp_path / "a.rttm")["call"])
    (tmp_path / "a.json").write_text('[{"start": 13.3, "end": 13.9, "text": "Yes."}]')
    assert json.loads(cli("label", tmp_path / "a.json", call, "--speaker-per-channel")[1])[0]["speaker"] == "SPEAKER_01"


def test_a_live_call_goes_on_across_a_restart(tracks, tmp_path):
    def run(samples, *options):
        command = [sys.executable, "-m", "ubmfast", "segment", "-", "--raw", "s16le", "--rate", "16000", "--channels"]
        command += ["2", "--state", tmp_path / "state", "-o", tmp_path / "live.rttm", *options]
        return subprocess.run(command, input=to_int16(samples).tobytes(), capture_output=True, timeout=100)

    for half in np.split(leaking(tracks), [round(9.2 * RATE)]):
        assert run(half, "--speaker-per-channel").returncode == 0
    assert_follows(ubmfast.read_rttm(tmp_path / "live.rttm")["stdin"])
    assert b"saved with a speaker for each channel" in run(tracks).stderr


def test_precise_names_a_channel_and_keeps_its_voice(tracks, voices, campp, tmp_path):
    bank = ubmfast.SpeakerBank(tmp_path / "bank", create=True, voice_model=campp)
    bank.enroll("Ben", voices[1], sample_rate=RATE)
    result = by_channel(leaking(tracks), preset="precise", speakers=bank, latency=2)
    assert [turn.speaker for turn in result.turns] == ["SPEAKER_00", "Ben"] * 3 + ["SPEAKER_00"]
    assert bank.identify(result.voiceprints["Ben"]).name == "Ben"
    assert result.voiceprints["Ben"].model == campp.fingerprint


def test_a_feed_says_once_that_its_channels_are_one_mix(tracks):
    for call, n_notices in ((leaking(tracks, -10), 0), (leaking(tracks, 0, 0), 1)):
        feed = Feed(ChannelSegmenter)
        found = [record for item in (Layout(RATE, 2), *np.split(call, 24)) for record in feed.take(item)]
        assert sum(isinstance(record, ubmfast.Notice) for record in found) == n_notices
