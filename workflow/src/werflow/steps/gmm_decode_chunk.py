"""A chunk's lattices, by the GMM."""

from werflow.kaldi import lattices
from werflow.steps.task import Task


def run(task: Task) -> None:
    files = (task.inputs[name] for name in ("model", "graph", "features"))
    lattices.generate(
        task.kaldi, "gmm-latgen-faster", task.settings, *files, task.outputs["lattices"]
    )
