"""Writing metrics as training does, and running the watcher as a user does."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

from werflow.tools.watch.tree import Tree

COMMAND = [
    sys.executable,
    "-c",
    "import typer; from werflow.cli.watch import watch; typer.run(watch)",
]


def line(step, metrics):
    record = {"format": 1, "step": step, "epoch": 1, "chunk": step, "time": 1.7e9 + step}
    return json.dumps({**record, "metrics": metrics}) + "\n"


def append(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "ab") as stream:
        stream.write(data if isinstance(data, bytes) else data.encode())


def train(folder, points, metric="loss"):
    append(folder / "metrics.jsonl", "".join(line(step, {metric: value}) for step, value in points))
    return points


def ramp(first, last, base=0):
    """Values that single precision holds exactly."""
    return [(step, base + step / 4) for step in range(first, last + 1)]


def open_tree(root, warn=print):
    return Tree(root, ".metric", warn)


def points(tree):
    return {
        (name, metric): list(zip(curve.steps, curve.values, strict=True))
        for name, experiment in tree.poll().items()
        for metric, curve in experiment.curves.items()
    }


def eventually(read, expected):
    deadline = time.monotonic() + 60
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    assert found == expected


@contextmanager
def watcher(*arguments, **options):
    """A running `werflow watch`, which gets SIGKILL when the block ends."""
    command = [*COMMAND, *map(str, arguments), "--interval", "0.02"]
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()
