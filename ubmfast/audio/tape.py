"""A stream of bytes as FFmpeg reads it: in parts, each of which gets a demuxer of its own."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from time import monotonic

TICK = 0.25  # seconds that a live input may keep its reader waiting before the reader looks round
READ_SIZE = 188 * 192  # whole packets of MPEG-TS, in either of their sizes


@dataclass(frozen=True)
class Splice:
    """The bytes after this do not go on from those before. `missed` seconds lie between, if that is known."""

    missed: float | None = 0.0
    clock: float | None = None  # the source's time at their start, if they will not say it themselves


Pieces = Generator[bytes | Splice | None, None, None]  # None says that nothing has come for a tick


def chunks(read: Callable[[int], bytes]) -> Pieces:
    while data := read(READ_SIZE):
        yield data


def ticking(pieces: Pieces) -> Pieces:
    """The same pieces, read on a thread of their own, so that waiting for one can be given up."""
    arrived: queue.Queue[bytes | Splice | Exception | None] = queue.Queue(16)
    unwanted = threading.Event()

    def pump() -> None:
        try:
            with closing(pieces):
                for piece in pieces:
                    if unwanted.is_set():
                        return
                    arrived.put(piece)
            arrived.put(b"")
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=pump, daemon=True).start()
    try:
        while True:
            try:
                piece = arrived.get(timeout=TICK)
            except queue.Empty:
                piece = None
            if isinstance(piece, Exception):
                raise piece
            if piece == b"":
                return
            yield piece
    finally:
        unwanted.set()
        while not arrived.empty():  # frees the pump, if it waits for room
            arrived.get()


class Tape:
    """The file object that FFmpeg reads. It seems to end at each splice, until `next_part` is called."""

    def __init__(self, pieces: Pieces) -> None:
        self.before_waiting: Callable[[], object] = lambda: None
        self.find_splice: Callable[[bytes], int | None] | None = None
        self.position = 0
        self.arrived_at = -float("inf")
        self.failure: Exception | None = None  # what ended the pieces; FFmpeg sees only an end
        self.ended = False
        self._pieces = pieces
        self._ahead: deque[bytes | Splice] = deque()
        self._previewed: list[bytes] | None = None
        self._preview_left = 0

    def _fetch(self) -> None:
        try:
            self.before_waiting()
            if self._ahead:  # that call ended this part
                return
            piece = b"" if self.ended else next(self._pieces, b"")
        except Exception as error:
            self.failure, piece = error, b""
        if piece == b"":
            self.ended = True
        elif piece is not None:
            self.arrived_at = monotonic() if isinstance(piece, bytes) else self.arrived_at
            self._ahead.append(piece)

    def read(self, size: int) -> bytes:
        while not self._ahead and not self.ended:
            self._fetch()
        if not self._ahead or isinstance(data := self._ahead[0], Splice):
            return b""
        if self._previewed is not None and self._preview_left <= 0:
            return b""
        self._ahead.popleft()
        if len(data) > size:
            self._ahead.appendleft(data[size:])
            data = data[:size]
        if self._previewed is not None:
            self._previewed.append(data)
            self._preview_left -= len(data)
            return data
        if self.find_splice and (at := self.find_splice(data)) is not None:
            self._ahead.extendleft([data[at:], Splice()])
            data = data[:at]
        self.position += len(data)
        return data

    @contextmanager
    def previewing(self, most: int) -> Iterator[None]:
        """What the block reads, up to about `most` bytes, is left to be read again."""
        self._previewed, self._preview_left = [], most
        try:
            yield
        finally:
            self._ahead.extendleft(reversed(self._previewed))
            self._previewed = None

    def peek(self, size: int, seconds: float = float("inf")) -> bytes:
        """The next `size` bytes or more; or fewer, if the part ends first or they take longer than `seconds`."""
        with self.previewing(size):
            parts, deadline = [self.read(READ_SIZE)], monotonic() + seconds
            while parts[-1] and monotonic() < deadline:
                parts.append(self.read(READ_SIZE))
        return b"".join(parts)

    def splice(self, missed: float | None) -> None:
        """End this part here."""
        self._ahead.appendleft(Splice(missed))

    def is_at_splice(self) -> bool:
        return isinstance(self._ahead[0], Splice) if self._ahead else self.ended

    def next_part(self) -> Splice | None:
        """Move past the splice that the tape is at, if any. Returns None at the end of the tape."""
        if self._ahead and isinstance(splice := self._ahead[0], Splice):
            self._ahead.popleft()
            return splice
        return None if self.ended and not self._ahead else Splice(None)

    def stop(self) -> None:
        self._ahead.clear()
        self.ended = True

    def release(self) -> None:
        self._pieces.close()
