"""The speaker-adaptive GMM, and its twin for features that are not adapted yet."""

from werflow.hmm.sat import Adaptation
from werflow.steps.gmm_stage import Stage
from werflow.steps.task import Task


def run(task: Task) -> None:
    stage = Stage(task)
    previous, adaptation = stage.align(), Adaptation(stage.trainer)
    adaptation.update(previous)
    stage.trainer.start_tied(previous, task.settings["leaves"])
    stage.train(lambda: adaptation.update(stage.trainer.model))
    adaptation.write_unadapted(task.outputs["unadapted"])
