"""A chunk's lattices, by the GMM."""

from werflow.kaldi import lattices
from werflow.steps.task import Task


def run(task: Task) -> None:
    files = (
        task.inputs["model"],
        task.inputs["graph"],
        task.inputs["features"],
        task.outputs["lattices"],
    )
    lattices.generate(task.kaldi, "gmm-latgen-faster", task.settings, *files)
