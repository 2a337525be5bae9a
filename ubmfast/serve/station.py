"""One feed of the server: its feed object, with what the record, the alarms and the page need of it."""

import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.names import is_feed_file, is_url, shown
from ubmfast.audio.source import Delivery, Filler, Notice
from ubmfast.io.formats import as_json
from ubmfast.serve.airtime import Tally
from ubmfast.serve.alarms import LOOK, Alarms, Watch, iso
from ubmfast.serve.hearing import Hearing
from ubmfast.serve.record import UNKNOWN, Fields, moment
from ubmfast.serve.recorder import Progress
from ubmfast.serve.sound import CLIP, Clips, Sound
from ubmfast.stream.events import Change, Content, Event, Speech, Turn, is_label
from ubmfast.stream.feed import Feed, Saved

MARK_EVERY = 1.4  # seconds; about the most that a kill takes off an open turn, besides the latency
RESTART_AFTER = 10.0  # seconds after a failure of its own
PAUSE = 2.5  # seconds after its end, besides the latency, by which a turn is reported
# Seconds without audio after which a feed counts as cut off, though its receiver has not said so. A network's
# receiver knows best how long to wait, as for the next segment of HLS; a pipe's would wait for ever.
NETWORK_PATIENCE, PIPE_PATIENCE = 120.0, 5.0

log = logging.getLogger(__name__)


