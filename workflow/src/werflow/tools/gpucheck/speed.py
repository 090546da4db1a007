"""Training speed beside everyday PyTorch. No speed fails the check."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import JsonValue
from torch import nn
from torch.nn.functional import cross_entropy

from werflow.tools.gpucheck.baseline import plain_network
from werflow.tools.gpucheck.summary import Result
from werflow.tools.gpucheck.trial import WIDTH, Case, Trial
from werflow.training.device import computing

CLASSES, UTTERANCE = 1944, 300
CONTEXT = 11  # frames that the `mlp` preset splices


@dataclass(frozen=True)
class Race:
    preset: str
    layers: int
    size: int
    utterances: int
    """In werflow's chunk, whose time includes the capture of its graphs."""
    plain_steps: int

    @property
    def recurrent(self) -> bool:
        return self.preset == "ligru"

    @property
    def dropout(self) -> float:
        return 0.2 if self.recurrent else 0.15

    @property
    def width(self) -> int:
        return WIDTH if self.recurrent else WIDTH * CONTEXT

    def case(self, utterances: int, precision: str) -> Case:
        encoder = {"layers": self.layers, "size": self.size, "dropout": self.dropout}
        train: dict[str, JsonValue] = (
            {"optimizer": "rmsprop", "lr": 0.0004} if self.recurrent else {}
        )
        train |= {"precision": precision, "cuda_graphs": True}
        return Case(self.preset, np.full(utterances, UTTERANCE), CLASSES, encoder, train)


CHAIN_UTTERANCES = {"cuda": 3000, "cpu": 8}  # of 12 s on average: 10 hours, and a batch or two
CHAIN_HOURS = {"cuda": (4, 100), "cpu": (1,)}
CHAIN_CLASSES, FRAMES_PER_SECOND = 1000, 100

RACES = {
    "cuda": [Race("ligru", 5, 550, 1200, 4), Race("mlp", 5, 1024, 1200, 300)],
    "cpu": [Race("ligru", 2, 128, 16, 2), Race("mlp", 4, 512, 16, 30)],
}


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    torch.get_device_module(device).synchronize()
    started = time.perf_counter()
    work()
    torch.get_device_module(device).synchronize()
    return time.perf_counter() - started


def plain_speed(race: Race, model: nn.Module, device: torch.device) -> float:
    """Frames per second of a bare loop, over one batch that is on the device already."""
    shape = (UTTERANCE, 8) if race.recurrent else (128,)
    kind = torch.optim.RMSprop if race.recurrent else torch.optim.SGD
    optimizer = kind(model.to(device).parameters(), 0.0004)
    inputs = torch.randn(*shape, race.width, device=device)
    labels = torch.randint(CLASSES, shape, device=device).flatten()

    def train(steps: int) -> None:
        for _ in range(steps):
            optimizer.zero_grad()
            cross_entropy(model(inputs).flatten(0, -2), labels).backward()
            optimizer.step()

    train(1)
    return race.plain_steps * len(labels) / _seconds(lambda: train(race.plain_steps), device)


def _precisions(kind: str) -> tuple[str, ...]:
    return ("fp32", "tf32", "bf16") if kind == "cuda" else ("fp32",)


def _speed(warm_up: Case, case: Case, kind: str, threads: int) -> float:
    with computing(kind, threads, case.config(kind).train.precision) as device:
        Trial(warm_up, device).train()
        return case.lengths.sum() / _seconds(Trial(case, device).train, device)


def our_speed(race: Race, kind: str, threads: int, precision: str) -> float:
    """Frames per second of werflow's loop over a chunk."""
    return _speed(race.case(8, precision), race.case(race.utterances, precision), kind, threads)


def time_training(race: Race, kind: str, threads: int) -> Iterator[Result]:
    model = plain_network(race.recurrent, race.layers, race.size, race.dropout, race.width, CLASSES)
    with computing(kind, threads) as device:
        plain = plain_speed(race, model, device)
    yield Result("plain fp32", True, f"{plain:,.0f} frames/s")
    for precision in _precisions(kind):
        ours = our_speed(race, kind, threads, precision)
        yield Result(precision, True, f"{ours:,.0f} frames/s, {ours / plain:.1f} times plain")


def chain_case(utterances: int, hours: float) -> Case:
    """The preset for so much speech. Utterances have many lengths, and so fill many buckets."""
    lengths = np.random.default_rng(0).integers(600, 1800, utterances)
    return Case("chain", lengths, CHAIN_CLASSES, {}, {"cuda_graphs": True}, hours)


def time_chain(kind: str, threads: int) -> Iterator[Result]:
    for hours in CHAIN_HOURS[kind]:
        warm_up, case = (chain_case(count, hours) for count in (8, CHAIN_UTTERANCES[kind]))
        times = _speed(warm_up, case, kind, threads) / FRAMES_PER_SECOND
        yield Result(f"as for {hours} h", True, f"{times:,.0f} times real time")
