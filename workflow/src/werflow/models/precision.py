"""When matrix products are taken in bfloat16."""

import os
from functools import cache

import torch
from torch import nn

# oneDNN keeps a megabyte or more for each shape of product, and few utterances are equally long.
for _cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
    os.environ.setdefault(_cache, "256")


@cache
def has_fast_bf16(device: torch.device) -> bool:
    """Without instructions for it, bf16 is many times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    found = torch.cpu.get_capabilities()
    return bool(found.get("avx512_bf16") or found.get("amx_bf16"))


def uses_bf16(precision: str, device: torch.device) -> bool:
    return precision == "bf16" or (precision == "auto" and has_fast_bf16(device))


def round_products(network: nn.Module) -> None:
    """For inference under autocast, which would otherwise round the weights again on each call."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv1d):
            layer.bfloat16()
