"""w2v-BERT's conformer layers, with the same weights and outputs as transformers' but quicker."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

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
        queries, keys, values = (
            linear(hidden_states).unflatten(2, (self.heads, -1)).transpose(1, 2).contiguous()
            for linear in (self.linear_q, self.linear_k, self.linear_v)
        )
        by_distance = queries @ self.distance_embedding.weight.T * queries.shape[3] ** -0.5
        frames, attended = torch.arange(queries.shape[2], device=queries.device), []
        for start in range(0, len(frames), QUERY_BLOCK):
            block = slice(start, start + QUERY_BLOCK)
            columns = (frames - frames[block, None]).clamp(-self.left, self.right) + self.left
            bias = by_distance[:, :, block].gather(3, columns.expand(*queries.shape[:2], -1, -1))
            bias = bias if attention_mask is None else bias + attention_mask
            attended.append(
                functional.scaled_dot_product_attention(queries[:, :, block], keys, values, bias)
            )
        return self.linear_out(torch.cat(attended, dim=2).transpose(1, 2).flatten(2)), None


def quicken(layers: nn.ModuleList) -> None:
    """Give any conformer layers among these the quicker attention, in place."""
    for layer in layers:
        if hasattr(getattr(layer, "self_attn", None), "distance_embedding"):
            layer.self_attn = _Attention(layer.self_attn)
