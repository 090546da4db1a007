"""Convolutions over a filterbank's bins and frames. Each spliced frame is an input channel."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from werflow.common.errors import WerflowError
from werflow.config.networks import FrequencyCnnOptions
from werflow.models.frontends import channel_width
from werflow.models.layers import BatchNorm, Linear, dropout
from werflow.models.network import Network
from werflow.models.packing import Packing, packing_of, real_frames


class FrequencyLayer(nn.Module):
    """One convolution, with batch norm and ReLU.

    Each filter is a row of a matrix, ordered by frame, bin and channel, so that Muon trains it.
    """

    def __init__(
        self, channels: int, filters: int, kernel: int, stride: int, span: int, pad: bool
    ) -> None:
        super().__init__()
        self.shape, self.stride = (filters, span, kernel, channels), (1, stride)
        self.padding = (span // 2, kernel // 2 if pad else 0)
        self.filters = Linear(span * kernel * channels, filters, bias=False)
        self.norm = BatchNorm(filters)

    @property
    def kernels(self) -> Tensor:
        """The filters as (filter, channel, frame, bin)."""
        return self.filters.weight.view(self.shape).permute(0, 3, 1, 2)

    def forward(self, x: Tensor, packing: Packing | None, real: Tensor | None) -> Tensor:
        """A row has all channels of the first bin, then those of the second, and so on."""
        filters, span, _, channels = self.shape
        packing = packing if span > 1 else None
        images = (packing.pad(x) if packing else x[None]).unflatten(2, (-1, channels))
        images = images.permute(0, 3, 1, 2)  # channels last in memory, which a CPU is fastest at
        images = functional.conv2d(images, self.kernels, None, self.stride, self.padding)
        rows = images.permute(0, 2, 3, 1).flatten(2)
        x = packing.unpad(rows) if packing else rows[0]
        real = None if real is None else real.expand(-1, images.shape[3]).reshape(-1, 1)
        return self.norm(x.reshape(-1, filters), real).relu_().view(len(x), -1)


class FrequencyCnn(Network):
    takes_padding = True

    def __init__(self, options: FrequencyCnnOptions, in_dim: int) -> None:
        super().__init__(options.each("dropout"))
        self.frames = channels = options.frames
        self.sees_time = options.is_sequential
        positions, self.layers = channel_width(in_dim, channels), nn.ModuleList()
        shapes = zip(*map(options.each, ("size", "kernel", "stride", "span")), strict=True)
        for number, (filters, kernel, stride, span) in enumerate(shapes, 1):
            layer = FrequencyLayer(channels, filters, kernel, stride, span, options.pad)
            if (padded := positions + 2 * layer.padding[1]) < kernel:
                raise WerflowError(
                    f"layer {number} gets {positions} positions, too few for kernel {kernel}. "
                    "Shorten it, or give the features more mel_bins."
                )
            self.layers.append(layer)
            channels, positions = filters, (padded - kernel) // stride + 1
        self.out_dim = channels * positions

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        x, real = x.unflatten(1, (self.frames, -1)).mT.flatten(1), real_frames(lengths)
        packing = packing_of(lengths, x.device) if self.sees_time else None
        for layer, rate in zip(self.layers, self.dropout, strict=True):
            x = dropout(layer(x, packing, real), rate, self.training)
        return x
