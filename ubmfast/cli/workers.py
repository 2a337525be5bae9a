"""The worker processes of `--jobs`. They are not threads, because decoding holds the GIL for much of its time.

Each has a pipe of its own. In the standard library's pool they share one, and a worker that is killed while it writes
its result leaves the pool waiting for the rest for ever.
"""

import os
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import get_context, parent_process, resource_tracker
from multiprocessing.connection import Connection
from typing import Any


def _die_with_parent() -> None:
    if parent := parent_process():
        parent.join()
        os._exit(1)


def _work(pipe: Connection) -> None:
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            function, args, options = pipe.recv()
            try:
                outcome: tuple[Any, Exception | None] = function(*args, **options), None
            except Exception as error:
                outcome = None, error
            pipe.send(outcome)


class _Pool(ThreadPoolExecutor):
    """Each thread hands its task to an idle worker, and waits."""

    def __init__(self, pipes: list[Connection]) -> None:
        super().__init__(len(pipes))
        self._idle: queue.SimpleQueue[Connection] = queue.SimpleQueue()
        for pipe in pipes:
            self._idle.put(pipe)

    def _hand_over(self, *task: Any) -> Any:
        pipe = self._idle.get()
        try:
            pipe.send(task)
            result, error = pipe.recv()
        except (EOFError, OSError):
            raise OSError("a worker process died, perhaps for lack of memory") from None
        finally:
            self._idle.put(pipe)
        if error:
            raise error
        return result

    def submit(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Future[Any]:
        return super().submit(self._hand_over, function, args, options)


@contextmanager
def workers(jobs: int) -> Iterator[Executor]:
    context, processes, pipes = get_context("spawn"), [], []
    resource_tracker.ensure_running()  # starting it would lift the mask below
    # The workers inherit this mask, and so leave a terminal's interrupts to their parent.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        for _ in range(jobs):
            ours, theirs = context.Pipe()
            with theirs:
                processes.append(context.Process(target=_work, args=(theirs,), daemon=True))
                processes[-1].start()
            pipes.append(ours)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    pool = _Pool(pipes)
    try:
        yield pool
    finally:
        for process in processes:
            process.kill()
            process.join()
        pool.shutdown(cancel_futures=True)
        for pipe in pipes:
            pipe.close()
