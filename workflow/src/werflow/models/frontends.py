"""Networks without weights, for raw samples, several microphones and a lower frame rate."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from werflow.common.errors import WerflowError
from werflow.config.networks import ChannelAverageOptions, LogMelOptions, SubsampleOptions
from werflow.models.network import Network
from werflow.models.packing import Packing, Padded

ENERGY_FLOOR = 1e-20


def mel_spaced(low_hz: float, high_hz: float, count: int) -> Tensor:
    """Frequencies in Hz, evenly spaced on the mel scale."""
    return 700 * torch.linspace(math.log1p(low_hz / 700), math.log1p(high_hz / 700), count).expm1()


def channel_width(in_dim: int, channels: int) -> int:
    if in_dim % channels:
        raise WerflowError(
            f"{in_dim} values per frame do not split into {channels} channels of equal width."
        )
    return in_dim // channels


class LogMel(Network):
    """Base-10 log energies of as many Hann windows as fit, centred, in each frame's samples."""

    window: Tensor
    bank: Tensor

    def __init__(self, options: LogMelOptions, in_dim: int) -> None:
        super().__init__()
        if in_dim < options.window:
            raise WerflowError(
                f"a frame has {in_dim} samples, fewer than the window of {options.window}. "
                "Widen the stream's context."
            )
        further, spare = divmod(in_dim - options.window, options.shift)
        self.offset, self.shift = spare // 2, options.shift
        self.out_dim = (1 + further) * options.filters
        edges = mel_spaced(0, options.sample_rate / 2, options.filters + 2)
        bins = torch.fft.rfftfreq(options.window, 1 / options.sample_rate)[:, None]
        rising = (bins - edges[:-2]) / edges.diff()[:-1]
        falling = (edges[2:] - bins) / edges.diff()[1:]
        self.register_buffer("bank", rising.minimum(falling).clamp(min=0), persistent=False)
        self.register_buffer("window", torch.hann_window(options.window), persistent=False)

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        windows = x[:, self.offset :].unfold(1, len(self.window), self.shift) * self.window
        power = torch.view_as_real(torch.fft.rfft(windows)).square().sum(-1)
        return (power @ self.bank).clamp(min=ENERGY_FLOOR).log10().flatten(1)


class ChannelAverage(Network):
    """A weighted mean of the microphones whose features lie side by side in each frame."""

    weights: Tensor

    def __init__(self, options: ChannelAverageOptions, in_dim: int) -> None:
        super().__init__()
        self.out_dim = channel_width(in_dim, len(options.weights))
        weights = torch.tensor(options.weights) / sum(options.weights)
        self.register_buffer("weights", weights[:, None], persistent=False)

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        return (x.unflatten(1, (-1, self.out_dim)) * self.weights).sum(1)


class Subsample(Network):
    """Keeps one frame in every `factor`: the middle one, or with `jitter` in training any one."""

    takes_padding = True

    def __init__(self, options: SubsampleOptions, in_dim: int) -> None:
        super().__init__()
        self.out_dim, self.subsampling, self.jitter = in_dim, options.factor, options.jitter

    def _of_padded(self, x: Tensor, lengths: Padded) -> Tensor:
        offsets = torch.full_like(lengths.true, self.subsampling // 2)
        if self.training and self.jitter:
            offsets.random_(self.subsampling)
        times = offsets[:, None] + torch.arange(
            0, lengths.frames, self.subsampling, device=x.device
        )
        starts = torch.arange(0, len(x), lengths.frames, device=x.device)[:, None]
        return x.index_select(0, (starts + times.minimum(lengths.true[:, None] - 1)).flatten())

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        if isinstance(lengths, Padded):
            return self._of_padded(x, lengths)
        kept, factor = Packing(self.output_lengths(lengths), x.device), self.subsampling
        offsets = np.full(len(lengths), factor // 2)
        if self.training and self.jitter:
            offsets = torch.randint(factor, (len(lengths),)).numpy()
        ends = np.cumsum(lengths)
        rows = (ends - lengths + offsets)[kept.utterance] + kept.time * factor
        return x.index_select(0, kept.tensor(np.minimum(rows, ends[kept.utterance] - 1)))
