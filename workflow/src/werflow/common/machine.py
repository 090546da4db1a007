"""What this machine lets the process use."""

import os


def usable_cpus() -> list[int]:
    """The logical CPUs that are left to this process by taskset, a cpuset or a scheduler."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))
