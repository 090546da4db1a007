"""An optimizer for each network, whose state goes from chunk to chunk in the checkpoint."""

import math
from collections.abc import Mapping
from typing import Any

import torch
import torch._dynamo  # optimizers import it on first use, which is the warm worker's to pay for
from torch import nn

from werflow.data.tensors import Arrays, under
from werflow.models.graph import Model
from werflow.training.acoustic import as_arrays, as_tensors

KINDS = {
    "sgd": torch.optim.SGD,
    "rmsprop": torch.optim.RMSprop,
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
}
PREFIX = "optimizer"


def rate_factor(epochs_done: float, warmup: float, cosine: int | None) -> float:
    """
    >>> [round(rate_factor(done, 1, 4), 2) for done in (0.5, 1, 2.5, 4)]
    [0.5, 1.0, 0.5, 0.0]
    """
    if epochs_done < warmup:
        return epochs_done / warmup
    if cosine and cosine > warmup:
        return (1 + math.cos(math.pi * (epochs_done - warmup) / (cosine - warmup))) / 2
    return 1.0


class Optimizers:
    def __init__(
        self, model: Model, networks: Mapping[str, Mapping[str, Any]], saved: Arrays
    ) -> None:
        self._each: dict[str, torch.optim.Optimizer] = {}
        self.parameters: list[nn.Parameter] = []
        for name, settings in networks.items():
            network = model.networks[name]
            if settings["freeze"]:
                network.requires_grad_(False).eval()
            elif parameters := [p for p in network.parameters() if p.requires_grad]:
                options = dict(settings["optimizer"])
                kind = options.pop("type")
                options["foreach" if kind == "rmsprop" else "fused"] = True
                self._each[name] = KINDS[kind](parameters, lr=1.0, **options)
                self._restore(self._each[name], under(f"{PREFIX}.{name}", saved))
                self.parameters += parameters

    @staticmethod
    def _restore(optimizer: torch.optim.Optimizer, saved: Arrays) -> None:
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, tensor in as_tensors(saved).items():
            number, _, item = key.partition(".")
            # A copy is aligned as torch's own tensors are, whatever its offset in the file was.
            state.setdefault(int(number), {})[item] = tensor.clone()
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})

    def state(self) -> Arrays:
        return as_arrays(
            {
                f"{PREFIX}.{name}.{number}.{item}": value
                for name, optimizer in self._each.items()
                for number, items in optimizer.state_dict()["state"].items()
                for item, value in items.items()
                if value is not None
            }
        )

    def step(self, rates: Mapping[str, float], factor: float) -> None:
        for name, optimizer in self._each.items():
            optimizer.param_groups[0]["lr"] = rates[name] * factor
            optimizer.step()
        for parameter in self.parameters:
            parameter.grad = None
