"""When matrix products are taken in bfloat16."""

import os
from functools import cache

import torch
from torch import nn

from werflow.common.screen import screen


def bound_onednn_caches() -> None:
    """Limit oneDNN's caches, which keep a megabyte or more for each shape of product.

    Few utterances are equally long. It reads the limits at a process's first product.
    """
    for variable in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(variable, "256")


@cache
def has_fast_bf16(device: torch.device) -> bool:
    """Whether a device has instructions for bf16. Without them it is far slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def uses_bf16(precision: str, device: torch.device) -> bool:
    """Whether products are in bf16. A GPU from before Ampere, which would emulate it, uses fp32."""
    if precision == "bf16" and device.type == "cuda" and not has_fast_bf16(device):
        screen.say_once("This GPU has no bf16, which came with Ampere, so products are in fp32.")
        return False
    return precision == "bf16" or (precision == "auto" and has_fast_bf16(device))


def round_products(network: nn.Module) -> None:
    """Round the weights of products to bf16 once, where autocast would on each call.

    A convolution of the samples themselves needs more bits, and is left.
    """
    for layer in network.modules():
        if isinstance(layer, nn.Linear) or (isinstance(layer, nn.Conv1d) and layer.in_channels > 1):
            layer.bfloat16()
