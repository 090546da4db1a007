"""A chunk's feature streams and labels, side by side in one table."""

from werflow.data.chunks import Alignments, make_chunk
from werflow.data.store import StoredChunk
from werflow.steps.task import Task


def run(task: Task) -> None:
    units = task.settings["units"]
    labels = {
        name: Alignments(source["alignments"], source["model"], units[name], source["member"])
        for name, source in task.inputs["labels"].items()
    }
    make_chunk(task.inputs["features"], labels, StoredChunk(**task.outputs))
