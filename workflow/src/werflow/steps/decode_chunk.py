"""A chunk's lattices, from a network's scores."""

from werflow.kaldi import lattices
from werflow.steps.task import Task


def run(task: Task) -> None:
    files = (task.inputs[name] for name in ("model", "graph", "scores"))
    lattices.generate(
        task.kaldi, "latgen-faster-mapped", task.settings, *files, task.outputs["lattices"]
    )
