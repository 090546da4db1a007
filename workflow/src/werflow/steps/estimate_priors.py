"""The model with, in place of its label counts, the sums of its own posteriors on training data."""

from werflow.data.store import StoredChunk
from werflow.steps.task import Task
from werflow.training.priors import estimate_priors


def run(task: Task) -> None:
    estimate_priors(
        task.inputs["model"],
        [StoredChunk(**chunk) for chunk in task.inputs["chunks"]],
        task.outputs["model"],
        outputs=task.settings["outputs"],
        device=task.settings["device"],
        threads=task.threads,
    )
