"""LF-MMI's numerator: the forward-backward algorithm over each sequence's own graph.

These graphs have a few arcs a frame, so this runs on the host, as Kaldi's does. Under CUDA graphs,
which cannot wait for the host, kernels.py takes its place.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from werflow.kaldi.chain import Arcs

Floats = NDArray[np.float64]


class BatchNumerators:
    """A batch's numerator graphs joined into one, with the arcs in order of time."""

    def __init__(self, graphs: Sequence[Arcs], pdfs: int) -> None:
        arcs = np.concatenate(graphs)
        sequence = np.repeat(np.arange(len(graphs)), [len(graph) for graph in graphs])
        first, last = arcs[np.r_[0, np.flatnonzero(np.diff(sequence)) + 1]], [g[-1] for g in graphs]
        lengths = np.array([arc["frame"] for arc in last]) + 1 - first["frame"]
        states = np.array([graph["target"].max() for graph in graphs]) + 1 - first["source"]
        time = arcs["frame"] - first["frame"][sequence]
        order = np.argsort(time, kind="stable")
        arcs, sequence, time = arcs[order], sequence[order], time[order]
        offsets = (np.cumsum(states) - states - first["source"])[sequence]
        cells = ((np.cumsum(lengths) - lengths)[sequence] + time) * pdfs + arcs["pdf"]

        self.cells, self._cell_of = np.unique(cells, return_inverse=True)
        """The scores that the graphs read, as indexes into the flattened (frames, pdfs)."""
        self._sources, self._targets = arcs["source"] + offsets, arcs["target"] + offsets
        self._costs, self._sequence, self._states = arcs["cost"], sequence, states.sum()
        self._finals = self._targets[time == lengths[sequence] - 1]
        bounds = time.searchsorted(np.arange(lengths.max() + 1)).tolist()
        self._steps = [slice(*pair) for pair in pairwise(bounds)]

    def _sweep(self, weights: Floats, backwards: bool) -> Floats:
        """Each state's log alpha, or log beta."""
        sources, targets, steps = self._sources, self._targets, self._steps
        sums = np.full(self._states, -np.inf)
        sums[self._finals if backwards else sources[steps[0]]] = 0
        if backwards:
            sources, targets, steps = targets, sources, steps[::-1]
        for step in steps:
            np.logaddexp.at(sums, targets[step], sums[sources[step]] + weights[step])
        return sums

    def __call__(self, scores: Floats) -> tuple[float, Floats]:
        """From the scores of `cells`: the summed log-probability, and each cell's posterior."""
        weights, first = scores[self._cell_of] - self._costs, self._steps[0]
        with np.errstate(invalid="ignore"):  # the training loop reports scores that are not finite
            alpha, beta = self._sweep(weights, False), self._sweep(weights, True)
            paths = alpha[self._sources] + weights + beta[self._targets]
            totals = np.full(self._sequence.max() + 1, -np.inf)
            np.logaddexp.at(totals, self._sequence[first], paths[first])
            posteriors = np.bincount(self._cell_of, np.exp(paths - totals[self._sequence]))
        return float(totals.sum()), posteriors.astype(np.float64, copy=False)
