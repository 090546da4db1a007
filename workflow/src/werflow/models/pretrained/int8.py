"""Linear layers and strided convolutions as products of 8-bit integers, on a CPU.

Weights have a scale for each output, and inputs a range for each frame, so nothing is calibrated.
The products are oneDNN's. They are exact, so CPUs with and without VNNI agree.
"""

import math
from functools import cache

import torch
from torch import Tensor, nn

WEIGHT_STEPS = 63  # each way. Without VNNI, two products must sum to within 16 bits.
INPUT_STEPS = 255
ROTATED_CHANNELS = 32
LEFT_ALONE = (
    "WavLMAttention",  # it reads its layers' weights itself
    "Wav2Vec2BertFeatureProjection",  # it is small, and rounding a filterbank costs much
)
TINY = 1e-12
QUIET = 0.17  # the furthest below zero that a GELU goes
BLOCK_ROWS = 512  # so that a block is scaled, rounded and multiplied within the cache


@cache
def _hadamard(size: int) -> Tensor:
    pair = torch.tensor([[1.0, 1], [1, -1]]) / math.sqrt(2)
    return torch.ones(1, 1) if size == 1 else torch.kron(pair, _hadamard(size // 2))


def _rotated(rows: Tensor) -> Tensor:
    """The rows with each group of channels mixed, so that no loud one takes all the steps.

    Rotating both sides leaves a product as it was (QuaRot: Ashkboos et al., 2024).
    """
    size = math.gcd(rows.shape[1], ROTATED_CHANNELS)
    return (rows.reshape(-1, size) @ _hadamard(size)).view(rows.shape)


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        weight = _rotated(weight.detach())
        self.scales = weight.abs().amax(1).clamp_(min=TINY) / WEIGHT_STEPS
        steps = (weight / self.scales[:, None]).round_()
        self.packed = torch.ops.onednn.qlinear_prepack(steps.to(torch.int8), None)
        self.sums = steps.sum(1) * self.scales
        self.offsets = torch.zeros(len(weight)) if bias is None else bias.detach()
        self.zeros = torch.zeros(len(weight), dtype=torch.long)

    def _products(self, steps: Tensor) -> Tensor:
        inputs, weights = (steps, 1, 0), (self.packed, self.scales, self.zeros, None)
        outputs = (1, 0, torch.float32)  # each of the three has a scale and a zero point
        return torch.ops.onednn.qlinear_pointwise(*inputs, *weights, *outputs, "none", [], "")

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        out = rows.new_empty(len(rows), len(self.offsets))
        for block, target in zip(rows.split(BLOCK_ROWS), out.split(BLOCK_ROWS), strict=True):
            mixed = _rotated(block)
            least = mixed.amin(1, keepdim=True)
            step = (mixed.amax(1, keepdim=True) - least).clamp_(min=TINY) / INPUT_STEPS
            steps = mixed.sub_(least).div_(step).round_().to(torch.uint8)
            torch.addcmul(self.offsets, self._products(steps), step, out=target)
            target.addcmul_(least, self.sums)
        return out.unflatten(0, x.shape[:-1])


class Int8Pointwise(Int8Linear):
    """A convolution of one frame, over (batch, channels, time)."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.mT.contiguous()).mT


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
    if not torch.backends.mkldnn.is_available():  # as on macOS, where the model stays in fp32
        return
    for parent in list(model.modules()):
        if type(parent).__name__ in LEFT_ALONE:
            continue
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, Int8Linear(child.weight, child.bias))
            elif isinstance(child, nn.Conv1d) and child.kernel_size == (1,):
                setattr(parent, name, Int8Pointwise(child.weight[:, :, 0], child.bias))
            elif isinstance(child, nn.Conv1d) and _is_strided(child):
                setattr(parent, name, Int8Convolution(child))
