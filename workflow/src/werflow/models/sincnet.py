"""SincNet (Ravanelli and Bengio, 2018): a CNN whose first filters are learnt pass bands."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from werflow.config.networks import SincnetOptions
from werflow.models.cnn import Cnn
from werflow.models.frontends import mel_spaced

LOWEST_START_HZ = 30


class SincConv(nn.Module):
    """Band-pass filters with learnt edges.

    Frequencies are in cycles per sample, a scale that suits the other weights' learning rate.
    """

    def __init__(self, options: SincnetOptions, filters: int, kernel: int, stride: int) -> None:
        super().__init__()
        rate = options.sample_rate
        self.kernel, self.stride = kernel, stride
        self.min_low, self.min_band = options.min_low_hz / rate, options.min_band_hz / rate
        highest = rate / 2 - options.min_low_hz - options.min_band_hz
        edges = mel_spaced(LOWEST_START_HZ, highest, filters + 1) / rate
        self.low = nn.Parameter(edges[:-1, None].clone())
        self.band = nn.Parameter(edges.diff()[:, None])

    def filters(self) -> Tensor:
        """(filters, kernel): the difference of two low-pass filters, with a peak of 1, windowed."""
        low = self.min_low + self.low.abs()
        high = low + self.min_band + self.band.abs()
        window = torch.hamming_window(self.kernel, False, dtype=low.dtype, device=low.device)
        time = torch.arange(self.kernel, dtype=low.dtype, device=low.device) - (self.kernel - 1) / 2
        band_pass = high * torch.sinc(2 * high * time) - low * torch.sinc(2 * low * time)
        return band_pass / (high - low) * window

    def forward(self, x: Tensor) -> Tensor:
        # As a matrix product: on a CPU, conv1d's backward pass is slow for one input channel.
        windows = x[:, 0].unfold(1, self.kernel, self.stride).contiguous()
        return functional.linear(windows, self.filters()).transpose(1, 2)


class Sincnet(Cnn):
    options: SincnetOptions

    def convolution(
        self, index: int, channels: int, filters: int, kernel: int, stride: int
    ) -> nn.Module:
        if index == 0:
            return SincConv(self.options, filters, kernel, stride)
        return super().convolution(index, channels, filters, kernel, stride)
