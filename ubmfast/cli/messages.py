"""Progress and one-line messages on standard error."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from typing import Any, TextIO, cast

from ubmfast.audio.names import printable, shown, without_secrets
from ubmfast.audio.source import Notice

EXPECTED_ERRORS = (OSError, ValueError)
MOST_NOTICES = 10  # shown for one file


def complain(problem: Exception | str) -> None:
    if isinstance(problem, OSError) and problem.filename is not None:
        problem = f"{problem.filename}: {problem.strerror}"
    sys.stderr.write(f"ubmfast: {printable(without_secrets(str(problem)).replace(chr(10), ' '))}\n")


class _Dropping(io.FileIO):
    def write(self, data: Any) -> int:
        with suppress(OSError):
            super().write(data)
        return len(data)


def secure_streams() -> None:
    """Let the run go on when its messages cannot be written."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:  # or the next file opened would take its number
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if sys.stderr is sys.__stderr__:
        stream = _Dropping(2, "w", closefd=False)
        sys.stderr = io.TextIOWrapper(stream, "utf-8", "backslashreplace", write_through=True)
    sys.stdout = sys.stdout or open(1, "w", closefd=False)  # noqa: SIM115


def report_notices(source: str, notices: Sequence[Notice]) -> None:
    for notice in notices[:MOST_NOTICES]:
        complain(f"{shown(source)}, {notice}")
    if len(notices) > MOST_NOTICES:
        complain(f"{shown(source)}: {len(notices) - MOST_NOTICES} more notices; jsonl lists them all")


@contextmanager
def progress(shown: bool, n_done: int, n_left: int) -> Iterator[Callable[[], object]]:
    """A bar of files, and the call that advances it. Messages meanwhile go above it."""
    if not shown or not n_left:
        yield lambda: None
        return
    from tqdm import tqdm
    from tqdm.contrib import DummyTqdmFile

    interval = 0.1 if sys.stderr.isatty() else 10  # a log needs few lines
    bar = tqdm(total=n_done + n_left, initial=n_done, unit="file", mininterval=interval, file=sys.stderr)
    with bar, redirect_stderr(cast(TextIO, DummyTqdmFile(sys.stderr))):
        yield bar.update
