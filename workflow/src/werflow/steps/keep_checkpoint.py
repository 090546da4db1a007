"""A lasting name for a chunk's checkpoint, so that validating again need not train again."""

from werflow.files import link_or_copy
from werflow.steps.task import Task


def run(task: Task) -> None:
    link_or_copy(task.inputs["checkpoint"], task.outputs["checkpoint"])
