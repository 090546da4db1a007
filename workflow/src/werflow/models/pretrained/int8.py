"""Linear layers and strided convolutions as products of 8-bit integers, on a CPU.

Weights have a scale for each output, and inputs one for each frame, so nothing is calibrated.
"""

import torch
from torch import Tensor, nn

LARGEST = 127
TINY = 1e-12
QUIET = 0.17  # the furthest below zero that a GELU goes
BLOCK_ROWS = 512  # so that a block is scaled, rounded and multiplied within the cache


def _quantised(rows: Tensor) -> tuple[Tensor, Tensor]:
    scales = rows.abs().amax(1, keepdim=True).clamp_(min=TINY) / LARGEST
    return (rows * scales.reciprocal()).round_().to(torch.int8), scales


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        steps, scales = _quantised(weight.detach())
        self.steps, self.scales = steps.T, scales.T
        self.offsets = torch.zeros(len(weight)) if bias is None else bias.detach()

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        out = rows.new_empty(len(rows), len(self.offsets))
        for block, target in zip(rows.split(BLOCK_ROWS), out.split(BLOCK_ROWS), strict=True):
            steps, scales = _quantised(block)
            products = torch._int_mm(steps, self.steps).float().mul_(scales)
            torch.addcmul(self.offsets, products, self.scales, out=target)
        return out.unflatten(0, x.shape[:-1])


def window_rows(frames: Tensor, size: int, stride: int) -> Tensor:
    """A convolution's windows over (batch, time, channels), as the rows of a product.

    With time outermost in memory each window is a run of it, so nothing is copied.
    """
    channels = frames.shape[2]
    return frames.flatten(1).unfold(1, size * channels, stride * channels)


class Int8Convolution(nn.Module):
    """A strided convolution without padding, as an `Int8Linear` of its windows."""

    def __init__(self, layer: nn.Conv1d) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight.detach().transpose(1, 2).contiguous(), layer.bias
        self.reach = self.weight.abs().amax((0, 1)).clamp_(min=TINY)
        self.size, self.stride = layer.kernel_size[0], layer.stride[0]

    def forward(self, x: Tensor) -> Tensor:
        # A few loud channels would leave the others no steps, so the weights take on half of
        # each channel's range, as in SmoothQuant (Xiao et al., 2023).
        balance = (x.amax((0, 2)).clamp_(min=QUIET) / self.reach).sqrt_()
        frames = x.new_empty(len(x), x.shape[2], x.shape[1])
        windows = window_rows(torch.div(x.mT, balance, out=frames), self.size, self.stride)
        return Int8Linear((self.weight * balance).flatten(1), self.bias)(windows).mT


def _is_strided(layer: nn.Conv1d) -> bool:
    """Whether it is one of a feature extractor's later convolutions."""
    return layer.in_channels > 1 and layer.stride != (1,) and layer.padding == (0,)


def quantise(model: nn.Module) -> None:
    """Make a model's products int8, in place, but for the first convolution and padded ones."""
    for parent in list(model.modules()):
        if type(parent).__name__ == "WavLMAttention":  # it reads its layers' weights itself
            continue
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, Int8Linear(child.weight, child.bias))
            elif isinstance(child, nn.Conv1d) and _is_strided(child):
                setattr(parent, name, Int8Convolution(child))
