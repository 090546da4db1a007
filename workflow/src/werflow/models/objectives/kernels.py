"""LF-MMI on a GPU, for a padded batch: four launches and no wait, so a CUDA graph can hold it."""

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
from werflow.models.objectives.denominator import LEAK, SCORE_LIMIT, Denominator
from werflow.models.packing import Padded

THREADS = 1024  # of a block that steps through the denominator graph
FEW_THREADS = 64  # of the other kernels' blocks


def source(threads: int) -> str:
    text = Path(__file__).with_name("lfmmi.cu").read_text()
    return f"#define THREADS {threads}\n#define LEAK {LEAK}f\n{text}"


@functools.cache
def kernels_on(device: torch.device) -> Kernels:
    return Kernels(source(THREADS), device)


class PlacedNumerators:
    """All of a chunk's numerators on the device, with room for each arc's alpha and beta."""

    def __init__(
        self, graphs: Sequence[Arcs], lengths: Sequence[int], subsampling: int, device: torch.device
    ) -> None:
        """`lengths` are the utterances' feature frames."""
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
    """The summed log-probability of float32 `scores`, and its gradient."""
    launch, placed, batch = kernels_on(scores.device).launch, pieces.of, len(lengths)
    posteriors, totals = torch.zeros_like(scores), placed.sums.new_empty(batch)
    graphs = placed.arcs, placed.starts, pieces.firsts
    alphas, betas = placed.sums
    given = *graphs, scores, lengths.true, lengths.frames, scores.shape[1], alphas, betas
    launch("numerator", (batch, 2), FEW_THREADS, *given)
    launch("numerator_posteriors", (batch, lengths.frames), FEW_THREADS, *given, posteriors, totals)
    return totals.sum().float(), posteriors


def denominator(graph: Denominator, scores: Tensor, lengths: Padded) -> tuple[Tensor, Tensor]:
    """Likewise."""
    launch, batch = kernels_on(scores.device).launch, len(lengths)
    emissions, times = (
        scores.clamp(-SCORE_LIMIT, SCORE_LIMIT).exp_(),
        (lengths.true, lengths.frames),
    )
    scratch = scores.new_empty(batch, graph.states + graph.pairs)
    arrivals, totals = scores.new_empty(len(scores), graph.pairs), scores.new_ones(len(scores))
    posteriors, each_frame = torch.zeros_like(scores), (batch, lengths.frames)
    fields = graph.fields
    launch("denominator", (batch, 1), THREADS, fields, emissions, *times, scratch, arrivals, totals)
    launch("denominator_posteriors", each_frame, FEW_THREADS, fields, arrivals, *times, posteriors)
    return totals.log().sum() + batch * math.log1p(LEAK), posteriors
