"""A short-time DFT as the filters of a convolution, which ONNX runs anywhere."""

import torch
from torch import Tensor


def dft_filters(window: Tensor, size: int) -> Tensor:
    """The windowed cosines and then sines of a DFT of `size` points, a row each, in float64."""
    turns = torch.arange(size // 2 + 1.0).double()[:, None] * torch.arange(len(window)) / size
    return torch.cat([(2 * torch.pi * turns).cos(), (2 * torch.pi * turns).sin()]) * window
