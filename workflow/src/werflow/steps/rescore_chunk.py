"""A chunk's lattices, with the larger language model's scores."""

from pathlib import Path

from werflow.decoding.rescoring import rescore
from werflow.steps.task import Task


def run(task: Task) -> None:
    lattices, old, new = (Path(task.inputs[name]) for name in ("lattices", "old", "new"))
    rescore(task.kaldi, lattices, old, new, task.outputs["lattices"])
