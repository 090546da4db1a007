"""Convolutions along frequency, in which each spliced frame of a filterbank is a channel."""

from collections.abc import Sequence

from torch import Tensor, nn

from werflow.common.errors import WerflowError
from werflow.config.networks import FrequencyCnnOptions
from werflow.models.frontends import channel_width
from werflow.models.layers import BatchNorm, Linear, dropout
from werflow.models.network import Network
from werflow.models.packing import real_frames


class FrequencyLayer(nn.Module):
    """One convolution along frequency, with batch norm and ReLU.

    It is a matrix product over windows: with so few channels, a CPU is far slower at conv1d.
    """

    def __init__(self, channels: int, filters: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.window, self.step = kernel * channels, stride * channels
        self.filters, self.norm = Linear(self.window, filters, bias=False), BatchNorm(filters)

    def forward(self, x: Tensor, real: Tensor | None) -> Tensor:
        """A row has all channels of the first position, then those of the second, and so on."""
        windows = x.unfold(1, self.window, self.step)
        real = None if real is None else real.expand(-1, windows.shape[1]).reshape(-1, 1)
        return self.norm(self.filters(windows.flatten(0, 1)), real).relu_().view(len(x), -1)


class FrequencyCnn(Network):
    takes_padding = True

    def __init__(self, options: FrequencyCnnOptions, in_dim: int) -> None:
        super().__init__(options.each("dropout"))
        self.frames = channels = options.frames
        positions, self.layers = channel_width(in_dim, channels), nn.ModuleList()
        shapes = zip(*map(options.each, ("size", "kernel", "stride")), strict=True)
        for number, (filters, kernel, stride) in enumerate(shapes, 1):
            if positions < kernel:
                raise WerflowError(
                    f"layer {number} gets {positions} positions, too few for kernel {kernel}. "
                    "Shorten it, or give the features more mel_bins."
                )
            self.layers.append(FrequencyLayer(channels, filters, kernel, stride))
            channels, positions = filters, (positions - kernel) // stride + 1
        self.out_dim = channels * positions

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        x, real = x.unflatten(1, (self.frames, -1)).mT.flatten(1), real_frames(lengths)
        for layer, rate in zip(self.layers, self.dropout, strict=True):
            x = dropout(layer(x, real), rate, self.training)
        return x
