"""A chunk's lattices, from a network's scores."""

from werflow.kaldi import lattices
from werflow.steps.task import Task


def run(task: Task) -> None:
    files = (
        task.inputs["model"],
        task.inputs["graph"],
        task.inputs["scores"],
        task.outputs["lattices"],
    )
    lattices.generate(task.kaldi, "latgen-faster-mapped", task.settings, *files)
