"""Packed, padded and time-major layouts of a batch. Converting never waits for a GPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Padded(list[int]):
    """The lengths of sequences that are padded to `frames` each, as a CUDA graph needs them.

    The host knows only that shape. `true` has the lengths without padding, on the device.
    Padding must reach no real frame's output, no statistic and no loss.
    """

    def __init__(self, true: Tensor, frames: int, full: bool = False) -> None:
        """`full` says that no sequence needed padding, which spares batch norm its masks."""
        super().__init__([frames] * len(true))
        self.true, self.frames, self.full = true, frames, full

    @cached_property
    def real(self) -> Tensor:
        """(batch, time): false on padding."""
        return torch.arange(self.frames, device=self.true.device) < self.true[:, None]


def real_frames(lengths: Sequence[int] | None) -> Tensor | None:
    """(N, 1): false on padding. None if there is no padding."""
    return lengths.real.view(-1, 1) if isinstance(lengths, Padded) and not lengths.full else None


def count_frames(lengths: Sequence[int]) -> Tensor | int:
    """The batch's frames, without padding."""
    return lengths.true.sum() if isinstance(lengths, Padded) else sum(lengths)


@dataclass(frozen=True)
class Steps:
    """A batch's frames as rows in time order: step t holds frame t of every sequence that has one.

    Sequences are sorted longest first, so those still running are the first rows of the step
    before. With two directions each utterance is two sequences, one of them reversed.
    """

    directions: int
    sizes: list[int]
    """Rows in each step."""
    starts: Tensor
    """Each step's first row, and then the number of rows."""
    row: Tensor
    """The row of each frame and direction."""
    source: Tensor
    """The inverse of `row`."""
    frame: Tensor
    """The frame of each row."""
    sequence: Tensor
    """The sequence of each row."""
    before: Tensor
    """Each row's predecessor, in a buffer that has a step of starting states in front."""
    padded: bool = False

    def split(self, rows: Tensor) -> Sequence[Tensor]:
        """A view of each step."""
        return rows.split_with_sizes(self.sizes)

    def split_gates(self, rows: Tensor, count: int) -> Sequence[Tensor]:
        """A view of each step as (count, rows, width / count), which a state broadcasts over."""
        return rows.unflatten(1, (count, -1)).transpose(0, 1).split_with_sizes(self.sizes, 1)

    def to_frames(self, rows: Tensor) -> Tensor:
        """(N, directions * width), in the frames' order."""
        return rows.index_select(0, self.row).view(-1, self.directions * rows.shape[1])

    def sum_directions(self, rows: Tensor) -> Tensor:
        """(N, width), in the frames' order."""
        first, *others = self.row.view(-1, self.directions).unbind(1)
        total = rows.index_select(0, first)
        for other in others:
            total += rows.index_select(0, other)
        return total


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
        self.real_frames = real_frames(lengths)
        self._inside: dict[int, Tensor] = {}

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def shift(self, x: Tensor, frames: int) -> Tensor:
        """Each frame replaced by the one `frames` later, or by zeros beyond its utterance."""
        if frames not in self._inside:
            self._inside[frames] = self._has_neighbour(frames)[:, None]
        return x.roll(-frames, 0) * self._inside[frames].to(x.dtype)

    def _has_neighbour(self, frames: int) -> Tensor:
        return self.tensor((self.time_left if frames > 0 else self.time) >= abs(frames))

    def reverse(self, x: Tensor) -> Tensor:
        """Each utterance back to front."""
        return x.index_select(0, self._reversed_rows)

    @cached_property
    def _reversed_rows(self) -> Tensor:
        return self.tensor(np.arange(len(self.time)) - self.time + self.time_left)

    def spread(self, x: Tensor) -> Tensor:
        """A row for each utterance to a row for each frame."""
        return x.index_select(0, self.tensor(self.utterance))

    @cached_property
    def _padded_rows(self) -> Tensor:
        return self.tensor(self.utterance * self.longest + self.time)

    @cached_property
    def real(self) -> Tensor:
        """(batch, time): false on padding."""
        return self.tensor(np.arange(self.longest) < self.lengths[:, None])

    def pad(self, x: Tensor) -> Tensor:
        """(N, width) to (batch, time, width), padded with zeros. It may be a view of `x`."""
        if self.lengths.min() == self.longest:
            return x.unflatten(0, (-1, self.longest))
        padded = x.new_zeros(len(self.lengths) * self.longest, x.shape[1])
        return padded.index_copy_(0, self._padded_rows, x).unflatten(0, (-1, self.longest))

    def unpad(self, padded: Tensor) -> Tensor:
        rows = padded.flatten(0, 1).contiguous()
        return rows if len(rows) == len(self.time) else rows.index_select(0, self._padded_rows)

    def steps(self, directions: int = 1) -> Steps:
        rank = np.argsort(np.argsort(-self.lengths, kind="stable"))
        sizes = directions * np.bincount(self.time)
        starts = np.append(0, np.cumsum(sizes))
        time = np.stack([self.time, self.time_left][:directions], axis=1)
        sequence = directions * rank[self.utterance, None] + np.arange(directions)
        row = (starts[time] + sequence).ravel()
        source = np.empty_like(row)
        source[row] = np.arange(len(row))
        before = np.where(time > 0, sizes[0] + starts[time - 1], 0) + sequence
        by_row = [source // directions, sequence.ravel()[source], before.ravel()[source]]
        indices = [starts, row, source, *by_row]
        on_device = self.tensor(np.concatenate(indices)).split([len(index) for index in indices])
        return Steps(directions, sizes.tolist(), *on_device)


class _PaddedPacking(Packing):
    """Padding follows its sequence in both directions, so a recurrence needs no mask.

    Every index is made on the device, since a CUDA graph would not repeat the host's part.
    """

    def __init__(self, lengths: Padded, device: torch.device) -> None:
        super().__init__(lengths, device)
        self.real = lengths.real
        self._time = torch.arange(self.longest, device=device).expand(len(lengths), -1)
        self._time_left = lengths.true[:, None] - 1 - self._time

    def _has_neighbour(self, frames: int) -> Tensor:
        return ((self._time_left if frames > 0 else self._time) >= abs(frames)).flatten()

    @cached_property
    def _reversed_rows(self) -> Tensor:
        moved = (self._time_left - self._time) * self.real
        return torch.arange(moved.numel(), device=self.device) + moved.flatten()

    def spread(self, x: Tensor) -> Tensor:
        return x[:, None].expand(-1, self.longest, -1).flatten(0, 1)

    def pad(self, x: Tensor) -> Tensor:
        padded = x.unflatten(0, self.real.shape)
        return padded if self.real_frames is None else padded * self.real[:, :, None]

    def unpad(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1)

    def steps(self, directions: int = 1) -> Steps:
        size = directions * len(self.lengths)
        rows = torch.arange(size * self.longest + 1, device=self.device)
        starts, rows = rows[::size].contiguous(), rows[:-1]
        times = [self._time, self._time_left.where(self.real, self._time)][:directions]
        row = (torch.stack(times, 2) * size + rows[:size].view(-1, 1, directions)).flatten()
        source = torch.empty_like(row).scatter_(0, row, rows)
        by_row = source // directions, rows % size, rows
        return Steps(directions, [size] * self.longest, starts, row, source, *by_row, padded=True)


def packing_of(lengths: Sequence[int], device: torch.device) -> Packing:
    if isinstance(lengths, Padded):
        return _PaddedPacking(lengths, device)
    return Packing(lengths, device)
