"""One of the model's outputs for a chunk, as a Kaldi archive."""

from werflow.data.store import StoredChunk
from werflow.steps.task import Task
from werflow.training.inference import forward_chunk


def run(task: Task) -> None:
    forward_chunk(
        task.inputs["model"],
        StoredChunk(**task.inputs["chunk"]),
        task.outputs["scores"],
        output=task.settings["output"],
        device=task.settings["device"],
        threads=task.threads,
    )
