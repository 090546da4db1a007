"""A triphone GMM of spliced frames under LDA and MLLT, and that transform."""

from werflow.hmm.projection import Projection
from werflow.steps.gmm_stage import Stage
from werflow.steps.task import Task


def run(task: Task) -> None:
    stage, settings = Stage(task), task.settings
    previous = stage.align()
    projection = Projection(stage.trainer, task.outputs["transform"], settings["context"])
    projection.start(previous, stage.dim // (settings["deltas"] + 1), settings["dim"])
    stage.trainer.start_tied(previous, settings["leaves"])
    stage.train(projection.rotate)
