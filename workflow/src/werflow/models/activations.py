"""Activations, with what a hand-written backward pass needs to know of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

LEAK = 0.2
SELU_SCALE = 1.0507009873554805
SELU_ALPHA = 1.6732632423543772


@dataclass(frozen=True)
class Pointwise:
    """An activation function and its derivative."""

    apply: Callable[[Tensor], Tensor]
    apply_: Callable[[Tensor], Tensor]
    """The same, in place."""
    slope: Callable[[Tensor], Tensor]
    """The derivative, as a new tensor, from the activation's output."""


def _same(x: Tensor) -> Tensor:
    return x


POINTWISE = {
    "linear": Pointwise(_same, _same, torch.ones_like),
    "relu": Pointwise(torch.relu, torch.relu_, torch.sign),
    "tanh": Pointwise(torch.tanh, torch.tanh_, lambda y: y.square().neg_().add_(1)),
    "sigmoid": Pointwise(torch.sigmoid, torch.sigmoid_, lambda y: y.addcmul(y, y, value=-1)),
    "leaky_relu": Pointwise(
        partial(functional.leaky_relu, negative_slope=LEAK),
        partial(functional.leaky_relu_, negative_slope=LEAK),
        lambda y: y.sign().clamp_(min=LEAK),
    ),
    "elu": Pointwise(functional.elu, functional.elu_, lambda y: y.clamp(max=0).add_(1)),
    "selu": Pointwise(
        torch.selu,
        torch.selu_,
        lambda y: torch.where(y > 0, SELU_SCALE, y + SELU_SCALE * SELU_ALPHA),
    ),
    "hardtanh": Pointwise(functional.hardtanh, functional.hardtanh_, lambda y: y.abs().lt_(1)),
}


def activate(name: str, x: Tensor) -> Tensor:
    if name == "softmax":  # never in bfloat16, whose log-probabilities have two digits
        return x.log_softmax(1, torch.promote_types(x.dtype, torch.float32))
    return POINTWISE[name].apply(x)
