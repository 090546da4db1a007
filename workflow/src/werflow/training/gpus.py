"""Giving each of a user's jobs on a host GPUs of its own, by locks that end with their process."""

import hashlib
import math
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from werflow.common import locks

LOOK_EVERY = 0.05  # seconds


def _lock(stack: ExitStack, name: str, wait: bool) -> None:
    folder = Path(tempfile.gettempdir(), f"werflow-gpus-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    path = folder / hashlib.sha256(name.encode()).hexdigest()[:16]
    stack.enter_context(locks.holding(path, math.inf if wait else 0))


def _take_free(held: ExitStack, names: Sequence[str], count: int) -> list[str]:
    """Take `count` free GPUs or none: jobs that each held some could wait for ever."""
    taken: list[str] = []
    with ExitStack() as trial:
        for name in names:
            with suppress(BlockingIOError):
                _lock(trial, name, wait=False)
                taken.append(name)
            if len(taken) == count:
                held.enter_context(trial.pop_all())
                return taken
    return []


@contextmanager
def claim(names: Sequence[str], count: int) -> Iterator[list[str]]:
    """Wait for `count` of the GPUs, and hold them. Earlier names are preferred.

    A name must mean one GPU to all processes, as a UUID does and an index does not.
    """
    with ExitStack() as held:
        # Waiting jobs queue, or a chain of short jobs would keep one that needs more waiting.
        with ExitStack() as turn:
            _lock(turn, f"turn {sorted(names)}", wait=True)
            while not (taken := _take_free(held, names, count)):
                time.sleep(LOOK_EVERY)
        yield taken
