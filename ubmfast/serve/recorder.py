"""Taking events from the feeds' threads to the record, and then to clients, with no feed ever waiting for either."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from queue import Empty, SimpleQueue

from ubmfast.serve.alarms import Alarms
from ubmfast.serve.record import Batch, Fields, Record, Renaming, Selection, Slot

GATHER = 0.03  # seconds for which events are gathered into one transaction
MARK_EVERY = 0.5  # seconds that a feed's mark may wait while no event comes
RETRY = 2.0  # seconds
RESERVE = 256 << 10  # bytes
MOST_UNSAVED = 100_000  # events held in memory while the disk is full; about 50 MB

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Progress:
    """What a feed has found since it last reported, and its mark: what a restart needs to go on from there."""

    feed: str | None
    events: Iterable[Fields] = ()
    airtime: Mapping[Slot, float] = field(default_factory=dict)
    mark: Fields | None = None


def _open(folder: Path) -> Record:
    """SQLite needs a little room even to read. Some is kept in reserve, so that a full disk cannot stop a start."""
    reserve = folder / ".reserve"
    reserve.unlink(missing_ok=True)
    record = Record(folder, create=True)
    with suppress(OSError):
        reserve.write_bytes(os.urandom(RESERVE))  # which no file system can compress
    return record


class Recorder:
    """An event is written before a client sees it, so a client never holds one that a kill could undo.

    While the record cannot be written, events go out all the same, and wait in memory.
    """

    def __init__(self, folder: Path, publish: Callable[[list[Fields]], object]) -> None:
        self.folder, self._publish = folder, publish
        self._record = _open(folder)
        self.last_id = self._record.last_id()  # of the events that clients may see
        self.alarms = Alarms((self._record.mark("") or {}).get("alarms", {}))
        self.dropped = 0
        self.unsaved = Batch()
        self._inbox: SimpleQueue[Progress | Renaming | threading.Event] = SimpleQueue()
        self._urgent, self._closing, self._lock = threading.Event(), False, threading.Lock()
        self._marks: dict[str, Fields] = {}
        self._next_id, self._retry_at = self.last_id + 1, 0.0
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def add(self, news: Progress | Renaming) -> None:
        if isinstance(news, Progress) and news.feed and news.mark:
            self._marks[news.feed] = news.mark
        self._inbox.put(news)
        if isinstance(news, Progress) and news.events:
            self._urgent.set()

    def flush(self) -> None:
        """Wait until all that was added has been dealt with."""
        self._inbox.put(done := threading.Event())
        self._urgent.set()
        done.wait(10)

    def close(self) -> None:
        self._closing, self._retry_at = True, 0.0
        self._urgent.set()
        self._thread.join()
        self._record.close()
        if self.unsaved.events:
            log.error("%d events could not be written to the record, and are lost", len(self.unsaved.events))

    def mark(self, feed: str) -> Fields | None:
        with closing(Record(self.folder)) as record:
            return self._marks.get(feed) or record.mark(feed)

    def events(self, selection: Selection, limit: int) -> list[Fields]:
        """Past events, with those that the disk has no room for yet."""
        with self._lock:  # first, so that an event on its way to the disk is in one list or both
            unsaved, renamings, last = list(self.unsaved.events), list(self.unsaved.renamings), self.last_id
        selection = replace(selection, before=min(selection.before, last + 1))
        with closing(Record(self.folder)) as record:
            saved = Batch(events=record.events(selection, limit))
        for renaming in renamings:
            saved.rename(renaming)
        newest = saved.events[-1]["id"] if saved.events else 0
        return (saved.events + [event for event in unsaved if event["id"] > newest and selection.holds(event)])[:limit]

    def _run(self) -> None:
        while not self._closing:
            if self._urgent.wait(MARK_EVERY):
                time.sleep(GATHER)
            self._urgent.clear()
            self._work()
        self._retry_at = 0.0
        self._work()

    def _work(self) -> None:
        fresh, waiting = Batch(), []
        with self._lock:
            try:
                while news := self._inbox.get_nowait():
                    if isinstance(news, Progress):
                        fresh.events += self._take(news)
                    elif isinstance(news, Renaming):
                        self.unsaved.rename(news)
                        fresh.rename(news)
                    else:
                        waiting.append(news)
            except Empty:
                pass
            if alarms := self._write():
                fresh.events += self._take(Progress(None, alarms))
                self.unsaved.marks[""] = {"alarms": dict(self.alarms.active)}
            self.last_id = self._next_id - 1
        if fresh.events:
            self._publish(fresh.events)
        for done in waiting:
            done.set()

    def _take(self, progress: Progress) -> list[Fields]:
        events = []
        for event in progress.events:
            # Ids follow the clock, so that none that a client holds is used again, even if its event was never saved.
            number = max(self._next_id, time.time_ns() // 1000)
            events.append({"id": number, "type": event["type"], "feed": progress.feed, **event})
            self._next_id = number + 1
        self.unsaved.events += events
        for slot, seconds in progress.airtime.items():
            self.unsaved.airtime[slot] += seconds
        if progress.feed and progress.mark:
            self.unsaved.marks[progress.feed] = progress.mark
        return events

    def _write(self) -> list[Fields]:
        """Returns the alarm that this raises or clears."""
        if time.monotonic() < self._retry_at or self.unsaved == Batch():
            return []
        try:
            self._record.write(self.unsaved)
        except sqlite3.Error as error:
            self._retry_at = time.monotonic() + RETRY
            self.dropped += max(0, len(self.unsaved.events) - MOST_UNSAVED)
            del self.unsaved.events[:-MOST_UNSAVED]
            alarms = self.alarms.set("record", True, f"the record cannot be written ({error})", time.time())
        else:
            self.unsaved = Batch()
            alarms = self.alarms.set("record", False, "the record is being written again", time.time())
        for alarm in alarms:
            log.warning("%s", alarm["detail"])
        return alarms
