"""One instance's or rank's part in a run, as a benchmark's `run` sees it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Trial:
    """The copy's place among the others, and its timings so far."""

    index: int
    count: int
    together: Callable[[], object]
    """Wait until every instance or rank has called this."""
    frames: int = 0
    latencies: list[float] = field(default_factory=list)
    """Seconds for each step."""

    @contextmanager
    def step(self, frames: int) -> Iterator[None]:
        """Time the block as one step over this many frames."""
        started = time.perf_counter()
        yield
        self.record(frames, time.perf_counter() - started)

    def record(self, frames: int, seconds: float, steps: int = 1) -> None:
        """Enter steps that were timed elsewhere."""
        self.frames += int(frames)
        self.latencies += [float(seconds) / steps] * steps
