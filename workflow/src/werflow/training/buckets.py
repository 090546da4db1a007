"""A chunk's batches on the device, padded to a few shapes where CUDA graphs need that."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from werflow.models.objectives.costs import Targets
from werflow.models.packing import Padded
from werflow.training.acoustic import Frames
from werflow.training.batching import Batch, Integers

SHORTEST = 0.8  # the share of its bucket's length that a batch's longest sequence has at least
FEWEST = 4  # batches that repay a graph: the first warms up, and capture costs about two more


@dataclass(frozen=True)
class Placed:
    """A batch whose rows are on the device."""

    rows: Tensor
    lengths: list[int] | None
    source: Batch | None = None
    """The batch on the host, where a sequence objective's targets are."""

    def targets(self, frames: Frames) -> Targets | None:
        if isinstance(self.lengths, Padded):
            return frames.padded_targets(self.rows, self.lengths)
        return frames.targets(self.source)

    @property
    def shape(self) -> tuple[int, ...] | None:
        """What batches that one graph serves have in common. None for packed sequences."""
        if isinstance(self.lengths, Padded):
            return len(self.lengths), self.lengths.frames, self.lengths.full
        return None if self.lengths else (len(self.rows),)


def bucket_lengths(batches: Sequence[Sequence[int]]) -> list[int]:
    """The length to pad each batch's sequences to: its longest, if few batches are like it.

    >>> bucket_lengths([[9, 9], [20, 3], [10, 2], [8, 8], [9, 1], [9]])
    [10, 20, 10, 10, 10, 9]
    """
    left = sorted(range(len(batches)), key=lambda n: (len(batches[n]), max(batches[n])))
    padded = [max(lengths) for lengths in batches]
    shapes = [(len(lengths), max(lengths)) for lengths in batches]
    while left:
        size, frames = shapes[left[-1]]
        bucket = []
        while left and shapes[left[-1]] >= (size, SHORTEST * frames):
            bucket.append(left.pop())
        if len(bucket) < FEWEST:
            left += reversed(bucket[1:])
            continue
        for number in bucket:
            padded[number] = frames
    return padded


def _paddings(batches: Sequence[Sequence[int]]) -> list[tuple[int, bool]]:
    """Each batch's padded length, and whether it is one of many like it that need no padding.

    Long utterances are cut into pieces of one length, so most batches are of that kind.

    >>> _paddings([[9, 9]] * 4 + [[10, 9], [8, 8]])
    [(9, True), (9, True), (9, True), (9, True), (10, False), (8, False)]
    """
    counts = Counter(tuple(lengths) for lengths in batches if len(set(lengths)) == 1)
    full = [counts[tuple(lengths)] >= FEWEST for lengths in batches]
    pairs = list(zip(batches, full, strict=True))
    others = iter(bucket_lengths([lengths for lengths, is_full in pairs if not is_full]))
    return [(lengths[0] if is_full else next(others), is_full) for lengths, is_full in pairs]


def _padded_rows(batch: Batch, frames: int) -> Integers:
    """A batch's rows, padded by repeating each sequence, which keeps a recurrence bounded."""
    lengths = np.array(batch.lengths)[:, None]
    return batch.rows[np.cumsum(lengths, 0) - lengths + np.arange(frames) % lengths].ravel()


def place(batches: Sequence[Batch], device: torch.device, pad: bool) -> list[Placed]:
    """Move batches to the device in one transfer, with `pad` padded to a few shapes."""
    sequences = [batch.lengths for batch in batches if batch.lengths]
    paddings = _paddings(sequences) if pad and sequences else [(0, False)] * len(batches)
    parts: list[Integers] = []
    for batch, (frames, _) in zip(batches, paddings, strict=True):
        parts += [_padded_rows(batch, frames), np.array(batch.lengths)] if frames else [batch.rows]
    moved = torch.from_numpy(np.concatenate(parts)).to(device)
    pieces = iter(moved.split([len(part) for part in parts]))
    return [
        Placed(next(pieces), Padded(next(pieces), frames, full) if frames else batch.lengths, batch)
        for batch, (frames, full) in zip(batches, paddings, strict=True)
    ]
