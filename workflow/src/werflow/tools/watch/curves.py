"""The points of one metric of one experiment."""

import struct
import zlib
from array import array
from bisect import bisect_left
from typing import NamedTuple


class Mark(NamedTuple):
    """A place in a curve, with the checksum of the points before it."""

    offset: int = 0
    checksum: int = 0


class Curve:
    """Points in order of step. A step that is run again replaces itself and all later ones.

    >>> curve = Curve()
    >>> for step, value in [(1, 0.9), (2, 0.8), (3, 0.7), (2, 0.5)]:
    ...     curve.add(step, value, time=0.0)
    >>> list(zip(curve.steps, curve.values))
    [(1, 0.9), (2, 0.5)]
    """

    def __init__(self) -> None:
        self.steps = array("q")
        self.values = array("d")
        self.times = array("d")
        self._checksums = array("L", [0])

    def add(self, step: int, value: float, time: float) -> None:
        if self.steps and step <= self.steps[-1]:
            kept = bisect_left(self.steps, step)
            del self.steps[kept:], self.values[kept:], self.times[kept:]
            del self._checksums[kept + 1 :]
        self.steps.append(step)
        self.values.append(value)
        self.times.append(time)
        self._checksums.append(zlib.crc32(struct.pack("<qd", step, value), self._checksums[-1]))

    @property
    def end(self) -> Mark:
        return Mark(len(self.steps), self._checksums[-1])

    def continues(self, mark: Mark) -> bool:
        """Whether the curve has only grown since it ended at `mark`."""
        return 0 <= mark.offset <= len(self.steps) and self._checksums[mark.offset] == mark.checksum


class WatchedExperiment(NamedTuple):
    curves: dict[str, Curve]
    position: str = ""  # such as "epoch 2, chunk 3", where the file says

    @property
    def updated(self) -> float:
        return max(curve.times[-1] for curve in self.curves.values())
