"""A pretrained encoder's top layers, trained on from the stored output of the layer below them."""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from werflow.common.errors import WerflowError
from werflow.config.networks import EncoderTopOptions
from werflow.models.attention import attention_kernels
from werflow.models.layers import Linear
from werflow.models.network import Network
from werflow.models.packing import Padded, packing_of
from werflow.models.pretrained.loading import configuration, layer_states
from werflow.models.pretrained.w2v_bert import quicken_attention
from werflow_runtime.encoder_windows import WINDOW_FRAMES


class LowRankAdapter(nn.Module):
    """LoRA (Hu et al., 2021): a low-rank product that is added to a linear layer's output."""

    def __init__(self, layer: nn.Linear, rank: int) -> None:
        super().__init__()
        self.down = Linear(layer.in_features, rank, bias=False)
        self.up = Linear(rank, layer.out_features, bias=False, start=nn.init.zeros_)
        layer.register_forward_hook(self._added)

    def _added(self, layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        return output + self.up(self.down(inputs[0]))


def _windows(lengths: Sequence[int]) -> Sequence[int]:
    """The lengths of the equal parts, each short enough for the encoder, that attention spans.

    A padded batch is not cut, as only the device knows its lengths.

    >>> _windows([10, 3001])
    [10, 1001, 1000, 1000]
    """
    if isinstance(lengths, Padded):
        return lengths
    windows = (np.array_split(np.arange(n), math.ceil(n / WINDOW_FRAMES)) for n in lengths)
    return [len(window) for window in chain.from_iterable(windows)]


class EncoderTopLayers(Network):
    """An encoder's top layers, which recompute the last of several layers' stored outputs.

    Until it is trained, then, it changes nothing, and a frozen model's weights suit it.
    """

    takes_padding = True
    mean: Tensor
    std: Tensor

    def __init__(self, options: EncoderTopOptions, in_dim: int) -> None:
        super().__init__()
        if not options.architecture:
            raise WerflowError("`encoder_top` needs an `encoder`, whose layers it takes.")
        with torch.device("meta"):
            config = configuration(options.architecture)
            whole = transformers.AutoModel.from_config(config, dtype=torch.float32)
        self.layers = whole.encoder.layers.to_empty(device="cpu")
        quicken_attention(self.layers)
        for weight in self.layers.parameters():
            torch.nn.init.zeros_(weight)  # the encoder's own, or a checkpoint's, follow
        self.layers.requires_grad_(not options.rank)
        products = (layer for layer in self.layers.modules() if isinstance(layer, nn.Linear))
        self.adapters = nn.ModuleList(
            LowRankAdapter(x, options.rank) for x in products if options.rank
        )
        self.checkpointing = options.checkpointing
        self.out_dim, self.width = in_dim, config.hidden_size
        self.register_buffer("mean", torch.zeros(2, self.width))
        self.register_buffer("std", torch.ones(2, self.width))

    def _layer(self, layer: nn.Module, states: Tensor, mask: Tensor) -> Tensor:
        with attention_kernels(states, self.training):
            return layer(states, mask)

    def _encoded(self, frames: Tensor, lengths: Sequence[int]) -> Tensor:
        """The layers' output. It runs as one padded batch, as each call reads all the weights."""
        packing = packing_of(lengths, frames.device)
        states, mask = packing.pad(frames), packing.real[:, None, None].to(frames.dtype).log()
        for layer in self.layers:
            if self.checkpointing and torch.is_grad_enabled():
                states = layer_states(
                    checkpoint(self._layer, layer, states, mask, use_reentrant=False)
                )
            else:
                states = layer_states(self._layer(layer, states, mask))
        return packing.unpad(states)

    def forward(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        kept = x[:, : -self.width]
        below = kept[:, -self.width :] * self.std[0] + self.mean[0]
        top = self._encoded(below, _windows(lengths))
        return torch.cat([kept, (top - self.mean[1]) / self.std[1]], dim=1)
