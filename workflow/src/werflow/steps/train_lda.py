"""A triphone GMM of spliced frames under LDA and MLLT, and that transform."""

from werflow.config.recognition import LdaStage
from werflow.hmm.stages import train_lda
from werflow.steps.gmm_stage import previous, train
from werflow.steps.task import Task


def run(task: Task) -> None:
    train(
        task,
        train_lda,
        options=LdaStage(**task.settings["options"]),
        deltas=task.settings["deltas"],
        previous=previous(task),
        transform=task.outputs["transform"],
    )
