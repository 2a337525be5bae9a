"""`Feed`, which has no input or output, through outages, stops and kills."""

import json
import time
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from signals import RATE

import ubmfast
from ubmfast import Change, Notice, Segmenter, Speech, Turn
from ubmfast.audio.source import Layout, silence
from ubmfast.stream.events import Content
from ubmfast.stream.feed import Feed


def play(feed, samples):
    found = feed.take(Layout(RATE, 1))
    for start in range(0, len(samples), RATE // 10):
        found += feed.take(samples[start : start + RATE // 10, None])
    return found


def only(kind, events):
    return [event for event in events if isinstance(event, kind)]


def assert_consistent(events):
    turns, speech = only(Turn, events), only(Speech, events)
    assert [event.active for event in speech] == [True, False] * (len(speech) // 2)
    assert all(a.time <= b.time for a, b in pairwise(speech))
    stretches = list(zip(speech[::2], speech[1::2], strict=True))
    assert all(any(a.time <= turn.start < turn.end <= b.time for a, b in stretches) for turn in turns)
    for a, b in pairwise(turns):
        assert a.end <= b.start
        assert a.speaker == b.speaker or any(a.end <= change.time <= b.start for change in only(Change, events))


@pytest.mark.parametrize("preset", ["broadcast", "lite"])
def test_an_unbroken_feed_gives_the_events_of_a_file(bulletin, preset):
    feed = Feed(partial(Segmenter, preset=preset))
    assert (*play(feed, bulletin), *feed.close()) == ubmfast.segment(bulletin, RATE, preset).events
    assert play(feed, bulletin) == []


@pytest.mark.parametrize("lost", [0, 2, 7 * 86_400])
def test_an_outage_closes_the_turn_and_counts_on_the_clock(bulletin, lost):
    feed = Feed(Segmenter)
    before = play(feed, bulletin[: 20 * RATE]) + feed.take(Notice("disconnected", "nothing arrives"))
    assert (only(Turn, before)[-1].end, feed.speaker, feed.lost.time) == (pytest.approx(20, abs=0.5), None, 20)
    after = feed.take(Notice("reconnected", "", lost))
    for block in silence(lost, RATE, 1):
        after += feed.take(block)
    after += play(feed, bulletin[20 * RATE :]) + feed.close()
    assert_consistent(before + after)
    assert feed.segmenter.time < 80  # a week of silence is not listened to
    moved = [Turn(turn.start - lost, turn.end - lost, turn.speaker) for turn in only(Turn, after)]
    assert ubmfast.score(ubmfast.segment(bulletin, RATE).turns, only(Turn, before) + moved).der < 2


def test_after_a_restart_in_mid_speech_it_says_so_within_the_latency(bulletin):
    first = Feed(Segmenter)
    play(first, bulletin[: 5 * RATE])
    first.close()
    (speech,) = only(Speech, play(Feed(Segmenter, first.capture()), bulletin[5 * RATE : 8 * RATE]))
    assert speech == Speech(5, True, 8)


@pytest.mark.parametrize("preset", ["broadcast", "lite"])
@pytest.mark.parametrize("kept", ["both", "state", "progress"])
@pytest.mark.parametrize("seed", range(4))
def test_kills_repeat_nothing_even_with_the_wall_clock_set_back(bulletin, monkeypatch, preset, kept, seed):
    new, rng = partial(Segmenter, preset=preset), np.random.default_rng(seed)
    events, saved, progress, labels = [], None, None, set()
    for run, samples in enumerate(np.split(bulletin, np.sort(rng.integers(RATE, 60 * RATE, 3)))):
        monkeypatch.setattr(time, "time", lambda run=run: 2e9 - 3600 * run)
        feed = Feed(new, None if kept == "progress" else saved, None if kept == "state" else progress)
        early, late = np.split(samples, [rng.integers(len(samples))])
        found = play(feed, early)
        saved = feed.capture()
        found += play(feed, late)
        progress = json.loads(json.dumps(feed.progress()))
        assert len(only(Notice, found)) == bool(run)
        if preset == "lite":  # which gives each turn's speaker a new label
            assert not labels & {change.speaker for change in only(Change, found)}
        labels |= {turn.speaker for turn in only(Turn, found)}
        events += found
    events += feed.close()
    assert all(a.end <= b.start for a, b in pairwise(only(Turn, events)))
    if kept != "state":
        assert_consistent(events)
        assert feed.time == pytest.approx(len(bulletin) / RATE)
        spoken = sum(ubmfast.segment(bulletin, RATE, preset).speaking_time.values())
        assert sum(turn.duration for turn in only(Turn, events)) > spoken - 3 * 5


def test_a_turn_closed_after_a_kill_keeps_its_wall_time(bulletin):
    first = Feed(Segmenter)
    first.take(Layout(RATE, 1))
    first.take(bulletin[: 10 * RATE, None], now=1e9)
    second = Feed(Segmenter, first.capture(), first.progress())
    assert second.progress() == first.progress()  # until the turn is handed out
    (turn,) = only(Turn, second.take(Layout(RATE, 1)))
    assert second.stamp(turn.start) == first.stamp(turn.start)


class SaysWhatIsOnAir(Segmenter):
    """Whatever the model, it calls a push of zeros silence and any other speech."""

    kind = None

    def push(self, pcm):
        start, before, self.kind = self.time, self.kind, "speech" if pcm.any() else "silence"
        events = [event for event in super().push(pcm) if not isinstance(event, Content)]
        return events + [Content(start, self.kind, self.time)] * (self.kind != before)

    def finish(self):
        return [event for event in super().finish() if not isinstance(event, Content)]


def test_dead_air_after_a_kill_is_reported(bulletin):
    first = Feed(SaysWhatIsOnAir)
    play(first, bulletin[: 20 * RATE])
    saved = first.capture()
    play(first, bulletin[20 * RATE : 30 * RATE])
    after = play(Feed(SaysWhatIsOnAir, saved, first.progress()), np.zeros(5 * RATE, np.float32))
    assert only(Content, after) == [Content(30, "silence", 33)]
