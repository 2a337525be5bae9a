"""Writing a live run's lines so that the run never waits for them, and no line is left torn."""

import os
import re
import stat
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from ubmfast.cli.messages import complain
from ubmfast.storage.files import encoded

BACKLOG = 50_000  # lines that may wait in memory: more than a day's events
RETRY = 0.5  # seconds between attempts at a full disk
LONGEST_LINE = 1 << 16  # bytes


def _write_whole(descriptor: int, data: bytes) -> None:
    """Write all of a line or, to a file, none of it."""
    done = 0
    try:
        while done < len(data):
            done += os.write(descriptor, data[done:])
    except OSError:
        if done and stat.S_ISREG(os.fstat(descriptor).st_mode):
            os.ftruncate(descriptor, os.lseek(descriptor, -done, os.SEEK_CUR))
        raise


class Outlet:
    """Lines wait in memory while they cannot be written."""

    def __init__(self, descriptor: int, name: str) -> None:
        self.name, self.waiting = name, deque[str]()
        self.is_closed = False  # by its reader
        self.error: OSError | None = None
        self._descriptor, self._changed = descriptor, threading.Condition()
        threading.Thread(target=self._run, daemon=True).start()

    def write(self, line: str) -> None:
        with self._changed:
            self.waiting.append(line)
            self._changed.notify_all()

    def drain(self, timeout: float) -> bool:
        """Wait until all lines are written, or never can be. Returns False if that takes too long."""
        with self._changed:
            return self._changed.wait_for(lambda: not self.waiting or self.is_closed, timeout)

    @property
    def is_full(self) -> bool:
        return len(self.waiting) >= BACKLOG

    def _send(self, line: str) -> None:
        _write_whole(self._descriptor, encoded(line))

    def _run(self) -> None:
        while not self.is_closed:
            with self._changed:
                self._changed.wait_for(lambda: self.waiting)
            try:
                self._send(self.waiting[0])
                self.error = None
            except BrokenPipeError:
                self.is_closed = True
            except OSError as error:
                if not self.error and not isinstance(error, BlockingIOError):
                    complain(f"{self.name}: {error.strerror}; lines wait in memory until it can be written")
                    self.error = error
                time.sleep(RETRY)
                continue
            with self._changed:
                self.waiting.popleft()
                self._changed.notify_all()


class Messages(Outlet):
    """Stands in for standard error. A message that cannot be written is dropped."""

    def write(self, line: str) -> None:
        if not self.is_full:
            super().write(line)

    def flush(self) -> None:
        pass

    def _send(self, line: str) -> None:
        with suppress(OSError):
            super()._send(line)


class Log(Outlet):
    """A file that is added to, since a feed cannot be replayed. Once it is moved or emptied, a new one is begun.

    `heading` opens each new file, and `whole_line` matches a line that was written to its end.
    """

    def __init__(self, path: Path, heading: str, whole_line: str) -> None:
        self._path, self._heading, self._whole_line = path, heading, whole_line
        super().__init__(self._open(), str(path))

    def _open(self) -> int:
        descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        if size := os.fstat(descriptor).st_size:
            with suppress(PermissionError), open(self._path, "rb") as file:
                file.seek(max(0, size - LONGEST_LINE))
                if torn := file.read().rpartition(b"\n")[2]:
                    self._mend(descriptor, size, torn)
        return descriptor

    def _mend(self, descriptor: int, size: int, torn: bytes) -> None:
        text = torn.decode(errors="replace")
        if len(torn) == LONGEST_LINE or re.fullmatch(self._whole_line, text):
            os.write(descriptor, b"\n")
        else:
            os.ftruncate(descriptor, size - len(torn))
            complain(f"{self._path}: removed its last line, which was cut short: {text.strip(chr(0))}")

    def _is_in_place(self) -> bool:
        try:
            return os.path.samestat(os.stat(self._path), os.fstat(self._descriptor))
        except FileNotFoundError:
            return False

    def _send(self, line: str) -> None:
        if not self._is_in_place():
            moved, self._descriptor = self._descriptor, self._open()
            os.close(moved)
        status = os.fstat(self._descriptor)
        is_new = stat.S_ISREG(status.st_mode) and not status.st_size
        super()._send(self._heading + line if is_new and line != self._heading else line)
