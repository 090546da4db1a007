"""Other orders for packed frames. Indices are worked out on the host, so nothing waits on a GPU."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Packing:
    """Where each of N packed frames lies: its utterance, and its time from either end."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.device = device
        self.lengths = np.asarray(lengths, dtype=np.int64)
        self.longest = int(self.lengths.max())
        self.utterance = np.repeat(np.arange(len(lengths)), self.lengths)
        starts = np.cumsum(self.lengths) - self.lengths
        self.time = np.arange(len(self.utterance)) - starts[self.utterance]
        self.time_left = self.lengths[self.utterance] - 1 - self.time

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def shift(self, x: Tensor, frames: int) -> Tensor:
        """Each frame replaced by the one `frames` later, or by zeros beyond its utterance."""
        outside = (self.time_left if frames > 0 else self.time) < abs(frames)
        return x.roll(-frames, 0) * self.tensor(~outside[:, None]).to(x.dtype)

    def reverse(self, x: Tensor) -> Tensor:
        """Each utterance back to front."""
        return x.index_select(0, self.tensor(np.arange(len(x)) - self.time + self.time_left))

    @cached_property
    def _padded_rows(self) -> Tensor:
        return self.tensor(self.utterance * self.longest + self.time)

    @cached_property
    def real(self) -> Tensor:
        """(batch, time): false on padding."""
        return self.tensor(np.arange(self.longest) < self.lengths[:, None])

    def pad(self, x: Tensor) -> Tensor:
        """(N, width) to (batch, time, width), padded with zeros."""
        padded = x.new_zeros(len(self.lengths) * self.longest, x.shape[1])
        return padded.index_copy_(0, self._padded_rows, x).unflatten(0, (-1, self.longest))

    def unpad(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self._padded_rows)


class Steps:
    """Packed frames as rows in time order: step t holds frame t of every sequence that has one.

    Sequences are sorted longest first, so those still running are the first rows of the step
    before. With two directions each utterance is two sequences, one of them reversed.
    """

    def __init__(self, packing: Packing, directions: int = 1) -> None:
        self.directions = directions
        rank = np.argsort(np.argsort(-packing.lengths, kind="stable"))
        sizes = directions * np.bincount(packing.time)
        starts = np.cumsum(sizes) - sizes
        time = np.stack([packing.time, packing.time_left][:directions], axis=1)
        sequence = directions * rank[packing.utterance, None] + np.arange(directions)
        row = (starts[time] + sequence).ravel()
        source = np.empty_like(row)
        source[row] = np.arange(len(row))
        before = np.where(time > 0, sizes[0] + starts[time - 1], 0) + sequence
        indices = [row, source, source // directions, sequence.ravel()[source]]
        on_device = packing.tensor(np.stack([*indices, before.ravel()[source]]))

        self.sizes: list[int] = sizes.tolist()
        """Rows in each step."""
        self.row = on_device[0]
        """The row of each frame and direction."""
        self.source = on_device[1]
        """The inverse of `row`."""
        self.frame = on_device[2]
        """The packed frame of each row."""
        self.sequence = on_device[3]
        """The sequence of each row."""
        self.before = on_device[4]
        """Each row's predecessor, in a buffer that has a step of starting states in front."""

    def split(self, rows: Tensor) -> Sequence[Tensor]:
        """A view of each step."""
        return rows.split_with_sizes(self.sizes)

    def split_gates(self, rows: Tensor, count: int) -> Sequence[Tensor]:
        """A view of each step as (count, rows, width / count), which a state broadcasts over."""
        return rows.unflatten(1, (count, -1)).transpose(0, 1).split_with_sizes(self.sizes, 1)

    def to_frames(self, rows: Tensor) -> Tensor:
        """(N, directions * width), in the packed order."""
        return rows.index_select(0, self.row).view(-1, self.directions * rows.shape[1])
