"""What Snakemake's process needs for a workflow of many thousands of jobs."""

import gc
import sys
import time
from typing import Any

FRAMES_PER_JOB = 20  # of Python's stack, as Snakemake follows a chain of jobs


def make_room_for(jobs: int) -> None:
    """Set Python's recursion limit and garbage collector for a plan of so many jobs."""
    gc.freeze()  # the plan lasts as long as the process
    gc.set_threshold(50_000)  # and so does the DAG
    # Snakemake swallows a RecursionError, and would then call stale results up to date.
    depth = 1000 + FRAMES_PER_JOB * jobs
    sys.setrecursionlimit(max(sys.getrecursionlimit(), depth))


def keep_one_timer(scheduler: Any) -> None:
    """Let the scheduler have one timer at a time.

    It sets one whenever it wakes to jobs that wait, and each wakes it. So every job that ends would
    add a wake-up a second, and a few hundred would take half a core.
    """
    set_timer, due = getattr(scheduler, "_schedule_reevalutation", None), 0.0

    def unless_set(delay: float) -> None:
        nonlocal due
        if set_timer and (now := time.monotonic()) >= due:
            due = now + delay
            set_timer(delay)

    scheduler._schedule_reevalutation = unless_set
