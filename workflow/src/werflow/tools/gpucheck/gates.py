"""Making the reference open the same ReLUs as the device did.

A rounding can move a ReLU's input across zero. That hardly changes the loss, but it changes the
gradient by far more than the rounding, and would hide what a check is after.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

# Not `torch.relu_`, which the recurrent cells call, since they take their slopes from its output.
RELUS = (torch.relu, Tensor.relu, Tensor.relu_, functional.relu)


class _Relus(TorchFunctionMode):
    """Replaces each ReLU of a layer."""

    def relu(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func in RELUS:
            return self.relu(args[0])
        return func(*args, **kwargs or {})


class RecordedGates(_Relus):
    """Notes where each ReLU's input was positive."""

    def __init__(self) -> None:
        super().__init__()
        self.gates: list[Tensor] = []

    def relu(self, x: Tensor) -> Tensor:
        self.gates.append((x > 0).cpu())
        return x.relu()


class ImposedGates(_Relus):
    """Opens each ReLU where the recorded one was open."""

    def __init__(self, gates: Sequence[Tensor]) -> None:
        super().__init__()
        self._gates = iter(gates)

    def relu(self, x: Tensor) -> Tensor:
        return x * next(self._gates)
