"""Working through items in order, on any executor."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def attempt(function: Callable[[Item], Outcome], item: Item) -> Outcome | OSError | ValueError:
    """The outcome, or the error that a bad input causes."""
    try:
        return function(item)
    except (OSError, ValueError) as error:
        return error.with_traceback(None)


def map_ahead(
    executor: Executor | None, function: Callable[[Item], Outcome], items: Iterable[Item], ahead: int
) -> Iterator[Outcome]:
    """Like `executor.map`, with at most `ahead` results waiting in memory. With no executor, it works here."""
    if executor is None:
        yield from map(function, items)
        return
    waiting: deque[Future[Outcome]] = deque()
    try:
        for item in items:
            waiting.append(executor.submit(function, item))
            if len(waiting) >= ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
