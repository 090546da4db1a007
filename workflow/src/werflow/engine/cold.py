"""`cold.py [--node] LOG THREADS` runs a job without the worker, after those chained before it.

A chain's jobs share this process, so only the first pays for importing torch and starting CUDA.
"""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

from werflow.engine import layout, nodes
from werflow.engine.records import Record
from werflow.engine.runner import FOREGROUND_VARIABLE, run_in_foreground, run_job
from werflow.engine.tasks import Task, task_file


def _is_done(log: str) -> bool:
    if not task_file(log).exists():  # a job deletes its task once it is done, except on a node
        return True
    task = Task.read(log)
    return all(map(os.path.exists, task.outputs.values())) and bool(Record.read(task.record_file))


def _remaining(before: list[str]) -> list[str]:
    """The chain's jobs that are still to do, after the last that an earlier attempt finished."""
    done = [number for number, log in enumerate(before, 1) if _is_done(log)]
    return before[max(done, default=0) :]


def main(log: str, threads: int, on_node: bool) -> int:
    if os.environ.get(FOREGROUND_VARIABLE) == log:
        return run_in_foreground(log, threads)
    task = Task.read(log)
    label = task.label
    if task.needs and task.needs.nodes > 1:  # Slurm's executor unsets these, which srun needs
        os.environ["SLURM_JOB_NUM_NODES"] = str(task.needs.nodes)
        os.environ["SLURM_CPUS_PER_TASK"] = str(threads)
    with ExitStack() as stack:
        if on_node:
            from werflow.monitor import Monitor  # a local job's start need not wait for this

            stack.enter_context(nodes.speaking_to_the_run())
            # The GPUs that a job without one can see are other people's.
            gpus = bool(task.needs and task.needs.gpu)
            stack.enter_context(Monitor(Path(layout.MONITOR), lambda: [label], gpus=gpus))
        for job_log in [*_remaining(task.before), log]:
            label = Task.read(job_log).label
            if status := run_job(job_log, threads, keep_task=on_node):
                return status
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[-2], int(sys.argv[-1]), "--node" in sys.argv))
