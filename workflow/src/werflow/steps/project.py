"""A chunk's features, spliced and projected by LDA and MLLT."""

from pathlib import Path

from werflow.hmm.projection import project
from werflow.steps.task import Task


def run(task: Task) -> None:
    source, transform = Path(task.inputs["features"]), Path(task.inputs["transform"])
    project(task.kaldi, source, transform, task.settings["context"], task.outputs["features"])
