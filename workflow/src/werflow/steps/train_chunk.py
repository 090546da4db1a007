"""One chunk of one epoch: a checkpoint in, a checkpoint out."""

from werflow.config.epoch import Epoch
from werflow.steps.task import Task
from werflow.training.chunk import train_chunk
from werflow.training.progress import Progress


def run(task: Task) -> None:
    inputs, settings = task.inputs, task.settings
    train_chunk(
        inputs["checkpoint"],
        task.outputs["checkpoint"],
        epoch=Epoch.model_validate(settings["epoch"]),
        chunk=settings["chunk"],
        fresh=settings["fresh"],
        statistics=inputs["statistics"],
        tables=inputs["data"],
        history=inputs["history"],
        progress=Progress(**task.notes["progress"]),
        threads=task.threads,
        scratch=task.scratch,
    )
