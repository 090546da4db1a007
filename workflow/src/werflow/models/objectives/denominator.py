"""LF-MMI's denominator: the forward-backward algorithm over a graph of all phone sequences.

As in Kaldi (Povey et al., 2016), it runs on probabilities, which are rescaled at every frame.
A frame costs two sparse products in each direction, for all sequences at once. Arcs that share
their target and pdf share their emission, so emissions are applied to those pairs, not to arcs.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from werflow.kaldi.chain import DenominatorGraph

LEAK = 0.1  # the leaky HMM: this share of each frame's probability starts the graph anew
SCORE_LIMIT = 30  # so that exp() of a score, times a probability, fits in float32

Integers = NDArray[np.integer]


@dataclass(frozen=True)
class _Sparse:
    """A CSR matrix. `embedding_bag` multiplies by it faster than `torch.sparse`, and repeatably."""

    columns: Tensor
    starts: Tensor
    values: Tensor | None

    @classmethod
    def of(
        cls, rows: Integers, columns: Integers, values: Tensor | None, height: int, like: Tensor
    ) -> "_Sparse":
        order = np.argsort(rows, kind="stable")
        starts = rows[order].searchsorted(np.arange(height + 1))
        return cls(
            torch.from_numpy(columns[order]).to(like.device, torch.int32),
            torch.from_numpy(starts).to(like.device, torch.int32),
            None if values is None else values[order].to(like),
        )

    def __matmul__(self, dense: Tensor) -> Tensor:
        return functional.embedding_bag(
            self.columns,
            dense,
            self.starts,
            mode="sum",
            per_sample_weights=self.values,
            include_last_offset=True,
        )


class SparseDenominator:
    """The denominator graph as sparse matrices, on the device and in the type of `like`."""

    def __init__(self, graph: DenominatorGraph, like: Tensor) -> None:
        states, pdfs = len(graph.initial), like.shape[-1]
        keys = graph.targets.astype(np.int64) * pdfs + graph.pdfs
        pairs, pair_of = np.unique(keys, return_inverse=True)
        targets, labels, numbers = pairs // pdfs, pairs % pdfs, np.arange(len(pairs))
        weights = torch.from_numpy(graph.probabilities)
        self._into_pairs = _Sparse.of(pair_of, graph.sources, weights, len(pairs), like)
        self._from_pairs = _Sparse.of(graph.sources, pair_of, weights, states, like)
        self._by_target = _Sparse.of(targets, numbers, None, states, like)
        self._by_pdf = _Sparse.of(labels, numbers, None, pdfs, like)
        self._targets = torch.from_numpy(targets).to(like.device)
        self._pdfs = torch.from_numpy(labels).to(like.device)
        self.initial = torch.from_numpy(graph.initial).to(like)[:, None]
        self._graph, self.states, self.pdfs = graph, states, pdfs

    @cached_property
    def terms(self) -> tuple[Tensor, Tensor]:
        """For lfmmi.cu: the arcs by target, then by source, then by pdf; and each row's start."""
        graph, states = self._graph, self.states
        sources, targets, pdfs = graph.sources, graph.targets, graph.pdfs
        rows = np.concatenate([targets, states + sources, 2 * states + pdfs])
        bits = graph.probabilities.astype(np.float32).view(np.int32)
        columns = (sources, targets, sources), (pdfs, pdfs, targets), (bits,) * 3
        order = np.argsort(rows, kind="stable")
        terms = np.stack([np.concatenate(column)[order] for column in columns], axis=1)
        starts = rows[order].searchsorted(np.arange(2 * states + self.pdfs + 1))
        place = partial(torch.tensor, dtype=torch.int32, device=self.initial.device)
        return place(terms), place(starts)

    @torch.no_grad()
    def __call__(self, scores: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The summed log-probability of padded (batch, time, pdf) scores, and its gradient."""
        emissions = scores.permute(1, 2, 0).contiguous().clamp(-SCORE_LIMIT, SCORE_LIMIT).exp_()
        left = lengths - torch.arange(len(emissions), device=scores.device)[:, None]
        with torch.autocast(scores.device.type, enabled=False):
            arrivals, totals = self._forward(emissions)
            occupancies = self._backward(emissions, arrivals, totals, left)
        total = (totals.log() * (left > 0)).sum() + len(lengths) * float(np.log1p(LEAK))
        return total, occupancies.permute(2, 0, 1)

    def _forward(self, emissions: Tensor) -> tuple[list[Tensor], Tensor]:
        """For each frame, the probability that arrives by each pair, and the sum of those."""
        leak = LEAK * self.initial
        alpha = (self.initial + leak).repeat(1, emissions.shape[2])
        arrivals, totals = [], []
        for emission in emissions:
            arrivals.append((self._into_pairs @ alpha).mul_(emission.index_select(0, self._pdfs)))
            alpha = self._by_target @ arrivals[-1]
            totals.append(alpha.sum(0))
            torch.addcdiv(leak, alpha, totals[-1], out=alpha)
        return arrivals, torch.stack(totals)

    def _backward(
        self, emissions: Tensor, arrivals: list[Tensor], totals: Tensor, left: Tensor
    ) -> Tensor:
        """Each frame's pdf occupancies. `left` counts each sequence's frames from each time on."""
        goes_on, ends = (left > 1) / totals, (left == 1) / totals
        leak = LEAK * self.initial.T
        beta = emissions.new_zeros(len(self.initial), emissions.shape[2])
        occupancies = []
        for time in reversed(range(len(emissions))):
            shift = torch.addcmul(ends[time], leak @ beta, goes_on[time])
            torch.addcmul(shift, beta, goes_on[time], out=beta)
            onward = beta.index_select(0, self._targets)
            occupancies.append(self._by_pdf @ arrivals.pop().mul_(onward))
            beta = self._from_pairs @ onward.mul_(emissions[time].index_select(0, self._pdfs))
        return torch.stack(occupancies[::-1])


class Denominators:
    """A cache of the denominator graph, as prepared for each device and type."""

    def __init__(self, graph: DenominatorGraph) -> None:
        self._graph = graph
        self._prepared: dict[tuple[torch.device, torch.dtype], SparseDenominator] = {}

    def like(self, scores: Tensor) -> SparseDenominator:
        if (key := (scores.device, scores.dtype)) not in self._prepared:
            self._prepared[key] = SparseDenominator(self._graph, scores)
        return self._prepared[key]
