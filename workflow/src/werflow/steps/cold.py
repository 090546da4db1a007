"""`cold.py [--node] LOG THREADS` runs a job without the worker, after those chained before it.

A chain's jobs share this process, so only the first pays for importing torch and starting CUDA.
"""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from werflow.files import read_json
from werflow.plan import layout, nodes
from werflow.plan.staleness import read_record
from werflow.steps.runner import run_job


def _is_done(job: dict[str, Any]) -> bool:
    present = all(map(os.path.exists, job["outputs"].values()))
    return present and read_record(job["log"]).get("key") == job["key"]


def _remaining(before: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An earlier attempt leaves the outputs of the last job that it finished."""
    done = [number for number, job in enumerate(before, 1) if _is_done(job)]
    return before[max(done, default=0) :]


def main(log: str, threads: int, on_node: bool) -> int:
    order = read_json(layout.task_file(log))
    pending = [*_remaining(order["before"]), {"log": log, "label": order["label"]}]
    with ExitStack() as stack:
        if on_node:
            from werflow.monitor import Monitor  # a local job's start need not wait for this

            stack.enter_context(nodes.speaking_to_the_run())
            # The GPUs that a job without one can see are other people's.
            gpus = order["needs"]["gpu"] > 0
            folder = Path(layout.MONITOR)
            stack.enter_context(Monitor(folder, lambda: [pending[0]["label"]], gpus=gpus))
        while not (status := run_job(pending[0]["log"], threads, keep_task=on_node)):
            if len(pending) == 1:
                break
            del pending[0]
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[-2], int(sys.argv[-1]), "--node" in sys.argv))
