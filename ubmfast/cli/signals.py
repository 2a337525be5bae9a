"""Stopping in good order."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from ubmfast.storage.files import discard_unfinished


@contextmanager
def handling(number: signal.Signals, action: Callable[[], object]) -> Iterator[None]:
    before = signal.signal(number, lambda *_: action())
    try:
        yield
    finally:
        signal.signal(number, before)


def _exit(number: int) -> None:
    discard_unfinished()
    os._exit(128 + number)


@contextmanager
def ending_at_once() -> Iterator[None]:
    """A signal ends the process where it stands. Unwinding could wait for ever on a lock, a worker or a full pipe."""
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                stack.enter_context(handling(number, partial(_exit, number)))
        yield
