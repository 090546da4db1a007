"""The checkpoint with the lowest dev frame error, or the mean of a few, as decoding needs it."""

from werflow.steps.task import Task
from werflow.training.selection import select_model


def run(task: Task) -> None:
    inputs, average = task.inputs, task.settings["average"]
    select_model(inputs["checkpoints"], inputs["history"], average, task.outputs["model"])
