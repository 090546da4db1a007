"""An n-gram of the training text."""

from werflow.lang.ngram import estimate_lm
from werflow.steps.task import Task


def run(task: Task) -> None:
    estimate_lm(task.inputs["text"], task.settings["order"], task.outputs["lm"])
