"""A model in bf16 or int8."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from werflow.common.errors import WerflowError

INT8_LIMIT = 127


class DynamicInt8Linear(nn.Module):
    """A linear layer in int8, with a scale for each row of weights and for each input batch."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.in_features, self.out_features = linear.in_features, linear.out_features
        weight = linear.weight.detach()
        scales = (weight.abs().amax(1).double() / INT8_LIMIT).clamp(min=1e-12)
        zeros = torch.zeros(len(weight), dtype=torch.long)
        with warnings.catch_warnings():
            # torch's replacement, `_int_mm`, is slower than fp32 on a CPU without VNNI.
            warnings.filterwarnings("ignore", "torch.quantize_per_tensor")
            rounded = torch.quantize_per_channel(weight, scales, zeros, 0, torch.qint8)
        bias = None if linear.bias is None else linear.bias.detach()
        self.packed = torch.ops.quantized.linear_prepack(rounded, bias)

    def forward(self, x: Tensor) -> Tensor:
        # Inputs get 7 bits, or AVX2's 16-bit sums would overflow.
        return torch.ops.quantized.linear_dynamic(x, self.packed, True)


def _called_linears(model: nn.Module, trial: Callable[[], object]) -> set[nn.Module]:
    """The linear layers that `trial` calls. A recurrent cell only reads its layer's `weight`."""
    called: set[nn.Module] = set()
    linears = [module for module in model.modules() if isinstance(module, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(lambda it, _: called.add(it)) for layer in linears]
    trial()
    for hook in hooks:
        hook.remove()
    return called


def quantise(model: nn.Module, trial: Callable[[], object]) -> float:
    """Quantise the linear layers, and return the share of the parameters that became int8.

    `trial` runs the model once.
    """
    total = sum(parameter.numel() for parameter in model.parameters())
    linears = [layer for layer in _called_linears(model, trial) if isinstance(layer, nn.Linear)]
    if not linears:
        raise WerflowError("this model has no linear layer to quantise. It runs in fp32 or bf16.")
    rounded: dict[nn.Module, nn.Module] = {linear: DynamicInt8Linear(linear) for linear in linears}
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if child in rounded:
                setattr(parent, name, rounded[child])
    return sum(linear.weight.numel() for linear in linears) / total


def store_in_bf16(model: nn.Module, trial: Callable[[], object]) -> None:
    """Store the linear layers in bf16, so that autocast does not round them for every batch."""
    for linear in _called_linears(model, trial):
        linear.to(torch.bfloat16)


def autocast(model: nn.Module, device: torch.device) -> None:
    """From now on the model's products are in bf16. Its results are still in fp32."""
    plain = model.forward
    if device.type == "cpu" and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        # oneDNN's LSTM would fail here, where torch's own works.
        torch.backends.mkldnn.enabled = False  # type: ignore[assignment]

    def forward(*arguments: Any, **options: Any) -> dict[str, Tensor]:
        with torch.autocast(device.type, torch.bfloat16):
            return {name: value.float() for name, value in plain(*arguments, **options).items()}

    model.forward = forward
