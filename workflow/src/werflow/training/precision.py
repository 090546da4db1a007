"""When matrix products are taken in bfloat16."""

from functools import cache

import torch


@cache
def has_fast_bf16(device: torch.device) -> bool:
    """Without instructions for it, bf16 is many times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    found = torch.cpu.get_capabilities()
    return bool(found.get("avx512_bf16") or found.get("amx_bf16"))


def uses_bf16(precision: str, device: torch.device) -> bool:
    return precision == "bf16" or (precision == "auto" and has_fast_bf16(device))
