"""One live feed: a segmenter that keeps its clock and its word through outages, stops and crashes."""

import copy
import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields, replace
from datetime import UTC, datetime
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ubmfast.audio.clocks import Anchor, SourceClock
from ubmfast.audio.source import OUTAGES, Delivery, Filler, Layout, Notice, silence
from ubmfast.storage.archive import Arrays, FormatError
from ubmfast.stream import checkpoint
from ubmfast.stream.events import Content, Event, Speech, is_label, speaker_label
from ubmfast.stream.listening import push_decoded
from ubmfast.stream.reporting import SHORTEST_REMAINDER, Reported

CHECKPOINT_EVERY = 60.0  # seconds; often enough to keep the speakers, and seldom enough for flash memory
LONGEST_SILENCE = 15.0  # seconds of a gap that are heard, which settles every event; the clock skips the rest
PAPERS_LATENCY = 4.0  # seconds, for the presets that state none
TIMES = ("time", "start", "end", "decided_at")

Saved = tuple[dict[str, Any], Arrays]
Record = TypeVar("Record", bound=Event | Notice)


def _capture(segmenter: Any) -> Saved:
    saved: Saved = segmenter.capture() if hasattr(segmenter, "capture") else checkpoint.capture(segmenter)
    return saved


def _restore(segmenter: Any, saved: Saved) -> None:
    if hasattr(segmenter, "restore"):
        segmenter.restore(*saved)
    elif "call" in saved[0]:
        raise FormatError("this state was saved with a speaker for each channel")
    else:
        checkpoint.restore(segmenter, *saved)


