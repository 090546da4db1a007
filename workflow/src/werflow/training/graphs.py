"""Replaying a batch's forward and backward pass as a CUDA graph: one launch for hundreds."""

from collections import Counter
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

WARM_UP = 3  # real steps, in which libraries set up what they must not while being recorded

Step = Callable[[Tensor], Tensor]
"""Takes a batch's rows, gives each weight its `grad`, and returns the measures."""


class _Recording:
    def __init__(self, step: Step, rows: Tensor, weights: Sequence[nn.Parameter]) -> None:
        self._rows, self._graph = rows.clone(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph):  # nothing runs yet
            self._measures = step(self._rows)
        self._gradients = [(weight, weight.grad) for weight in weights]

    def __call__(self, rows: Tensor) -> Tensor:
        self._rows.copy_(rows)
        self._graph.replay()
        for weight, gradient in self._gradients:
            weight.grad = gradient
        return self._measures.clone()


class Replayed:
    """A step with a graph for each batch size. Every `grad` must be None when it is called."""

    def __init__(self, step: Step, weights: Sequence[nn.Parameter]) -> None:
        self._step, self._weights = step, weights
        self._seen: Counter[int] = Counter()
        self._recordings: dict[int, _Recording] = {}
        self._side = torch.cuda.Stream()

    def __call__(self, rows: Tensor) -> Tensor:
        self._seen[size := len(rows)] += 1
        if self._seen[size] <= WARM_UP:
            return self._warm_up(rows)
        if size not in self._recordings:
            self._recordings[size] = _Recording(self._step, rows, self._weights)
        return self._recordings[size](rows)

    def _warm_up(self, rows: Tensor) -> Tensor:
        """Off the default stream, as recording will be."""
        self._side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._side):
            measures = self._step(rows)
        torch.cuda.current_stream().wait_stream(self._side)
        return measures
