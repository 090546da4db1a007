"""The LM weight and insertion penalty that do best on the dev sets."""

from werflow.scoring.sets import tune_weights
from werflow.steps.reading import decoded, scoring
from werflow.steps.task import Task


def run(task: Task) -> None:
    dev = map(decoded, task.inputs["sets"])
    tune_weights(task.kaldi, dev, *scoring(task), task.outputs["weights"])
