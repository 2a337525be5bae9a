"""The worker processes of `--jobs`. They are not threads, because decoding holds the GIL for much of its time."""

import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import active_children, get_context, parent_process
from typing import Any


def _die_with_parent() -> None:
    def follow() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()


class _Pool(ProcessPoolExecutor):
    def submit(self, *args: Any, **options: Any) -> Future[Any]:
        # A worker that starts now inherits the mask, and so leaves interrupts to its parent.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            future: Future[Any] = super().submit(*args, **options)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        # Workers are killed instead. In Python 3.11, that crashes the pool's thread if a future was cancelled.
        future.cancel = lambda: False  # type: ignore[method-assign]
        return future


@contextmanager
def workers(jobs: int) -> Iterator[Executor]:
    others = set(active_children())
    with _Pool(jobs, get_context("spawn"), _die_with_parent) as executor:
        try:
            yield executor
        except BaseException as error:
            for worker in set(active_children()) - others:
                worker.kill()
            if isinstance(error, BrokenExecutor):
                raise OSError("a worker process died, perhaps for lack of memory") from None
            raise