class Station:
    """Its receiver's thread calls `deliver`, and a timer calls `tick`. Others hold `lock` to use `feed` or `clips`."""

    def __init__(self, hearing: Hearing, feed: Feed, alarms: Fields, report: Callable[[Progress], None]) -> None:
        config = self.config = hearing.config
        self.hearing, self.feed, self._report = hearing, feed, report
        self.lock = threading.RLock()
        self.alarms, self.clips = Alarms(alarms), Clips()
        self.failure: str | None = None  # why it has stopped listening, if it has
        self.speaker: str | None = None
        self.events, self.notices = Counter[str](), Counter[str]()
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._watch = Watch(config.dead_air, config.tone, config.silence_level)
        self._tally = Tally(config.name, self._wall, feed.progress()["on_air"] if hearing.tells_content else None)
        self._sound: Sound | None = None
        self._progress = feed.progress()  # the last before any failure
        self._filled_until = self._turn_start = feed.time
        self._since = dict.fromkeys(("speaker", "turn", "content"), iso(time.time()))
        self._heard_at = self._marked_at = self._failed_at = time.monotonic()
        self._patience = NETWORK_PATIENCE if is_url(config.url) or is_feed_file(config.url) else PIPE_PATIENCE
        self._is_interrupted = self._is_closed = False

    @property
    def level(self) -> float | None:
        """None while no audio arrives."""
        return None if self.failure or self.feed.lost else self._watch.level

    @property
    def is_due_a_restart(self) -> bool:
        return bool(self.failure) and time.monotonic() - self._failed_at >= RESTART_AFTER

    def status(self) -> Fields:
        config, level, speaker = self.config, self.level, self.speaker
        content = None if level is None else self._tally.content
        return {
            "name": config.name,
            "title": config.title or config.name,
            "url": shown(config.url),
            "program": config.program,
            "preset": self.hearing.preset,
            "names": self.hearing.bank is not None,
            "level": None if level is None else round(level, 1),
            "speaker": speaker,
            "speaker_since": speaker and self._since["speaker"],
            "turn_since": speaker and self._since["turn"],
            "content": content,
            "content_since": content and self._since["content"],
            "alarms": list(self.alarms.active.values()),
        }

    def deliver(self, item: Delivery, now: float | None = None) -> None:
        with self.lock:
            if self._is_closed or self.failure:
                return
            try:
                self._take(item, now)
            except Exception as error:  # whatever it is, the other programmes on this thread must go on
                self._fail(error)

    def interrupt(self, cause: str) -> None:
        """No audio comes for now, which the receiver cannot say itself."""
        with self.lock:
            if not (self.feed.lost and self.feed.lost.detail == cause):
                self._is_interrupted = True
                self.deliver(Notice("disconnected", cause))

    def tick(self) -> None:
        with self.lock:
            if self._is_closed:
                return
            waited, alarms = time.monotonic() - self._heard_at, []
            if waited > self._patience and not self.feed.lost:
                self.interrupt("nothing arrives")
            cause = self.failure or (self.feed.lost and self.feed.lost.detail)
            if cause and 0 < self.config.feed_lost <= waited:
                alarms = self._alarm_now("feed_lost", True, cause, waited)
            if alarms or time.monotonic() - self._marked_at >= MARK_EVERY:
                self._send([], alarms)

    def close(self, for_good: bool = False) -> None:
        """Alarms stand across a restart, unless the feed is not coming back."""
        with self.lock:
            if self._is_closed:
                return
            self._is_closed = True
            ended = list(self.alarms.active) if for_good else []
            alarms = [event for kind in ended for event in self._alarm_now(kind, False, "the feed was removed")]
            try:
                self._send([] if self.failure else self.feed.close(), alarms)
            except Exception as error:
                self._fail(error)

    def capture(self) -> Saved | None:
        with self.lock:
            if self.failure or not (saved := self.feed.capture()):
                return None
            header, arrays = saved
            return header | {"run": self._scrubbed(header["run"])}, arrays

    def clip(self, label: str) -> bytes | None:
        with self.lock:
            if label == self.speaker and self._sound and self.hearing.bank is not None:
                self.clips.offer(label, self._sound, self._turn_start, self.feed.time - self.hearing.latency)
            return self.clips.pcm.get(label)

    def refresh(self) -> None:
        """Look again at who is speaking, and report how far the feed has got."""
        with self.lock:
            if not self._is_closed:
                self._send([], [])

    def _fail(self, error: Exception) -> None:
        expected, self._failed_at = isinstance(error, OSError | ValueError), time.monotonic()
        self.failure, self.speaker = str(error) if expected else f"an internal error ({error!r})", None
        log.error("%s: %s", self.config.name, self.failure, exc_info=not expected)

    def _wall(self, feed_time: float) -> float:
        return moment(self.feed.stamp(feed_time))

    def _alarm_now(self, kind: str, active: bool, detail: str, ago: float = 0.0) -> list[Fields]:
        """By the wall clock, as the stream's own stands still while no audio comes."""
        return self.alarms.set(kind, active, detail, time.time() - ago, time=round(self.feed.time, 3))

    def _take(self, item: Delivery, now: float | None) -> None:
        is_audio = isinstance(item, np.ndarray) and not isinstance(item, Filler) and len(item) > 0
        found, alarms, start = [], [], self.feed.time
        if is_audio:
            if self._is_interrupted and self.feed.lost:
                found = self.feed.take(Notice("reconnected", "the feed is back"))
            self._heard_at, self._is_interrupted = time.monotonic(), False
            if "feed_lost" in self.alarms.active:
                alarms = self._alarm_now("feed_lost", False, "the feed is back")
        found += self.feed.take(item, now)
        if isinstance(item, np.ndarray) and len(item):
            alarms += self._hear(item, start, is_audio)
        if found or alarms:
            self._send(found, alarms)

    def _hear(self, block: NDArray[Any], start: float, is_audio: bool) -> list[Fields]:
        end, alarms = self.feed.time, []
        self.seconds["audio" if is_audio else "lost"] += end - start
        if is_audio:
            self._tally.arrived(start, end)
        else:
            self._filled_until = end
        if not self._sound:
            kept = 0 if self.hearing.bank is None else self.hearing.latency + PAUSE + CLIP
            self._sound = Sound(self.feed.segmenter.sample_rate, block.shape[1], start, kept)
        for look in self._sound.push(block):
            if self._sound.time - LOOK >= self._filled_until - 1e-3:  # an outage is not dead air
                for kind, active, detail, at in self._watch.look(look, self._sound.time, self.alarms.active):
                    alarms += self.alarms.set(kind, active, detail, self._wall(at), time=round(at, 3))
        return alarms

    def _shown(self, speaker: str | None) -> str | None:
        """The feed's own notes, and a turn that a kill left open, may bear a name that has since been forgotten."""
        return speaker if not speaker or is_label(speaker) or speaker in (self.hearing.bank or ()) else UNKNOWN

    def _scrubbed(self, progress: Fields) -> Fields:
        return progress | {key: self._shown(progress.get(key)) for key in ("speaker", "speaking")}

    def _account(self, event: Event | Notice) -> Fields:
        fields = as_json(event, self.feed.stamp)
        if "speaker" in fields:
            fields["speaker"] = self._shown(fields["speaker"])
        if isinstance(event, Turn):
            self.seconds["speech"] += event.duration
            self._tally.turn(event.start, event.end, fields["speaker"] if self.hearing.bank is not None else None)
            self._turn_start, self._since["turn"] = event.end, iso(self._wall(event.end))
            if self._sound and self.hearing.bank is not None and is_label(event.speaker):
                self.clips.offer(event.speaker, self._sound, event.start, event.end)
        elif isinstance(event, Change) or (isinstance(event, Speech) and event.active):
            self._turn_start = event.time
            self._since["speaker"] = self._since["turn"] = fields["wall_time"]
        elif isinstance(event, Content):
            self._tally.change(event.time, event.kind)
            self._since["content"] = fields["wall_time"]
        elif isinstance(event, Notice):
            self.notices[event.kind] += 1
            log.warning("%s: %s", self.config.name, event.detail)
        return fields

    def _send(self, found: Sequence[Event | Notice], alarms: list[Fields]) -> None:
        events = [*map(self._account, found), *alarms]
        self.events.update(event["type"] for event in events)
        for alarm in alarms:
            verb = "raised" if alarm["active"] else "cleared"
            log.warning("%s: alarm %s %s: %s", self.config.name, alarm["kind"], verb, alarm["detail"])
        is_settled = self._is_closed or self.feed.lost
        self._tally.count(self.feed.time - (0 if is_settled else self.hearing.latency))
        if not self.failure:
            self.speaker, self._progress = self._shown(self.feed.speaker), self.feed.progress()
        mark = {"feed": self._scrubbed(self._progress), "alarms": self.alarms.active}
        self._report(Progress(self.config.name, events, self._tally.take(), mark))
        self._marked_at = time.monotonic()
