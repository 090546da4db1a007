"""Time into a run, without the hours or days for which it was stopped."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

PAUSE = 30.0  # seconds in which nothing runs


def merge(spans: Iterable[tuple[float, float]], gap: float = 0.0) -> list[tuple[float, float]]:
    """Join the spans that overlap, or lie no more than `gap` apart.

    >>> merge([(5, 6), (0, 3), (1, 2), (3, 4)])
    [(0, 4), (5, 6)]
    """
    merged: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] <= gap:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


class Clock:
    """The time into a run, which skips the long pauses between its sittings.

    >>> Clock([(100, 110), (9000, 9005)]).elapsed([104, 5000, 9002]).tolist()
    [4.0, nan, 12.0]
    """

    def __init__(self, busy: Iterable[tuple[float, float]]) -> None:
        self.starts, self.ends = np.array(merge(busy, PAUSE), float).reshape(-1, 2).T
        lengths = self.ends - self.starts
        self.offsets = np.cumsum(lengths) - lengths
        self.seconds = float(lengths.sum())

    def sitting(self, times: ArrayLike) -> NDArray[np.intp]:
        """The number of the last stretch of work that had begun, or -1."""
        return np.searchsorted(self.starts, np.asarray(times, float), "right") - 1

    def elapsed(self, times: ArrayLike) -> NDArray[np.float64]:
        """Unix times as seconds into the run. NaN before it, after it and in its pauses."""
        times, at = np.asarray(times, float), self.sitting(times)
        inside = (at >= 0) & (times <= self.ends[at])
        return np.where(inside, self.offsets[at] + times - self.starts[at], np.nan)
