"""A run's summary, in the shape of PerfZero's."""

import os
import platform
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psutil
import pynvml

from werflow import __version__
from werflow.monitor.nvml import open_gpus
from werflow.scoring import circumstances
from werflow.tools.bench import metrics, topology
from werflow.tools.bench.catalogue import DEFAULT_MODEL
from werflow.tools.bench.metrics import Bounds, Part
from werflow.tools.bench.privacy import anonymous, without_secrets
from werflow.tools.bench.spec import ACOUSTIC, Spec

FORMAT = 1


@dataclass
class Outcome:
    """How a run went: its times, each copy's measurements, and any failures."""

    started: float
    wall_time: float = 0.0
    parts: Sequence[Part] = ()
    """The measurements of every instance or rank, or else of none."""
    failures: list[str] = field(default_factory=list)


def _name(spec: Spec) -> str:
    if spec.benchmark != ACOUSTIC:
        return spec.benchmark
    return f"{ACOUSTIC}.{spec.mode}.{spec.precision}"


def _driver() -> str | None:
    with open_gpus(lambda _: None), suppress(pynvml.NVMLError):
        return pynvml.nvmlSystemGetDriverVersion()
    return None


def _system() -> dict[str, Any]:
    hardware, cpus = circumstances.hardware(), topology.read(allowed=range(os.cpu_count() or 1))
    return {
        "cpu_model": hardware["cpu"],
        "physical_cpu_count": len(topology.one_per_core(cpus)),
        "logical_cpu_count": len(cpus),
        "cpu_socket_count": len({cpu.socket for cpu in cpus}),
        "numa_node_count": len({cpu.node for cpu in cpus}),
        "memory_bytes": psutil.virtual_memory().total,
        "accelerator_model": ", ".join(dict.fromkeys(filter(None, hardware["gpus"]))) or None,
        "accelerator_count": len(hardware["gpus"]),
        "accelerator_driver_version": _driver(),
        "operating_system": f"{platform.system()} {platform.release()} {platform.machine()}",
    }


def _choices(spec: Spec) -> dict[str, Any]:
    chosen = spec.model_dump(exclude={"format", "folder"})
    if spec.benchmark == ACOUSTIC:
        chosen |= {"model": spec.model or DEFAULT_MODEL, "data": spec.data or "synthetic"}
    return chosen | {"settings": without_secrets(spec.settings)}


def _copy(part: Part) -> dict[str, Any]:
    facts = {key: part[key] for key in ("cpus", "threads", "inter_threads", "frames", "max_rss")}
    return facts | {"metrics": metrics.speed([part]) | part["metrics"]}


def summarise(
    spec: Spec, outcome: Outcome, bounds: Bounds, setup: dict[str, Any]
) -> dict[str, Any]:
    parts = outcome.parts
    measured = metrics.combined(parts) if parts else {}
    failures = outcome.failures + (bounds.breaches(measured) if parts else [])
    return {
        "format": FORMAT,
        "execution_id": os.path.basename(spec.folder),
        "execution_timestamp": outcome.started,
        "benchmark_result": {
            "name": anonymous(_name(spec), spec.settings),
            "succeeded": not failures,
            "wall_time": outcome.wall_time,
            "failures": anonymous(failures, spec.settings),
            "metrics": [
                {
                    "name": name,
                    "value": value,
                    "min_value": bounds.least.get(name),
                    "max_value": bounds.most.get(name),
                }
                for name, value in measured.items()
            ],
        },
        "benchmark_info": anonymous(_choices(spec), spec.settings),
        "setup_info": {
            "werflow": parts[0]["werflow"] if parts else __version__,
            "git": circumstances.commit(),
            **anonymous(setup, spec.settings),
        },
        "ml_framework_info": parts[0]["framework"] if parts else {},
        "system_info": _system(),
        "process_info": {
            "max_rss": max((part["max_rss"] for part in parts), default=None),
            "copies": [_copy(part) for part in parts],
        },
    }
