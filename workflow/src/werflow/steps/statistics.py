"""What training needs to know of all its chunks: normalisation, label counts, and what is where."""

from werflow.data.statistics import write_statistics
from werflow.steps.task import Task


def run(task: Task) -> None:
    write_statistics(
        task.inputs["sets"],
        task.outputs["statistics"],
        max_unaligned=task.notes["max_unaligned"],
        warn=task.notes["warn"],
    )
