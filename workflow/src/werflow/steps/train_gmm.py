"""The monophone or the tied-triphone GMM."""

from werflow.steps.gmm_stage import Stage
from werflow.steps.task import Task


def run(task: Task) -> None:
    stage = Stage(task)
    if task.inputs["previous"]:
        stage.trainer.start_tied(stage.align(), task.settings["leaves"])
    else:
        stage.trainer.start_flat(stage.dim, stage.trainer.parts[0].features)
    stage.train()
