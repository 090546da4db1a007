"""The encoder of w2v-BERT 2.0: a conformer that reads Kaldi's filterbank, two frames at a time."""

from collections.abc import Mapping
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from werflow.models.pretrained.spectra import dft_filters

WINDOW, SHIFT, FFT_SIZE = 400, 160, 512  # samples
OVERHANG = (WINDOW - SHIFT) // 2  # on each side, so that the windows come to whole pairs
FULL_SCALE = 2**15
PREEMPHASIS = 0.97
ENERGY_FLOOR = torch.finfo(torch.float32).eps
VARIANCE_FLOOR = 1e-7
QUERY_BLOCK = 128  # frames, so that their scores stay in a CPU's cache


class _Attention(nn.Module):
    """Self-attention with an embedding for each distance, up to a limit (Shaw et al., 2018).

    A query is multiplied by each of those few embeddings once, and not once for every key.
    """

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.linear_q, self.linear_k = original.linear_q, original.linear_k
        self.linear_v, self.linear_out = original.linear_v, original.linear_out
        self.distance_embedding, self.heads = original.distance_embedding, original.num_heads
        self.left = original.left_max_position_embeddings
        self.right = original.right_max_position_embeddings

    def forward(
        self, hidden_states: Tensor, attention_mask: Tensor | None = None, **_: object
    ) -> tuple[Tensor, None]:
        batch, length, _width = hidden_states.shape
        queries, keys, values = (
            linear(hidden_states).view(batch, length, self.heads, -1).transpose(1, 2).contiguous()
            for linear in (self.linear_q, self.linear_k, self.linear_v)
        )
        embeddings = self.distance_embedding.weight
        by_distance = queries @ (embeddings.T / embeddings.shape[1] ** 0.5)
        frames = torch.arange(length, device=queries.device)

        def attend(block: slice) -> Tensor:
            columns = (frames - frames[block, None]).clamp(-self.left, self.right) + self.left
            bias = by_distance[:, :, block].gather(3, columns.expand(batch, self.heads, -1, -1))
            bias = bias if attention_mask is None else bias + attention_mask
            return functional.scaled_dot_product_attention(queries[:, :, block], keys, values, bias)

        if queries.is_cuda or torch.onnx.is_in_onnx_export():  # a graph takes any length
            attended = attend(slice(None))
        else:
            starts = range(0, length, QUERY_BLOCK)
            attended = torch.cat([attend(slice(at, at + QUERY_BLOCK)) for at in starts], dim=2)
        return self.linear_out(attended.transpose(1, 2).flatten(2)), None


def quicken_attention(layers: nn.ModuleList) -> None:
    """Give those of the layers that are w2v-BERT's the same attention in less time, in place."""
    for layer in layers:
        if hasattr(getattr(layer, "self_attn", None), "distance_embedding"):
            layer.self_attn = _Attention(layer.self_attn)


def _kaldi_filters(window: Tensor) -> Tensor:
    """Filters that remove a frame's mean, pre-emphasise it, window it and take its DFT."""
    same = torch.eye(WINDOW, dtype=torch.float64)
    emphasis = same - PREEMPHASIS * torch.cat([same[:1], same[:-1]])
    return (dft_filters(window, FFT_SIZE) @ emphasis @ (same - 1 / WINDOW)).float()


def _normalised(energies: Tensor) -> Tensor:
    """Log energies, as (frames, bins), with the mean and variance of each bin removed.

    Digital silence lies so far below any sound that it would decide both. It counts in neither,
    and takes each bin's lowest value.
    """
    sounds = energies.amax(1, keepdim=True) > ENERGY_FLOOR
    logs, count = energies.clamp(min=ENERGY_FLOOR).log(), sounds.sum()
    centred = (logs - (logs * sounds).sum(0) / count.clamp(min=1)) * sounds
    variance = centred.square().sum(0) / (count - 1).clamp(min=1)
    return centred.where(sounds, centred.amin(0)) / (variance + VARIANCE_FLOOR).sqrt()


class W2vBert(nn.Module):
    def __init__(self, model: Any, extractor: Mapping[str, Any]) -> None:
        super().__init__()
        self.model = model
        quicken_attention(self.layers)
        extract = transformers.SeamlessM4TFeatureExtractor.from_dict(dict(extractor))
        self.filters = _kaldi_filters(torch.from_numpy(extract.window))[:, None] * FULL_SCALE
        self.mel = torch.from_numpy(extract.mel_filters).float().repeat(2, 1)

    @property
    def layers(self) -> nn.ModuleList:
        return self.model.encoder.layers

    def inputs(self, samples: Tensor) -> Tensor:
        padded = functional.pad(samples, (OVERHANG, OVERHANG))
        squares = functional.conv1d(padded[None, None], self.filters, stride=SHIFT)[0].square()
        return _normalised(squares.T @ self.mel).reshape(1, -1, 2 * self.mel.shape[1])

    def forward(self, inputs: Tensor) -> None:
        self.model(inputs)
