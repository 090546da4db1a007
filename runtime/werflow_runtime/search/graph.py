"""HCLG, the decoding graph, as arrays."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.integer]
Costs = NDArray[np.float32]
"""Negative natural logarithms of probabilities."""

NO_PDF = -1  # of an epsilon arc, which reads no frame


class Arcs(NamedTuple):
    """A column for each of an arc's fields."""

    targets: Indices
    costs: Costs
    pdfs: Indices
    phones: Indices
    """The phone whose first frame the arc reads, or else 0."""
    words: Indices


class Graph(NamedTuple):
    start: int
    finals: Costs
    """Infinite for a state that is not final."""
    bounds: Indices
    """State n's epsilon arcs start at entry 2n, and its emitting arcs at entry 2n + 1."""
    arcs: Arcs

    @classmethod
    def of(cls, start: int, finals: Costs, sources: Indices, arcs: Arcs) -> Self:
        """From arcs in any order, with the state that each leaves."""
        groups = 2 * sources + (arcs.pdfs != NO_PDF)
        order = np.argsort(groups, kind="stable")
        ends = np.bincount(groups, minlength=2 * len(finals)).cumsum()
        bounds = np.append(0, ends).astype(np.int32)
        return cls(start, finals, bounds, Arcs._make(column[order] for column in arcs))

    @property
    def sources(self) -> Indices:
        """The state that each arc leaves."""
        return np.arange(len(self.finals), dtype=np.int32).repeat(np.diff(self.bounds[::2]))
