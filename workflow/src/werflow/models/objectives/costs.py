"""The graph's costs on a batch whose labels are sequences."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import kaldialign
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from werflow.hmm.targets import BLANK, Target
from werflow.models.objectives import kernels
from werflow.models.objectives.denominator import Denominators
from werflow.models.objectives.numerator import BatchNumerators
from werflow.models.packing import Packing, Padded

Targets = Sequence[Target] | kernels.Pieces
"""A batch's targets: one for each utterance, or on a GPU their runs of numerator frames."""


def _with_gradient(value: Tensor, x: Tensor, gradient: Tensor) -> Tensor:
    """`value`, as a function of `x` whose gradient is known already."""
    return ((x - x.detach()) * gradient).sum() + value


class SequenceCosts(ABC):
    """The costs of a sequence objective on one batch. Its losses are means over `frames`.

    That is the feature frames over the subsampling, and not the rounded-up output frames, so that
    a batch's loss does not depend on how processes share it.
    """

    def __init__(
        self, scores: Tensor, targets: Sequence[Target], lengths: Sequence[int], frames: float
    ) -> None:
        self._scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
        self._targets, self._lengths, self._frames = targets, list(lengths), frames

    @abstractmethod
    def loss(self) -> Tensor: ...

    @abstractmethod
    def beside(self, operation: str, scores: Tensor, smoothing: float) -> Tensor:
        """A frame cost of the graph, `cost_err` or `cost_nll`, as this objective means it."""


class LfmmiCosts(SequenceCosts):
    """The LF-MMI objective on one batch, with the numerator computed on the host."""

    def __init__(
        self,
        denominators: Denominators,
        scores: Tensor,
        targets: Sequence[Target],
        lengths: Sequence[int],
        frames: float,
    ) -> None:
        super().__init__(scores, targets, lengths, frames)
        self._denominator = denominators.like(self._scores)
        numerators = BatchNumerators(targets, scores.shape[1])
        self._cells = torch.from_numpy(numerators.cells).to(scores.device)
        read = self._read(self._scores.detach()).cpu().double().numpy()
        self._numerator, posteriors = numerators(read)
        self._posteriors = torch.from_numpy(posteriors).to(self._scores)

    def _read(self, scores: Tensor) -> Tensor:
        return scores.flatten().index_select(0, self._cells)

    def loss(self) -> Tensor:
        """The denominator's log-probability less the numerator's."""
        scores, packing = self._scores, Packing(self._lengths, self._scores.device)
        lengths = packing.tensor(packing.lengths)
        total, occupancies = self._denominator(packing.pad(scores.detach()), lengths)
        gradient = packing.unpad(occupancies)
        gradient.view(-1).index_add_(0, self._cells, self._posteriors, alpha=-1)
        return _with_gradient(total - self._numerator, scores, gradient) / self._frames

    def beside(self, operation: str, scores: Tensor, smoothing: float) -> Tensor:
        """`cost_nll` is the cross-entropy against the numerator's posteriors, held fixed.

        `cost_err` is the share of frames whose best pdf is on none of its paths.
        """
        if operation == "cost_nll":
            cost = -(self._read(scores) * self._posteriors).sum() / self._frames
            return cost + smoothing * (-scores.mean() - cost) if smoothing else cost
        rows = torch.arange(len(scores), device=scores.device)
        best = rows * scores.shape[1] + scores.argmax(1)
        return torch.isin(best, self._cells, assume_unique=True, invert=True).float().mean()


class PaddedLfmmiCosts(SequenceCosts):
    """`LfmmiCosts` on a GPU, for a padded batch. Even the number of its frames is on the device."""

    def __init__(
        self,
        denominators: Denominators,
        scores: Tensor,
        pieces: kernels.Pieces,
        lengths: Padded,
        frames: Tensor,
    ) -> None:
        self._scores, self._real_frames = scores.float(), frames
        self._shares = lengths.real.flatten() / lengths.true.sum()
        given = self._scores.detach().contiguous()
        self._numerator, self._posteriors = kernels.numerator(pieces, given, lengths)
        self._denominator = kernels.denominator(denominators.like(given), given, lengths)

    def loss(self) -> Tensor:
        total, occupancies = self._denominator
        gradient = occupancies - self._posteriors
        return _with_gradient(total - self._numerator, self._scores, gradient) / self._real_frames

    def beside(self, operation: str, scores: Tensor, smoothing: float) -> Tensor:
        if operation == "cost_err":
            best = self._posteriors.gather(1, scores.argmax(1, keepdim=True))[:, 0]
            return ((best == 0) * self._shares).sum()
        cost = -(scores * self._posteriors).sum() / self._real_frames
        return cost.lerp(-(scores.mean(1) * self._shares).sum(), smoothing) if smoothing else cost


def lfmmi(denominators: Denominators, scores: Tensor, targets: Any, *sizes: Any) -> SequenceCosts:
    kind = PaddedLfmmiCosts if isinstance(targets, kernels.Pieces) else LfmmiCosts
    return kind(denominators, scores, targets, *sizes)


def _label_error_rate(labels: list[int], path: list[int]) -> float:
    decoded = [label for label, _ in groupby(path) if label != BLANK]
    if not labels:
        return float(bool(decoded))
    return kaldialign.edit_distance(labels, decoded)["total"] / len(labels)


class CtcCosts(SequenceCosts):
    """The CTC objective on one batch."""

    def loss(self) -> Tensor:
        # Torch's gradient is right only straight after a log-softmax, and repeats only on a CPU.
        scores = self._scores.cpu()
        padded = Packing(self._lengths, scores.device).pad(scores).transpose(0, 1).log_softmax(2)
        labels = torch.from_numpy(np.concatenate(self._targets).astype(np.int64))
        frames = torch.tensor(self._lengths)
        label_counts = torch.tensor([len(target) for target in self._targets])
        loss = functional.ctc_loss(padded, labels, frames, label_counts, BLANK, "sum")
        return loss.to(self._scores.device) / self._frames

    def beside(self, operation: str, scores: Tensor, smoothing: float) -> Tensor:
        """`cost_err` is the best path's label error rate, with utterances weighted by length."""
        paths = scores.argmax(1).cpu().split(self._lengths)
        total = sum(
            len(path) * _label_error_rate(labels.tolist(), path.tolist())
            for labels, path in zip(self._targets, paths, strict=True)
        )
        return torch.tensor(total / len(scores), device=scores.device)
