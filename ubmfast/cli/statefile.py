"""`--state`: a feed's checkpoint, and beside it a small note of how far it has reported since."""

import json
import os
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ubmfast.storage.archive import blaming, read_archive, write_archive
from ubmfast.storage.files import companion, sole_writer
from ubmfast.stream.feed import CHECKPOINT_EVERY, Feed

NOTE_EVERY = 1.0  # seconds


class StateFile:
    """The note is one line, rewritten in place, which costs flash memory far less than a checkpoint does."""

    def __init__(self, path: Path) -> None:
        self.path, self._note = path, companion(path, "progress")
        self.unwritten: list[str] = []  # lines that the last run could not write before it stopped
        self._saved_at: float | None = None
        self._noted_at = self._synced_at = 0.0
        self._noted: dict[str, Any] = {}

    def _read_note(self) -> dict[str, Any] | None:
        with suppress(OSError):
            checksum, _, text = self._note.read_bytes().partition(b"\n")[0].partition(b" ")
            if checksum == b"%08x" % zlib.crc32(text) and text:
                return dict(json.loads(text))
        return None

    def load(self, maker: Callable[[dict[str, Any] | None], Callable[[int, int], Any]], suffix: str) -> Feed:
        """`maker` gives the function that makes a segmenter, for a stored state's header or for none."""
        if not self.path.exists():
            self._note.unlink(missing_ok=True)  # the state was deleted to start afresh
            return Feed(maker(None))
        with read_archive(self.path, "stream state", "state") as (header, arrays):
            self.unwritten = [*map(str, header.get("unwritten", {}).get(suffix, []))]
        new_segmenter = maker(header)  # whose errors are not the state's
        with blaming(self.path, "stream state"):
            return Feed(new_segmenter, (header, arrays), self._read_note())

    @property
    def is_new(self) -> bool:
        """Whether this run has yet to try a checkpoint."""
        return self._saved_at is None

    @property
    def is_due(self) -> bool:
        return self._saved_at is None or time.monotonic() - self._saved_at >= CHECKPOINT_EVERY

    def save(self, feed: Feed, unwritten: dict[str, list[str]] | None = None) -> None:
        """`unwritten` lines, by their format's suffix, are for the next run to write."""
        if saved := feed.capture():
            self._saved_at = time.monotonic()
            self.note(feed, True)
            with sole_writer(self.path):
                write_archive(self.path, "state", {**saved[0], "unwritten": unwritten or {}}, saved[1], 0o600)

    def note(self, feed: Feed, has_events: bool) -> None:
        now = time.monotonic()
        if not (has_events or now - self._noted_at >= NOTE_EVERY) or (progress := feed.progress()) == self._noted:
            return
        self._noted_at, self._noted, text = now, progress, json.dumps(progress).encode()
        with open(os.open(self._note, os.O_WRONLY | os.O_CREAT, 0o600), "wb", 0) as file:
            file.write(b"%08x %s\n" % (zlib.crc32(text), text))
            if has_events and now - self._synced_at >= NOTE_EVERY:  # or after a power cut, the log would be ahead
                self._synced_at = now
                os.fdatasync(file.fileno())
