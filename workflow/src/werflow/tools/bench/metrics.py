"""A run's metrics from its instances' or ranks' parts, and the bounds that they must keep."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from werflow.common.errors import WerflowError, suggest

FRAME_SECONDS = 0.01
PERCENTILES = (50, 90, 99)
MEGABYTE = 10**6

Part = Mapping[str, Any]
Metrics = dict[str, float | None]
"""None stands for a value that is not finite, which JSON cannot hold."""


def speed(parts: Sequence[Part]) -> Metrics:
    """Throughput and latencies. Copies start together, so the run took as long as its slowest."""
    latencies = [seconds for part in parts for seconds in part["latencies"]]
    if not latencies:
        return {}
    frames = sum(part["frames"] for part in parts)
    seconds = max(sum(part["latencies"]) for part in parts)
    rates: Metrics = {}
    if frames and seconds:
        rates["frames_per_second"] = frames / seconds
        rates["real_time_factor"] = seconds / (frames * FRAME_SECONDS)
    return rates | {
        f"latency_p{rank}_ms": 1000 * float(np.percentile(latencies, rank)) for rank in PERCENTILES
    }


def combined(parts: Sequence[Part]) -> Metrics:
    """All metrics of a run. A benchmark's own is the mean over the copies that gave it."""
    means: Metrics = {}
    for name in dict.fromkeys(name for part in parts for name in part["metrics"]):
        values = [part["metrics"][name] for part in parts if name in part["metrics"]]
        means[name] = None if None in values else sum(values) / len(values)
    memory: Metrics = {
        "peak_memory_mb": max(part["max_rss"] for part in parts) / MEGABYTE,
        "total_memory_mb": sum(part["pss"] for part in parts) / MEGABYTE,
    }
    return speed(parts) | memory | means


def _limits(option: str, given: Iterable[str]) -> dict[str, float]:
    limits = {}
    for text in given:
        name, _, number = text.rpartition("=")
        try:
            limits[name] = float(number)
        except ValueError:
            name = ""
        if not (name and math.isfinite(limits[name])):
            raise WerflowError(f"{option} {text}: write METRIC=NUMBER, as in {option} wer=12.5.")
    return limits


@dataclass(frozen=True)
class Bounds:
    """The lowest and highest values that metrics may have: `--min` and `--max`."""

    least: dict[str, float] = field(default_factory=dict)
    most: dict[str, float] = field(default_factory=dict)

    @classmethod
    def parse(cls, least: Iterable[str], most: Iterable[str]) -> "Bounds":
        return cls(_limits("--min", least), _limits("--max", most))

    def breaches(self, metrics: Metrics) -> list[str]:
        faults = [f"{name} is not finite." for name, value in metrics.items() if value is None]
        for name in self.least | self.most:
            if name not in metrics:
                faults.append(f"{name} has a bound, but was not measured.{suggest(name, metrics)}")
            elif (value := metrics[name]) is None:
                continue
            elif value < self.least.get(name, -math.inf):
                faults.append(f"{name} is {value:g}, under its minimum of {self.least[name]:g}.")
            elif value > self.most.get(name, math.inf):
                faults.append(f"{name} is {value:g}, over its maximum of {self.most[name]:g}.")
        return faults
