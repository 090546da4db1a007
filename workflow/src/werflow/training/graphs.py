"""Replaying a batch's forward and backward pass as a CUDA graph: one launch for thousands."""

import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from werflow.common.screen import screen
from werflow.models.packing import Padded
from werflow.training.buckets import Placed

Step = Callable[[Placed], Tensor]
"""Gives each weight its `grad`, and returns the measures."""


@functools.cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """Torch's own capture stream stays on the first GPU that used it, and a worker changes GPU."""
    return torch.cuda.Stream(device)


@contextmanager
def _on(stream: torch.cuda.Stream) -> Iterator[None]:
    stream.wait_stream(usual := torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        yield
    usual.wait_stream(stream)


@contextmanager
def refusing_waits() -> Iterator[None]:
    """Torch raises where the host would wait for the GPU."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


@functools.cache
def _recorded(
    function: Callable[[Tensor], Tensor], shape: torch.Size, device: torch.device
) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
    graph, given = torch.cuda.CUDAGraph(), torch.zeros(shape, device=device)
    with _on(stream := _side_stream(device)):
        function(given)
        with torch.cuda.graph(graph, stream=stream):
            return graph, given, function(given)


def replay(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """A pure function of a float32 tensor. The result lasts until the next call with this shape."""
    graph, given, result = _recorded(function, x.shape, x.device)
    given.copy_(x)
    graph.replay()
    return result


class _Graph:
    def __init__(
        self, step: Step, like: Placed, weights: Sequence[nn.Parameter], shared: "_Graph | None"
    ) -> None:
        lengths, stream = like.lengths, _side_stream(like.rows.device)
        if isinstance(lengths, Padded):
            lengths = Padded(lengths.true.clone(), lengths.frames, lengths.full)
        self._batch, self._graph = Placed(like.rows.clone(), lengths), torch.cuda.CUDAGraph()
        # One pool serves all, since a graph's results are used before the next one runs.
        pool = shared._graph.pool() if shared else None
        # A wait that reached CUDA would spoil the capture, which torch then cannot end cleanly.
        with _on(stream), torch.cuda.graph(self._graph, pool, stream), refusing_waits():
            self._measures = step(self._batch)  # nothing runs yet
        self._gradients = [(weight, weight.grad) for weight in weights]

    def __call__(self, batch: Placed) -> Tensor:
        self._batch.rows.copy_(batch.rows)
        if isinstance(self._batch.lengths, Padded) and isinstance(batch.lengths, Padded):
            self._batch.lengths.true.copy_(batch.lengths.true)
        self._graph.replay()
        for weight, gradient in self._gradients:
            weight.grad = gradient
        return self._measures


class Replayed:
    """A training step that is replayed from a CUDA graph for each shape of batch.

    Its results last until the next call.
    """

    def __init__(self, step: Step, weights: Sequence[nn.Parameter]) -> None:
        self._step, self._weights = step, weights
        self._warm: set[tuple[int, ...]] = set()
        self._graphs: dict[tuple[int, ...], _Graph] = {}
        self.failure: str | None = None

    def __call__(self, batch: Placed) -> Tensor:
        if (shape := batch.shape) is None or self.failure:
            return self._step(batch)
        if shape not in self._warm:  # libraries set up now what they must not while captured
            self._warm.add(shape)
            with _on(_side_stream(batch.rows.device)):
                return self._step(batch)
        if shape not in self._graphs:
            self._capture(shape, batch)
        return self._graphs.get(shape, self._step)(batch)

    def _capture(self, shape: tuple[int, ...], batch: Placed) -> None:
        first = next(iter(self._graphs.values()), None)
        try:
            self._graphs[shape] = _Graph(self._step, batch, self._weights, first)
            return
        except RuntimeError as error:
            self.failure = str(error.__context__ or error).strip().partition("\n")[0]
        screen.say_once(f"Training goes on without CUDA graphs, as capture failed: {self.failure}")
        self._graphs.clear()
        for weight in self._weights:
            weight.grad = None
        # After a spoilt capture torch's generator refuses to draw, until another one has ended.
        with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=_side_stream(batch.rows.device)):
            batch.rows.clone()
