"""LF-MMI on a GPU, for a padded batch: it never waits, so a CUDA graph can hold it."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from werflow.kaldi.chain import Arcs
from werflow.models.nvrtc import Kernels
from werflow.models.objectives.denominator import LEAK, SCORE_LIMIT, SparseDenominator
from werflow.models.packing import Padded

LANES = 16  # the sequences in one of the denominator's blocks
FEW_THREADS, ROW_THREADS, MOST_THREADS = 64, 128, 1024


def source() -> str:
    text = Path(__file__).with_name("lfmmi.cu").read_text()
    return f"#define LANES {LANES}\n#define LEAK {LEAK}f\n{text}"


@functools.cache
def kernels_on(device: torch.device) -> Kernels:
    return Kernels(source(), device)


class PlacedNumerators:
    """All of a chunk's numerators on the device, with room for each arc's alpha and beta."""

    def __init__(
        self, graphs: Sequence[Arcs], lengths: Sequence[int], subsampling: int, device: torch.device
    ) -> None:
        """Place the graphs on the device. `lengths` are the utterances' feature frames."""
        counts = np.concatenate([[0], *(np.bincount(graph["frame"]) for graph in graphs)])
        arcs = np.concatenate([graph.view(np.uint8) for graph in graphs])
        self.arcs = torch.from_numpy(arcs).to(device)
        self.starts = torch.from_numpy(counts.cumsum(dtype=np.int32)).to(device)
        self.sums = torch.empty(2, counts.sum(), dtype=torch.float64, device=device)
        begins = np.concatenate([np.arange(length) % subsampling == 0 for length in lengths])
        self._frame_of_row = torch.from_numpy(begins).to(device).cumsum(0) - 1

    def pieces(self, first_rows: Tensor) -> "Pieces":
        return Pieces(self, self._frame_of_row.index_select(0, first_rows))


class Pieces(NamedTuple):
    """A padded batch's targets: runs of the numerators' frames, which do not overlap."""

    of: PlacedNumerators
    firsts: Tensor


def numerator(pieces: Pieces, scores: Tensor, lengths: Padded) -> tuple[Tensor, Tensor]:
    """The numerators' summed log-probability of float32 `scores`, and its gradient."""
    launch, placed, batch = kernels_on(scores.device).launch, pieces.of, len(lengths)
    posteriors, totals = torch.zeros_like(scores), placed.sums.new_empty(batch)
    graphs = placed.arcs, placed.starts, pieces.firsts
    alphas, betas = placed.sums
    given = *graphs, scores, lengths.true, lengths.frames, scores.shape[1], alphas, betas
    launch("numerator", (batch, 2), FEW_THREADS, *given)
    launch("numerator_posteriors", (batch, lengths.frames), FEW_THREADS, *given, posteriors, totals)
    return totals.sum().float(), posteriors


def denominator(graph: SparseDenominator, scores: Tensor, lengths: Padded) -> tuple[Tensor, Tensor]:
    """The denominator's summed log-probability of float32 `scores`, and its gradient.

    A frame takes two launches, which spread its arcs over the whole GPU.
    """
    launch, batch, longest = kernels_on(scores.device).launch, len(lengths), lengths.frames
    by_time = scores.view(batch, longest, -1).permute(1, 2, 0)
    emissions = by_time.clamp(-SCORE_LIMIT, SCORE_LIMIT).contiguous().exp_()
    values = scores.new_empty(2, longest + 1, graph.states, batch)
    values[0, 0].copy_(graph.initial * (1 + LEAK))
    values[1, 0].fill_(1)
    totals, groups = scores.new_empty(longest, batch), math.ceil(batch / LANES)
    sizes = batch, longest, graph.states
    given = *graph.terms, emissions, lengths.true, *sizes, graph.pdfs, values
    for step in range(longest):
        launch("cross_arcs", (graph.states * groups, 2), ROW_THREADS, *given, step)
        launch("leak", (batch, 2), MOST_THREADS, graph.initial, *sizes, values, totals, step)
    launch("occupancies", (graph.pdfs * groups, longest), ROW_THREADS, *given)
    posteriors = emissions / emissions.sum(1, keepdim=True).where(lengths.real.T[:, None], 1)
    total = totals.where(lengths.real.T, 1).log().sum() + batch * math.log1p(LEAK)
    return total, posteriors.permute(2, 0, 1).flatten(0, 1)
