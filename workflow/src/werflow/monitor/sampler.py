"""The thread that takes the samples."""

import functools
import hashlib
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Self

import psutil

from werflow.common.errors import WerflowError
from werflow.monitor.nvml import Gpu, open_gpus
from werflow.monitor.samples import GpuSample, SystemSample, append_rows

PATIENCE = 3.0  # seconds that a finished run waits for a driver or a disk that hangs
SHORTEST_CPU_SPAN = 0.05  # seconds; the kernel counts CPU time in hundredths


class Monitor:
    """Samples into CSV files in `folder`: at entry, every `interval` seconds and at exit.

    `steps` gives the names of the steps running now, and is called from another thread. Each
    monitor has files of its own, so any number may share a folder. What goes wrong while sampling
    is said once on standard error and never raised.
    """

    def __init__(
        self,
        folder: Path,
        steps: Callable[[], Sequence[str]] | None = None,
        interval: float = 1.0,
        *,
        gpus: bool = True,
    ) -> None:
        if not 0 < interval < math.inf:
            raise WerflowError(
                f"The interval must be a positive number of seconds, not {interval}."
            )
        self._folder = Path(folder).absolute()
        self._steps = steps
        self._interval = interval
        self._gpus = gpus

    def __enter__(self) -> Self:
        self._name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.urandom(4).hex()}"
        self._node = _node() or self._name
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="werflow-monitor", daemon=True)
        with _tolerating("cannot start"):
            self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join(PATIENCE)

    def _run(self) -> None:
        devices = open_gpus(say_once) if self._gpus else nullcontext(list[Gpu]())
        with _tolerating("stopped"), devices as gpus:
            cpu = _CpuMeter()
            start = time.monotonic()
            self._sample(cpu, gpus)
            stopping = False
            while not stopping:
                # A slow sample skips beats: it neither shifts the later ones nor causes a burst.
                late = (time.monotonic() - start) % self._interval
                stopping = self._stop.wait(self._interval - late)
                self._sample(cpu, gpus)

    def _sample(self, cpu: "_CpuMeter", gpus: list[Gpu]) -> None:
        steps: tuple[str, ...] = ()
        with _tolerating("cannot tell which steps are running"):
            steps = tuple(map(str, self._steps())) if self._steps else ()
        labels = (self._name, self._node, steps)
        with _tolerating(f"samples are missing from {self._folder}"):
            memory = psutil.virtual_memory()
            used = memory.total - memory.available
            row = SystemSample(_now(), *labels, cpu.percent(), used, memory.total)
            append_rows(self._folder / f"system-{self._name}.csv", [row])
        with _tolerating(f"samples are missing from {self._folder}"):
            if rows := [GpuSample(_now(), *labels, **gpu.read()) for gpu in gpus]:
                append_rows(self._folder / f"gpu-{self._name}.csv", rows)


class _CpuMeter:
    """The share of all cores that was busy since the last reading."""

    def __init__(self) -> None:
        self._since: float | None = None

    def percent(self) -> float | None:
        since, now = self._since, time.monotonic()
        if since is not None and now - since < SHORTEST_CPU_SPAN:
            return None
        self._since = now
        value = psutil.cpu_percent()
        return None if since is None else value


def _now() -> float:
    return round(time.time(), 3)


def _node() -> str | None:
    """A label that the monitors of one machine share, and that gives nothing away about it."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_bytes()
    except OSError:
        return None
    return f"node-{hashlib.sha256(boot).hexdigest()[:8]}"


@functools.cache
def say_once(message: str) -> None:
    with suppress(OSError, ValueError, AttributeError):  # standard error may be full or closed
        sys.stderr.write(f"monitor: {message}\n")
        sys.stderr.flush()


@contextmanager
def _tolerating(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The message is the key that keeps this to one line, so it leaves out what may vary.
        cause = getattr(error, "strerror", None) or type(error).__name__
        say_once(f"{consequence} ({cause}). The run goes on.")
