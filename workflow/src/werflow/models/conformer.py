"""Conformer (Gulati et al., 2020) at full frame rate, with rotary positions (Su et al., 2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from werflow.config.networks import ConformerOptions
from werflow.models.attention import attention_kernels
from werflow.models.layers import BatchNorm, Conv1d, Layers, Linear, dropout
from werflow.models.network import Network
from werflow.models.packing import Packing, packing_of

ROTARY_BASE = 10_000


def _rotate(x: Tensor) -> Tensor:
    """Turn pairs in (..., time, width) by angles that grow with time, so products see distance."""
    frames, pairs = x.shape[-2], x.shape[-1] // 2
    speeds = ROTARY_BASE ** (torch.arange(pairs, device=x.device) / -pairs)
    angles = torch.arange(frames, device=x.device)[:, None] * speeds
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    a, b = x.chunk(2, dim=-1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], dim=-1)


class Attention(nn.Module):
    """Multi-head self-attention with rotary positions."""

    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.entry = nn.Sequential(nn.LayerNorm(size), Linear(size, 3 * size))
        self.exit = Linear(size, size)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        padded = packing.pad(self.entry(x)).unflatten(2, (3, self.heads, -1))
        query, key, value = padded.permute(2, 0, 3, 1, 4)
        with attention_kernels(x, self.training):
            mixed = functional.scaled_dot_product_attention(
                _rotate(query), _rotate(key), value, attn_mask=packing.real[:, None, None]
            )
        return self.exit(packing.unpad(mixed.transpose(1, 2).flatten(2)))


class Convolution(nn.Module):
    """The Conformer's convolution module: GLU, depthwise convolution, batch norm and SiLU."""

    def __init__(self, size: int, kernel: int) -> None:
        super().__init__()
        self.entry = nn.Sequential(nn.LayerNorm(size), Linear(size, 2 * size), nn.GLU())
        self.depthwise = Conv1d(size, size, kernel, padding=kernel // 2, groups=size, bias=False)
        self.exit = Layers(BatchNorm(size), nn.SiLU(), Linear(size, size))

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        mixed = self.depthwise(packing.pad(self.entry(x)).transpose(1, 2)).transpose(1, 2)
        mixed = packing.unpad(mixed[:, : packing.longest])  # an even kernel adds a frame
        return self.exit(mixed, packing.real_frames)


def _feed_forward(size: int, inner: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(size), Linear(size, inner), nn.SiLU(), Linear(inner, size))


class Block(nn.Module):
    """A Conformer block: attention and convolution between two half-weighted feed-forwards."""

    def __init__(self, options: ConformerOptions, kernel: int) -> None:
        super().__init__()
        size = options.size
        self.first = _feed_forward(size, options.expansion * size)
        self.attention = Attention(size, options.heads)
        self.convolution = Convolution(size, kernel)
        self.second = _feed_forward(size, options.expansion * size)
        self.norm = nn.LayerNorm(size)

    def forward(self, x: Tensor, packing: Packing, rate: float) -> Tensor:
        x = x.add(dropout(self.first(x), rate, self.training), alpha=0.5)
        x = x + dropout(self.attention(x, packing), rate, self.training)
        x = x + dropout(self.convolution(x, packing), rate, self.training)
        return self.norm(x.add(dropout(self.second(x), rate, self.training), alpha=0.5))


class Conformer(Network):
    takes_padding = True

    def __init__(self, options: ConformerOptions, in_dim: int) -> None:
        super().__init__(options.each("dropout"))
        self.entry = Linear(in_dim, options.size)
        self.blocks = nn.ModuleList(Block(options, kernel) for kernel in options.each("kernel"))
        self.out_dim = options.size

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        packing = packing_of(lengths, x.device)
        x = self.entry(x)
        for block, rate in zip(self.blocks, self.dropout, strict=True):
            x = block(x, packing, rate)
        return x
