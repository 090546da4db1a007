"""A set's given alignments, sorted into a zip member for each chunk, so that each reads its own."""

from werflow.data.chunks import import_alignments
from werflow.steps.task import Task


def run(task: Task) -> None:
    wanted = task.inputs["wanted"]
    import_alignments(wanted["files"], wanted["chunks"], task.outputs["alignments"], task.scratch)
