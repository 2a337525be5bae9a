"""The SQLite file that holds an archive's voices. It knows nothing of how alike they are."""

import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ubmfast.archives.packing import pack, unpack
from ubmfast.recordings.result import Result
from ubmfast.storage.archive import FormatError
from ubmfast.stream.events import is_label, speaker_label

APPLICATION, VERSION = 0x75626D76, 1  # "ubmv"
PATIENCE = 60  # seconds to wait for another process's change
TABLES = (
    # `token` tells this file from one that was made in its place, and so has other labels.
    "CREATE TABLE archive (token TEXT, model TEXT, options TEXT, n_labels INTEGER)",
    # `name` is bytes, as a file's name need not be UTF-8. `job` stands for the file and the options that it was heard
    # with. `edition` counts the corrections to its speakers.
    "CREATE TABLE recordings (name BLOB PRIMARY KEY, job TEXT, edition INTEGER, result BLOB)",
    # In `result` a speaker is only a `place`, so that names stand here alone. `vector` is little-endian float32.
    "CREATE TABLE voices (recording BLOB, place TEXT, speaker TEXT, from_bank INTEGER, seconds REAL, vector BLOB)",
    "CREATE INDEX by_recording ON voices (recording)",
    "CREATE INDEX by_speaker ON voices (speaker)",
)


class Voice(NamedTuple):
    """One speaker of one recording."""

    recording: str
    place: str  # among its speakers, in order of appearance
    speaker: str
    from_bank: bool  # whether a bank named them
    seconds: float
    vector: NDArray[np.float32]  # empty once forgotten


class Store:
    """With no path it lives in memory. Every method but `close` is for use within `transaction`."""

    def __init__(self, path: Path | None, create: bool) -> None:
        import sqlite3  # which a small appliance's Python may lack

        self.path = path
        if path:  # SQLite would make a missing file, and make it readable by all
            os.close(os.open(path, os.O_RDONLY | os.O_CREAT * create, 0o600))
        with self._blaming():
            self._database = sqlite3.connect(path or ":memory:", PATIENCE, isolation_level=None)
            self._database.execute("PRAGMA secure_delete = ON")  # a forgotten voice must leave the disk
        try:
            with self.transaction(writing=create):
                self._check_or_make_tables(create)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        import sqlite3

        try:
            yield
        except sqlite3.OperationalError as error:  # a full disk, or a lock
            raise OSError(f"{self.path}: {error}") from None
        except (sqlite3.DatabaseError, zlib.error) as error:
            raise FormatError(f"{self.path}: not a ubmfast voice index, or damaged ({error})") from None

    @contextmanager
    def transaction(self, writing: bool = False) -> Iterator[None]:
        with self._blaming(), self._database:
            self._database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield

    def _one(self, query: str, *values: object) -> Any:
        row = self._database.execute(query, values).fetchone()
        return row and row[0]

    def _check_or_make_tables(self, create: bool) -> None:
        if create and not self._one("SELECT count(*) FROM sqlite_master"):
            for statement in (*TABLES, f"PRAGMA application_id = {APPLICATION}", f"PRAGMA user_version = {VERSION}"):
                self._database.execute(statement)
            self._database.execute("INSERT INTO archive VALUES (?, NULL, '{}', 0)", [os.urandom(8).hex()])
        if self._one("PRAGMA application_id") != APPLICATION:
            raise FormatError(f"{self.path}: not a ubmfast voice index")
        if (version := self._one("PRAGMA user_version")) > VERSION:
            raise FormatError(f"{self.path}: format version {version} needs a newer ubmfast")

    def outside_changes(self) -> int:
        """A number that changes when another process has written."""
        return int(self._one("PRAGMA data_version"))

    def model(self) -> tuple[str | None, dict[str, str]]:
        """The fingerprint of the model that made the voices, and the options that chose it."""
        return self._one("SELECT model FROM archive"), json.loads(self._one("SELECT options FROM archive"))

    def set_model(self, model: str, options: dict[str, str]) -> None:
        self._database.execute("UPDATE archive SET model = ?, options = ?", [model, json.dumps(options)])

    def new_label(self) -> str:
        """One that has never been given out, even to a speaker who has since been merged away."""
        self._database.execute("UPDATE archive SET n_labels = n_labels + 1")
        return speaker_label(self._one("SELECT n_labels - 1 FROM archive"))

    def has(self, recording: str) -> bool:
        return bool(self._one("SELECT 1 FROM recordings WHERE name = ?", os.fsencode(recording)))

    def job(self, recording: str) -> str | None:
        job: str | None = self._one("SELECT job FROM recordings WHERE name = ?", os.fsencode(recording))
        return job

    def edition(self, recording: str) -> str:
        count = self._one("SELECT edition FROM recordings WHERE name = ?", os.fsencode(recording))
        return f"{self._one('SELECT token FROM archive')} {count or 0}"

    def result(self, recording: str) -> Result:
        """With places for speakers."""
        if (packed := self._one("SELECT result FROM recordings WHERE name = ?", os.fsencode(recording))) is None:
            raise KeyError(recording)
        return unpack(packed)

    def voices(self, recording: str | None = None) -> Iterator[Voice]:
        """Those of one recording or of all, in the order in which they were added."""
        where, values = ("", []) if recording is None else ("WHERE recording = ?", [os.fsencode(recording)])
        for name, *fields, vector in self._database.execute(f"SELECT * FROM voices {where} ORDER BY rowid", values):
            yield Voice._make((os.fsdecode(name), *fields, np.frombuffer(vector, "<f4")))

    def put(self, recording: str, job: str | None, result: Result, voices: Iterable[Voice]) -> None:
        name = os.fsencode(recording)
        self._database.execute(
            "INSERT INTO recordings VALUES (?, ?, 0, ?) "
            "ON CONFLICT (name) DO UPDATE SET job = excluded.job, result = excluded.result",
            [name, job, pack(result)],
        )
        self._database.execute("DELETE FROM voices WHERE recording = ?", [name])
        rows = [(name, *voice[1:-1], voice.vector.astype("<f4").tobytes()) for voice in voices]
        self._database.executemany("INSERT INTO voices VALUES (?, ?, ?, ?, ?, ?)", rows)

    def speakers(self) -> list[tuple[str, float, int]]:
        """Each with their seconds and their number of recordings, the longest first."""
        columns = "speaker, sum(seconds), count(DISTINCT recording)"
        return self._database.execute(f"SELECT {columns} FROM voices GROUP BY 1 ORDER BY 2 DESC, 1").fetchall()

    def relabel(self, old: str, new: str) -> None:
        theirs = "SELECT recording FROM voices WHERE speaker = ?"
        self._database.execute(f"UPDATE recordings SET edition = edition + 1 WHERE name IN ({theirs})", [old])
        self._database.execute("UPDATE voices SET speaker = ? WHERE speaker = ?", [new, old])

    def erase(self, speaker: str) -> None:
        """Their voiceprints, and any name."""
        self._database.execute("UPDATE voices SET vector = x'' WHERE speaker = ?", [speaker])
        if not is_label(speaker):
            self.relabel(speaker, self.new_label())
