"""The monophone or the tied-triphone GMM."""

from werflow.config.recognition import GmmStage, TreeStage
from werflow.hmm.stages import train_mono, train_tri
from werflow.steps.gmm_stage import previous, train
from werflow.steps.task import Task


def run(task: Task) -> None:
    options = task.settings["options"]
    if task.inputs["previous"]:
        train(task, train_tri, options=TreeStage(**options), previous=previous(task))
    else:
        train(task, train_mono, options=GmmStage(**options))
