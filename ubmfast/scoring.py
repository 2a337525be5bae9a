"""Scoring speaker turns against a reference: FAR, MDR and F1 of the changes, and the diarization error rate."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ubmfast.stream.events import Turn

if TYPE_CHECKING:
    from scipy.sparse import csr_array

GRID = 100  # steps a second in which speech is counted

Span = tuple[float, float]


@dataclass(frozen=True)
class Score:
    """Counts, which add across recordings, and the rates that follow from them. FAR, MDR and DER are percentages."""

    hits: int = 0
    false_alarms: int = 0
    misses: int = 0
    wrong_speech: float = 0.0  # seconds missed, false or confused
    speech: float = 0.0

    def __add__(self, other: "Score") -> "Score":
        return Score(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def changes(self) -> int:
        return self.hits + self.misses

    @property
    def far(self) -> float:
        return 100 * self.false_alarms / max(1, self.hits + self.false_alarms)

    @property
    def mdr(self) -> float:
        return 100 * self.misses / max(1, self.changes)

    @property
    def f1(self) -> float:
        errors = self.false_alarms + self.misses
        return 1 - errors / max(1, 2 * self.hits + errors)

    @property
    def der(self) -> float:
        return 100 * (self.wrong_speech / self.speech if self.speech else float(self.wrong_speech > 0))

    def __str__(self) -> str:
        return (
            f"changes {self.changes}  FAR {self.far:.1f}%  MDR {self.mdr:.1f}%  F1 {self.f1:.3f}  DER {self.der:.1f}%"
        )


def handovers(turns: Iterable[Turn]) -> list[tuple[float, float]]:
    """When the old speaker stopped and the new one started, for each change. A turn inside another is no change."""
    found = []
    floor: Turn | None = None  # the turn that reaches furthest so far
    for turn in sorted(turns):
        if floor is None or turn.end > floor.end:
            if floor is not None and turn.speaker != floor.speaker:
                found.append((floor.end, turn.start))
            floor = turn
    return found


def _count_hits(true: list[tuple[float, float]], reported: list[float], tolerance: float) -> int:
    """The largest one-to-one matching: in order of their ends, each window takes the earliest free report in it."""
    free = sorted(reported)
    for latest, earliest in sorted((max(change) + tolerance, min(change) - tolerance) for change in true):
        index = bisect_left(free, earliest)
        if index < len(free) and free[index] <= latest:
            del free[index]
    return len(reported) - len(free)


def _steps(spans: Iterable[tuple[float, float]]) -> NDArray[np.int64]:
    return np.asarray(np.maximum(0, np.round(np.reshape(list(spans), (-1, 2)) * GRID)), np.int64)


def _is_covered(spans: NDArray[np.int64], edges: NDArray[np.int64]) -> NDArray[np.bool_]:
    """For each stretch between `edges`, whether any span covers it."""
    n_begun, n_ended = (np.searchsorted(times, edges[:-1], "right") for times in np.sort(spans, 0).T)
    return np.asarray(n_begun > n_ended)


def _activity(spans: NDArray[np.int64], names: Sequence[str], edges: NDArray[np.int64]) -> "csr_array":
    """One row a name, with a one for each stretch between `edges` that its spans cover."""
    from scipy.sparse import csr_array

    first, last = np.searchsorted(edges, spans).T
    speakers, rows = np.unique(names, return_inverse=True)
    lengths = last - first
    columns = np.arange(lengths.sum()) + np.repeat(first - np.cumsum(lengths) + lengths, lengths)
    counts = csr_array((np.ones(len(columns)), (np.repeat(rows, lengths), columns)), (len(speakers), len(edges) - 1))
    return (counts > 0).astype(np.float64)


def _best_pairing(together: "csr_array") -> float:
    """The largest sum of entries with no two in one row or column. It never makes the matrix dense."""
    from scipy.sparse import csr_array, hstack, identity
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    if not together.nnz:
        return 0.0
    # Whole steps keep the search exact. Each row gets a spare column, so that it may stay unpaired for a gain of zero.
    costs = csr_array(together.T if together.shape[0] > together.shape[1] else together)
    ceiling, n_rows = costs.data.max() + 1, costs.shape[0]
    costs.data = ceiling - costs.data
    padded = csr_array(hstack([costs, ceiling * identity(n_rows)], "csr"))
    padded.indices, padded.indptr = padded.indices.astype(np.int32), padded.indptr.astype(np.int32)
    return float(ceiling * n_rows - padded[min_weight_full_bipartite_matching(padded)].sum())


def _speech_errors(
    reference: Sequence[Turn], hypothesis: Sequence[Turn], collar: float, regions: Sequence[Span] | None
) -> tuple[float, float]:
    """Wrong and reference speech in seconds. The cost follows the number of turns, not the length of the recording."""
    true, said = (_steps((turn.start, turn.end) for turn in turns) for turns in (reference, hypothesis))
    collars = _steps((time - collar, time + collar) for turn in reference for time in (turn.start, turn.end))
    scored = _steps(regions or ())
    edges = np.unique(np.concatenate([true, said, collars, scored, [[0, 1]]]))
    lengths = np.diff(edges) * ~_is_covered(collars, edges) * (regions is None or _is_covered(scored, edges))
    truly = _activity(true, [turn.speaker for turn in reference], edges)
    reportedly = _activity(said, [turn.speaker for turn in hypothesis], edges)
    right = _best_pairing(truly.multiply(lengths[None]) @ reportedly.T)
    wrong = np.maximum(truly.sum(0), reportedly.sum(0)) @ lengths - right
    return float(wrong) / GRID, float(truly.sum(0) @ lengths) / GRID


def _within(changes: list[Span], regions: Sequence[Span] | None) -> list[Span]:
    """The changes at which the new speaker starts inside a region, and not on its edge."""
    if regions is None:
        return changes
    starts, ends = np.sort(np.reshape(regions, (-1, 2)), 0).T
    return [change for change in changes if bisect_left(starts, change[1]) > bisect_right(ends, change[1])]


def score(
    reference: Sequence[Turn],
    hypothesis: Sequence[Turn],
    tolerance: float = 1.0,
    collar: float = 0.25,
    uem: Sequence[Span] | None = None,
) -> Score:
    """Score one recording.

    A reported change is a hit within `tolerance` seconds of a reference change. DER scores overlap, and leaves out
    `collar` seconds on each side of every reference boundary. With a `uem`, only those (start, end) regions count.
    """
    if not (0 <= tolerance < 1e6 and 0 <= collar < 1e6):
        raise ValueError("the tolerance and the collar must be zero or more seconds")
    if uem is not None and not all(0 <= start <= end < 1e12 for start, end in uem):
        raise ValueError("each region needs a start of zero or more, and an end that is not before it")
    true, reported = _within(handovers(reference), uem), [start for _, start in _within(handovers(hypothesis), uem)]
    hits = _count_hits(true, reported, tolerance)
    return Score(hits, len(reported) - hits, len(true) - hits, *_speech_errors(reference, hypothesis, collar, uem))
