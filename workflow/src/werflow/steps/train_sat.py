"""The speaker-adaptive GMM, and its twin for features that are not adapted yet."""

from werflow.config.recognition import TreeStage
from werflow.hmm.stages import train_sat
from werflow.steps.gmm_stage import previous, train
from werflow.steps.task import Task


def run(task: Task) -> None:
    options, unadapted = TreeStage(**task.settings["options"]), task.outputs["unadapted"]
    train(task, train_sat, options=options, previous=previous(task), unadapted=unadapted)