class Feed:
    """Turns what a `Receiver` delivers into events. It does no input or output, and belongs to one thread at a time.

    To go on from an earlier run, give what its `capture` and its `progress` last returned. Either may be missing.
    """

    def __init__(
        self,
        new_segmenter: Callable[[int, int], Any],
        saved: Saved | None = None,
        progress: Mapping[str, Any] | None = None,
    ) -> None:
        self.segmenter: Any = None  # until the layout is known
        self.lost: Notice | None = None  # the last notice of the present outage
        self.notices: Counter[str] = Counter()  # by kind
        self.lost_seconds = 0.0
        self._new_segmenter, self._clock, self._reported = new_segmenter, SourceClock(), Reported()
        self._skipped = 0.0  # seconds that count on the feed's clock, but that the segmenter did not hear
        self._silent_for = 0.0
        self._heard: tuple[float, ...] = 0.0, time.time()  # the feed's time and the wall's, when audio last came
        self._hears_speech = self._is_closed = False
        self._hears_on_air: Content | None = None
        self._opening: list[Event | Notice] = []  # what closes a run that was killed
        self._before_opening: dict[str, Any] = {}
        if saved:
            self.segmenter = new_segmenter(saved[0]["sample_rate"], saved[0]["channels"])
            _restore(self.segmenter, saved)
            speech = [event for event in copy.copy(self.segmenter).finish() if isinstance(event, Speech)]
            self._hears_speech = bool(speech) and not speech[0].active
            self._skipped = float(saved[0].get("run", {}).get("skipped", 0))
        if saved or progress:
            self._resume(self._last_known(saved[0].get("run", {}) if saved else {}, progress))

    def _last_known(self, run: Mapping[str, Any], progress: Mapping[str, Any] | None) -> Mapping[str, Any]:
        """Where the last run got to."""
        if "time" not in run:  # of version 0.1.0, or saved by a Segmenter
            numbers = [int(name[8:]) + 1 for name in getattr(self.segmenter, "voiceprints", ()) if is_label(name)]
            reported = Reported(float(run.get("reported_until", 0)), n_labels=max(numbers, default=0))
            run = {"time": self.time, "is_closed": "crash_after" not in run, **asdict(reported)}
        if progress:
            return max(progress, run, key=lambda record: float(record["time"]))
        if run["is_closed"]:
            return run
        # It may have gone on until its next checkpoint, and given out labels, though hardly one a second.
        unknown = math.ceil(CHECKPOINT_EVERY) + 1
        return {**run, "time": run["time"] + unknown, "n_labels": run["n_labels"] + unknown, "turn_start": None}

    def _resume(self, last: Mapping[str, Any]) -> None:
        self._reported = Reported(**{field.name: last[field.name] for field in fields(Reported) if field.name in last})
        now = float(last["time"])
        if not (0 <= now < 1e12 and 0 <= self._skipped <= now + 1 and 0 <= self._reported.until <= now + 1):
            raise ValueError("its clock is not sound")
        if not last["is_closed"]:
            self._opening += self._reported.close_blindly(last.get("speaking"), now - last.get("latency", 0), now)
            self._opening.append(Notice("restart", "the last run did not stop cleanly", time=now))
        if self.segmenter and now > self.time:  # the state is older than what was reported
            if not self.segmenter.n_speakers:  # so it has nothing to remember but a label that is out of date
                self.segmenter, self._hears_speech = self._new_segmenter(*self.layout or ()), False
            self._skip_labels()
            on_air = self._reported.on_air
            for block in silence(min(now - self.time, LONGEST_SILENCE), *self.layout or (0, 0)):
                self._hear(block)  # whatever it decides lies in the stretch that was reported
            self._reported.on_air = on_air
        self._skipped += max(0.0, now - self.time)
        self._heard = tuple(last.get("heard", (self.time, time.time())))
        self._before_opening = dict(last)

    def _skip_labels(self) -> None:
        if hasattr(self.segmenter, "skip_labels"):
            self.segmenter.skip_labels(self._reported.n_labels)

    @property
    def time(self) -> float:
        return float(self.segmenter.time if self.segmenter else 0) + self._skipped

    @property
    def layout(self) -> Layout | None:
        return Layout(self.segmenter.sample_rate, self.segmenter.channels) if self.segmenter else None

    @property
    def speaker(self) -> str | None:
        """Who is speaking, as far as has been decided."""
        if self._reported.turn_start is None:
            return None
        return getattr(self.segmenter, "speaker", None) or self._reported.speaker or speaker_label(0)

    @property
    def _latency(self) -> float:
        return getattr(self.segmenter.settings, "latency", PAPERS_LATENCY) if self.segmenter else 0.0

    def stamp(self, feed_time: float) -> dict[str, float | str]:
        """A time on the other clocks. Call it before more audio is taken."""
        wall = datetime.fromtimestamp(self._heard[1] - (self._heard[0] - feed_time), UTC)
        return {**self._clock.stamp(feed_time), "wall_time": wall.isoformat(timespec="milliseconds")}

    def take(self, item: Delivery, now: float | None = None) -> list[Event | Notice]:
        """The events that an item leads to. It arrived at `now` by the wall clock, or else just now."""
        if self._is_closed:
            return []
        found, self._opening = self._opening, []
        if isinstance(item, np.ndarray):
            found += self._hear(item)
            if not isinstance(item, Filler):
                self._heard = self.time, time.time() if now is None else now
        elif isinstance(item, Anchor):
            self._clock.add(self.time, item)
        elif isinstance(item, Notice):
            found += self._note(replace(item, time=self.time))
        elif not self.segmenter:
            self.segmenter = self._new_segmenter(*item)
            self._skip_labels()
        elif item != self.layout:
            raise ValueError("saved from an input of {} Hz with {} channels".format(*self.layout or ()))
        return found

    def _note(self, notice: Notice) -> list[Event | Notice]:
        is_outage = notice.kind in OUTAGES
        self.notices[notice.kind] += not (is_outage and self.lost)
        self.lost_seconds += notice.seconds
        if is_outage or notice.kind == "reconnected":
            self.lost = notice if is_outage else None
        return [*self._close_turn(), notice] if is_outage else [notice]

    def _on_clock(self, record: Record) -> Record:
        """From the segmenter's clock to the feed's."""
        if not self._skipped:
            return record
        return replace(
            record, **{name: getattr(record, name) + self._skipped for name in TIMES if hasattr(record, name)}
        )

    def _hear(self, block: NDArray[Any]) -> list[Event | Notice]:
        seconds, reported = len(block) / self.segmenter.sample_rate, self._reported
        is_filler = isinstance(block, Filler)
        if is_filler and self._silent_for >= LONGEST_SILENCE:
            self._skipped += seconds
            return []
        self._silent_for = (self._silent_for + seconds) * is_filler
        found: list[Event | Notice] = []
        for record in map(self._on_clock, push_decoded(self.segmenter, block)):
            if isinstance(record, Speech):
                self._hears_speech = record.active
            elif isinstance(record, Content):
                self._hears_on_air = record
            found += self._note(record) if isinstance(record, Notice) else reported.news([record])
        if self._hears_speech and not self.notices["channels"] and getattr(self.segmenter, "hears_one_mix", False):
            detail = "all channels carry the same sound, so they do not tell the speakers apart"
            found += self._note(Notice("channels", detail, time=self.time))
        # The segmenter does not say again that speech has started if, to it, speech never stopped.
        is_due = self.time >= reported.until + self._latency and self._silent_for < SHORTEST_REMAINDER
        if self._hears_speech and reported.turn_start is None and is_due:
            found += reported.start_speech(reported.until, reported.until + self._latency)
        # Nor does it repeat what is on air, if it last said so while it was catching up after a crash.
        if is_due and (content := self._hears_on_air) and content.kind != reported.on_air:
            found += reported.news([replace(content, decided_at=reported.until + self._latency)])
        return found

    def _close_turn(self) -> list[Event]:
        if not self.segmenter or self._reported.until >= self.time:
            return []
        found = list(self._reported.news(map(self._on_clock, copy.copy(self.segmenter).finish())))
        self._reported.close_at(self.time)
        return found

    def close(self) -> list[Event | Notice]:
        """Cancel the feed, and return the events that were still open. Later items are ignored."""
        found, self._opening, self._is_closed = [*self._opening, *self._close_turn()], [], True
        return found

    def progress(self) -> dict[str, Any]:
        """How far the events given out have got, as JSON. Store it with them, and every second or two besides."""
        if self._opening:
            return self._before_opening
        clocks = {"time": self.time, "heard": self._heard, "latency": self._latency}
        return {**clocks, "is_closed": self._is_closed, **vars(self._reported), "speaking": self.speaker}

    def capture(self) -> Saved | None:
        """The whole state, for `write_archive`; None before any audio has come."""
        if not self.segmenter:
            return None
        header, arrays = _capture(self.segmenter)
        return {**header, "run": {**self.progress(), "skipped": self._skipped}}, arrays
