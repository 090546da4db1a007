"""An optimizer for each network, whose state goes from chunk to chunk in the checkpoint.

The updates are torch's functional ones. Its optimizer classes wrap the same, but import the
compiler, which doubles a process's start.
"""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.rmsprop import rmsprop
from torch.optim.sgd import sgd

from werflow.common.tensors import Arrays, under
from werflow.config.epoch import NetworkEpoch
from werflow.config.train import Optimizer
from werflow.models.graph import Model
from werflow.training.acoustic import as_arrays, as_tensors
from werflow.training.muon import muon

PREFIX = "optimizer"
_ADAM = {"betas": (0.9, 0.999), "eps": 1e-8, "amsgrad": False}
DEFAULTS: dict[str, dict[str, Any]] = {
    "sgd": {"momentum": 0, "dampening": 0, "nesterov": False, "weight_decay": 0},
    "rmsprop": {"momentum": 0, "alpha": 0.99, "eps": 1e-8, "centered": False, "weight_decay": 0},
    "adam": _ADAM | {"weight_decay": 0},
    "adamw": _ADAM | {"weight_decay": 0.01},
    "muon": _ADAM | {"momentum": 0.9, "weight_decay": 0.01},
}

States = list[dict[str, Tensor]]


def rate_factor(epochs_done: float, warmup: float, cosine: int | None) -> float:
    """The share of the full learning rate: a linear warm-up, then a cosine over `cosine` epochs.

    >>> [round(rate_factor(done, 1, 4), 2) for done in (0.5, 1, 2.5, 4)]
    [0.5, 1.0, 0.5, 0.0]
    """
    if epochs_done < warmup:
        return epochs_done / warmup
    if cosine and cosine > warmup:
        return (1 + math.cos(math.pi * (epochs_done - warmup) / (cosine - warmup))) / 2
    return 1.0


def _items(name: str, states: States, weights: list[Tensor], used: bool = True) -> list[Tensor]:
    """One item of each weight's state, which starts at zero."""
    if not used:
        return []
    for state, weight in zip(states, weights, strict=True):
        if name not in state:
            state[name] = weight.new_zeros(()) if name == "step" else torch.zeros_like(weight)
    return [state[name] for state in states]


class _Optimizer:
    """One network's optimizer, with the state of each of its weights."""

    def __init__(self, weights: list[nn.Parameter], given: Optimizer, saved: Arrays) -> None:
        self.weights, self.kind, self.rate = weights, given.type, 0.0
        self.replayed = False
        self.options = DEFAULTS[self.kind] | given.options
        self.states: States = [{} for _ in weights]
        for key, tensor in as_tensors(saved).items():
            number, _, item = key.partition(".")
            device = weights[int(number)].device
            # A copy is aligned as torch's own tensors are, whatever its offset in the file was.
            self.states[int(number)][item] = tensor.to(device, copy=True)

    def step(self) -> None:
        pairs = zip(self.weights, self.states, strict=True)
        if due := [(w, w.grad, state) for w, state in pairs if w.grad is not None]:
            updates = {"sgd": self._sgd, "rmsprop": self._rmsprop, "muon": self._muon}
            updates.get(self.kind, self._adam)(*map(list, zip(*due, strict=True)))
        for weight, _, _ in due:
            weight.grad = None

    def _sgd(self, weights: list[Tensor], gradients: list[Tensor], states: States) -> None:
        buffers = [state.get("momentum_buffer") for state in states]
        sgd(weights, gradients, buffers, fused=True, lr=self.rate, maximize=False, **self.options)
        for state, buffer in zip(states, buffers, strict=True):
            if buffer is not None:
                state["momentum_buffer"] = buffer

    def _rmsprop(self, weights: list[Tensor], gradients: list[Tensor], states: States) -> None:
        for state in states:  # on the host, where the unfused update counts
            if "step" not in state or not state["step"].is_cpu:
                state["step"] = state.get("step", torch.zeros(())).cpu()
        rmsprop(
            weights,
            gradients,
            _items("square_avg", states, weights),
            _items("grad_avg", states, weights, self.options["centered"]),
            _items("momentum_buffer", states, weights, self.options["momentum"]),
            _items("step", states, weights),
            foreach=True,
            lr=self.rate,
            **self.options,
        )

    def _muon(self, weights: list[Tensor], gradients: list[Tensor], states: States) -> None:
        """A step of Muon for the matrices, and of AdamW for biases, filters and the like."""
        rows = list(zip(weights, gradients, states, strict=True))
        if others := [row for row in rows if row[0].dim() != 2]:
            self._adam(*map(list, zip(*others, strict=True)))
        if matrices := [row for row in rows if row[0].dim() == 2]:
            weights, gradients, states = map(list, zip(*matrices, strict=True))
            options = {key: self.options[key] for key in ("momentum", "weight_decay")}
            buffers = _items("momentum_buffer", states, weights)
            muon(weights, gradients, buffers, rate=self.rate, replayed=self.replayed, **options)

    def _adam(self, weights: list[Tensor], gradients: list[Tensor], states: States) -> None:
        options = {key: self.options[key] for key in DEFAULTS["adam"]}
        options["beta1"], options["beta2"] = options.pop("betas")
        adam(
            weights,
            gradients,
            _items("exp_avg", states, weights),
            _items("exp_avg_sq", states, weights),
            _items("max_exp_avg_sq", states, weights, options["amsgrad"]),
            _items("step", states, weights),
            fused=True,
            decoupled_weight_decay=self.kind != "adam",
            lr=self.rate,
            maximize=False,
            **options,
        )


class Optimizers:
    """The optimizers of a model's networks that are not frozen."""

    def __init__(self, model: Model, networks: Mapping[str, NetworkEpoch], saved: Arrays) -> None:
        self._by_network: dict[str, _Optimizer] = {}
        self.parameters: list[nn.Parameter] = []
        for name, settings in networks.items():
            network = model.networks[name]
            if settings.freeze:
                network.requires_grad_(False).eval()
            elif weights := [p for p in network.parameters() if p.requires_grad]:
                state = under(f"{PREFIX}.{name}", saved)
                self._by_network[name] = _Optimizer(weights, settings.optimizer, state)
                self.parameters += weights

    def state(self) -> Arrays:
        return as_arrays(
            {
                f"{PREFIX}.{name}.{number}.{item}": value
                for name, optimizer in self._by_network.items()
                for number, items in enumerate(optimizer.states)
                for item, value in items.items()
            }
        )

    @torch.no_grad()
    def step(self, rates: Mapping[str, float], factor: float, replayed: bool = False) -> None:
        """Update the weights, at their network's rate times `factor`; `replayed` as CUDA graphs."""
        for name, optimizer in self._by_network.items():
            optimizer.rate, optimizer.replayed = rates[name] * factor, replayed
            optimizer.step()
