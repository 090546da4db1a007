"""Training speed, on noise. No speed fails the check."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import JsonValue

from werflow.tools.gpucheck.summary import CheckResult
from werflow.tools.gpucheck.trial import Case, CaseRun
from werflow.training.device import computing

CLASSES, UTTERANCE = 1944, 300
RATE = 1e-6  # so that the weights hardly move: a liGRU's states have no bound


@dataclass(frozen=True)
class Race:
    """A network to time, and the size of its chunk."""

    preset: str
    layers: int
    size: int
    utterances: int
    """In werflow's chunk, whose time includes the capture of its graphs."""

    @property
    def recurrent(self) -> bool:
        return self.preset == "ligru"

    @property
    def dropout(self) -> float:
        return 0.2 if self.recurrent else 0.15

    def case(self, utterances: int, precision: str) -> Case:
        encoder = {"layers": self.layers, "size": self.size, "dropout": self.dropout}
        train: dict[str, JsonValue] = {"optimizer": "rmsprop", "lr": RATE} if self.recurrent else {}
        train |= {"precision": precision, "cuda_graphs": True}
        return Case(self.preset, np.full(utterances, UTTERANCE), CLASSES, encoder, train)


CHAIN_UTTERANCES = {"cuda": 3000, "cpu": 8}  # of 12 s on average: 10 hours, and a batch or two
CHAIN_HOURS = {"cuda": (4, 100), "cpu": (1,)}
CHAIN_CLASSES, FRAMES_PER_SECOND = 1000, 100

RACES = {
    "cuda": [Race("ligru", 5, 550, 1200), Race("mlp", 5, 1024, 1200)],
    "cpu": [Race("ligru", 2, 128, 16), Race("mlp", 4, 512, 16)],
}


def seconds(work: Callable[[], object], device: torch.device) -> float:
    torch.get_device_module(device).synchronize()
    started = time.perf_counter()
    work()
    torch.get_device_module(device).synchronize()
    return time.perf_counter() - started


def _speed(warm_up: Case, case: Case, kind: str, threads: int) -> float:
    with computing(kind, threads, case.config(kind).train.precision) as device:
        CaseRun(warm_up, device).train()
        return case.lengths.sum() / seconds(CaseRun(case, device).train, device)


def our_speed(race: Race, kind: str, threads: int, precision: str) -> float:
    """Frames per second of werflow's loop over a chunk."""
    return _speed(race.case(8, precision), race.case(race.utterances, precision), kind, threads)


def time_training(race: Race, kind: str, threads: int) -> Iterator[CheckResult]:
    for precision in ("fp32", "tf32", "bf16") if kind == "cuda" else ("fp32",):
        yield CheckResult(
            precision, True, f"{our_speed(race, kind, threads, precision):,.0f} frames/s"
        )


def chain_case(utterances: int, hours: float) -> Case:
    """The preset for so much speech. Utterances have many lengths, and so fill many buckets."""
    lengths = np.random.default_rng(0).integers(600, 1800, utterances)
    return Case("chain", lengths, CHAIN_CLASSES, {}, {"cuda_graphs": True}, hours)


def time_chain(kind: str, threads: int) -> Iterator[CheckResult]:
    for hours in CHAIN_HOURS[kind]:
        warm_up, case = (chain_case(count, hours) for count in (8, CHAIN_UTTERANCES[kind]))
        times = _speed(warm_up, case, kind, threads) / FRAMES_PER_SECOND
        yield CheckResult(f"as for {hours} h", True, f"{times:,.0f} times real time")
