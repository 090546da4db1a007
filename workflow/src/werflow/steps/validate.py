"""A checkpoint's loss and frame error on the dev sets, and from them the next rates."""

from werflow.config.epoch import Steering
from werflow.data.store import StoredChunk
from werflow.steps.task import Task
from werflow.training.progress import Progress
from werflow.training.validation import validate


def run(task: Task) -> None:
    sets = task.inputs["sets"]
    validate(
        task.inputs["checkpoint"],
        task.outputs["history"],
        history=task.inputs["history"],
        sets={name: [StoredChunk(**chunk) for chunk in sets[name]] for name in sets},
        steering=Steering.model_validate(task.settings["steering"]),
        device=task.settings["device"],
        progress=Progress(**task.notes["progress"]),
        max_unaligned=task.notes["max_unaligned"],
        warn=task.notes["warn"],
        threads=task.threads,
    )
