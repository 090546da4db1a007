"""Checkpoints whose weights are 8-bit floats, with scales beside them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

SCALES = ("_scale_inv", "_scale")  # after a weight's name. Both are factors.


def holds_fp8(files: Sequence[Path]) -> bool:
    for path in files:
        with safe_open(path, "pt") as file:
            names = file.keys()
            if any(file.get_slice(name).get_dtype().startswith("F8") for name in names):
                return True
    return False


def _block_shape(config: Mapping[str, Any]) -> Sequence[int] | None:
    """The rows and columns that share a scale, where the scales are by block."""
    scheme = config.get("quantization_config") or {}
    groups = (group.get("weights") or {} for group in scheme.get("config_groups", {}).values())
    shapes = [scheme.get("weight_block_size"), *(g.get("block_structure") for g in groups)]
    return next(filter(None, shapes), None)


def _scaled(weight: Tensor, scales: Tensor, block: Sequence[int] | None) -> Tensor:
    """`scales` has one value, or one for each row, group or block. The last block may be short."""
    scales = scales.float().reshape(*scales.shape, *[1] * (weight.dim() - scales.dim()))
    for axis in (-2, -1):
        size, count = weight.shape[axis], scales.shape[axis]
        if count not in (1, size):
            span = block[axis] if block else size // count
            scales = scales.repeat_interleave(span, axis).narrow(axis, 0, size)
    return weight.float() * scales


def read_scaled(files: Sequence[Path], config: Mapping[str, Any]) -> dict[str, Tensor]:
    """A checkpoint's tensors, each multiplied by its scales if it has any."""
    weights = {name: tensor for path in files for name, tensor in load_file(path).items()}
    for name in list(weights):
        for scales in (name + ending for ending in SCALES):
            if scales in weights and weights[name].element_size() == 1:
                weights[name] = _scaled(weights[name], weights.pop(scales), _block_shape(config))
    return weights
