"""What `peers.py` runs: for each path, ubmfast's call, its peers' calls, and the check that they agree."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

from timing import race

Call = Callable[[], Any]


@dataclass(frozen=True)
class Contest:
    path: str
    ours: Callable[[ModuleType], Call]  # given one build of the package
    peers: dict[str, Call]
    check: Callable[[str, Any, Any], None]  # of a peer's name, our output and its output; raises if they disagree
    target: float  # times the fastest peer; 0 for the mixture kernels, which are near the core's peak
    amount: float  # of work in one call,
    unit: str  # of which this is a second's worth
    multiply_adds: float = 0  # that the plain formula needs for one call


def fastest(function: Callable[[Any], Any], settings: Iterable[Any]) -> Call:
    """A peer with whichever of its settings runs fastest here."""
    calls = {str(setting): partial(function, setting) for setting in settings}
    seconds = race(calls, 2)
    return calls[min(seconds, key=seconds.__getitem__)]
