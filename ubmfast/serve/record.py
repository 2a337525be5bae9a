"""The record: events, airtime and each feed's progress, in one SQLite file.

Events and airtime point at a row of `speakers`, so that a new name reaches the whole past in one small update.
"""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

FILE = "record.sqlite"
VERSION = 1
DAY = 86400
UNKNOWN = "unknown"  # what a forgotten speaker is called; no bank takes this name
LONGEST_LOG = 8192  # pages
PRUNED_AT_ONCE = 2000  # rows in a transaction, so that new events never wait long for it

SCHEMA = f"""
BEGIN;
CREATE TABLE speakers (id INTEGER PRIMARY KEY, feed TEXT NOT NULL, name TEXT NOT NULL, last_day INTEGER NOT NULL);
CREATE INDEX speakers_by_name ON speakers (name, feed);
CREATE TABLE events (
    id INTEGER PRIMARY KEY, moment REAL NOT NULL, feed TEXT, type TEXT NOT NULL, speaker INTEGER, fields TEXT NOT NULL
);
CREATE INDEX events_by_time ON events (moment);
CREATE INDEX events_by_feed ON events (feed);
CREATE INDEX alarms ON events (id) WHERE type = 'alarm';
CREATE TABLE airtime (
    quarter INTEGER, feed TEXT, kind TEXT, speaker INTEGER, seconds REAL NOT NULL,
    PRIMARY KEY (quarter, feed, kind, speaker)
) WITHOUT ROWID;
CREATE TABLE marks (feed TEXT PRIMARY KEY, mark TEXT NOT NULL) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
COMMIT;
"""

Fields = dict[str, Any]  # an event as clients get it


def moment(event: Fields) -> float:
    """When it happened, in seconds since 1970; for a turn, when it began."""
    return datetime.fromisoformat(event["wall_time"]).timestamp()


class Slot(NamedTuple):
    """A total of airtime. It spans a quarter of an hour, as every time zone's days begin on one."""

    quarter: int  # its start, in seconds since 1970
    feed: str
    kind: str
    speaker: str | None = None


class Renaming(NamedTuple):
    old: str
    new: str
    feed: str | None  # a label means something on its own feed only; a name, on all of them

    def covers(self, feed: str | None, speaker: str | None) -> bool:
        return speaker == self.old and self.feed in (None, feed)


@dataclass(frozen=True)
class Selection:
    """Events by id and by `moment`. No feeds, or no types, means all of them. The server's own are on every feed."""

    after: int = 0
    before: int = 2**63 - 1
    since: float = -math.inf
    until: float = math.inf
    feeds: Collection[str] = ()
    types: Collection[str] = ()

    def holds(self, event: Fields) -> bool:
        return (
            self.after < event["id"] < self.before
            and self.since <= moment(event) < self.until
            and (not self.feeds or event["feed"] is None or event["feed"] in self.feeds)
            and (not self.types or event["type"] in self.types)
        )


@dataclass
class Batch:
    """What is written in one transaction: all of it or none, so that a feed's mark agrees with its events."""

    renamings: list[Renaming] = field(default_factory=list)  # for what was written before; the rest has its new names
    events: list[Fields] = field(default_factory=list)
    airtime: defaultdict[Slot, float] = field(default_factory=lambda: defaultdict(float))
    marks: dict[str, Fields] = field(default_factory=dict)

    def rename(self, renaming: Renaming) -> None:
        self.renamings.append(renaming)
        self.events = [
            event | {"speaker": renaming.new} if renaming.covers(event["feed"], event.get("speaker")) else event
            for event in self.events
        ]
        for slot in [slot for slot in self.airtime if renaming.covers(slot.feed, slot.speaker)]:
            self.airtime[slot._replace(speaker=renaming.new)] += self.airtime.pop(slot)


class Record:
    """A connection, for one thread at a time. Any number may read while one writes."""

    def __init__(self, folder: Path, create: bool = False) -> None:
        self.path = folder.absolute() / FILE
        if create:
            self.path.touch(0o640)  # SQLite gives its side files the same mode
        elif not self.path.exists():
            raise ValueError(f"{folder}: there is no record here yet; `ubmfast serve` makes one")
        try:
            self._sql = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        except sqlite3.Error as error:
            raise ValueError(f"{self.path}: cannot be opened ({error})") from None
        try:
            self._prepare(create)
        except (sqlite3.Error, ValueError) as error:
            self.close()
            raise ValueError(f"{self.path}: cannot be used as a record ({error})") from None

    def _prepare(self, create: bool) -> None:
        (version,) = self._sql.execute("PRAGMA user_version").fetchone()
        if create and not version:
            self._sql.executescript(f"PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; {SCHEMA}")
        elif version != VERSION:
            raise ValueError("it needs a newer ubmfast" if version > VERSION else "it is empty")
        # A commit then survives a kill and never waits for the disk; `sync` does the waiting, on another thread.
        self._sql.executescript("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0; PRAGMA secure_delete = ON")

    def close(self) -> None:
        self._sql.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._sql:
            self._sql.execute("BEGIN IMMEDIATE")
            yield

    def _speaker(self, feed: str, name: str | None, day: int) -> int:
        """The row of a name or label; 0 for nobody."""
        if name is None:
            return 0
        row = self._sql.execute(
            "SELECT id, last_day FROM speakers WHERE name = ? AND feed = ?", (name, feed)
        ).fetchone()
        if not row:
            return self._sql.execute("INSERT INTO speakers VALUES (NULL, ?, ?, ?)", (feed, name, day)).lastrowid or 0
        if row[1] < day:
            self._sql.execute("UPDATE speakers SET last_day = ? WHERE id = ?", (day, row[0]))
        return int(row[0])

    def write(self, batch: Batch) -> None:
        with self._transaction():
            for renaming in batch.renamings:
                self._sql.execute(
                    "UPDATE speakers SET name = :new WHERE name = :old AND feed = coalesce(:feed, feed)",
                    renaming._asdict(),
                )
            for event in batch.events:
                rest = dict(event)
                number, feed, kind = rest.pop("id"), rest.pop("feed"), rest.pop("type")
                speaker = self._speaker(feed, rest.pop("speaker", None), int(moment(event) // DAY))
                row = number, moment(event), feed, kind, speaker, json.dumps(rest, separators=(",", ":"))
                self._sql.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", row)
            for slot, seconds in batch.airtime.items():
                self._sql.execute(
                    "INSERT INTO airtime VALUES (?, ?, ?, ?, ?) ON CONFLICT (quarter, feed, kind, speaker)"
                    " DO UPDATE SET seconds = seconds + excluded.seconds",
                    (*slot[:3], self._speaker(slot.feed, slot.speaker, slot.quarter // DAY), seconds),
                )
            marks = [(feed, json.dumps(mark)) for feed, mark in batch.marks.items()]
            self._sql.executemany("REPLACE INTO marks VALUES (?, ?)", marks)

    def sync(self, empty_log: bool = False) -> None:
        """Make what was written safe from a power cut. Emptying SQLite's log wipes the names that it still holds."""
        _, n_pages, _ = self._sql.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        # On a slow disk, new events always come before that is done, and the log would never start again by itself.
        if empty_log or n_pages > LONGEST_LOG:
            self._sql.executescript("PRAGMA busy_timeout = 2000; PRAGMA wal_checkpoint(TRUNCATE)")

    def prune(self, events_before: float, airtime_before: float) -> bool:
        """Delete some of what is older. Returns whether any is left."""
        oldest = {("events", "moment"): events_before, ("airtime", "quarter"): airtime_before}
        with self._transaction():
            deleted = sum(
                self._sql.execute(
                    f"DELETE FROM {table} WHERE {age} IN (SELECT {age} FROM {table} WHERE {age} < ? LIMIT ?)",
                    (before, PRUNED_AT_ONCE),
                ).rowcount
                for (table, age), before in oldest.items()
            )
            if not deleted:
                self._sql.execute(
                    "DELETE FROM speakers WHERE last_day < ?", (min(events_before, airtime_before) // DAY,)
                )
        return deleted > 0

    def last_id(self) -> int:
        return int(self._sql.execute("SELECT coalesce(max(id), 0) FROM events").fetchone()[0])

    def mark(self, feed: str) -> Fields | None:
        row = self._sql.execute("SELECT mark FROM marks WHERE feed = ?", (feed,)).fetchone()
        return json.loads(row[0]) if row else None

    def knows(self, speaker: str, feed: str) -> bool:
        return bool(self._sql.execute("SELECT 1 FROM speakers WHERE name = ? AND feed = ?", (speaker, feed)).fetchone())

    def _ids(self, selection: Selection) -> tuple[int, int]:
        """Narrower bounds on the ids, which spare a query for an hour from reading a month."""
        after, before = selection.after, selection.before
        first = "SELECT min(id) - 1 FROM events INDEXED BY events_by_time WHERE moment >= ? AND moment < ?"
        last = "SELECT max(id) + 1 FROM events INDEXED BY events_by_time WHERE moment >= ? AND moment < ?"
        if not after and math.isfinite(selection.since):
            (after,) = self._sql.execute(first, (selection.since, selection.until)).fetchone()
        is_short = selection.until - selection.since <= 2 * DAY  # or each page of a long export would read it all
        if math.isfinite(selection.until) and (is_short or not selection.after):
            (before,) = self._sql.execute(last, (selection.since, selection.until)).fetchone()
        return (0, 0) if after is None or before is None else (after, min(before, selection.before))

    def events(self, selection: Selection, limit: int) -> list[Fields]:
        """The first `limit` of them, in order."""
        # The + keeps SQLite from the index of moments, which is not in the order of ids.
        conditions = "events.id > ? AND events.id < ? AND +moment >= ? AND +moment < ?"
        if types := list(selection.types):
            conditions += f" AND type IN ({','.join('?' * len(types))})" + " AND type = 'alarm'" * (types == ["alarm"])
        # A query for each feed follows its index, where one for them all would sort all their events.
        feeds = [("events.feed IS ?", [feed]) for feed in {*selection.feeds, None}] if selection.feeds else [("1", [])]
        rows: list[tuple[Any, ...]] = []
        with self._sql:
            self._sql.execute("BEGIN")
            values = *self._ids(selection), selection.since, selection.until, *types
            for condition, feed in feeds:
                rows += self._sql.execute(
                    "SELECT events.id, type, events.feed, name, fields FROM events"
                    f" LEFT JOIN speakers ON speakers.id = speaker WHERE {conditions} AND {condition}"
                    " ORDER BY events.id LIMIT ?",
                    (*values, *feed, limit),
                )
        return [
            {"id": number, "type": kind, "feed": feed, **({"speaker": name} if name else {}), **json.loads(fields)}
            for number, kind, feed, name, fields in sorted(rows)[:limit]
        ]

    def extent(self) -> tuple[int, int] | None:
        """The first and last quarter of an hour with any airtime."""
        query = "SELECT (SELECT min(quarter) FROM airtime), (SELECT max(quarter) FROM airtime)"
        first, last = self._sql.execute(query).fetchone()
        return None if first is None else (first, last)

    def airtime(self, start: float, end: float) -> list[tuple[str, str, str | None, float]]:
        """Feed, kind, speaker and seconds, over the quarters of an hour that begin in that time."""
        return self._sql.execute(
            "SELECT airtime.feed, kind, name, sum(seconds) FROM airtime LEFT JOIN speakers ON speakers.id = speaker"
            " WHERE quarter >= ? AND quarter < ? GROUP BY airtime.feed, kind, name",
            (start, end),
        ).fetchall()
