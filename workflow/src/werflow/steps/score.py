"""A set's hypotheses at the weights chosen on dev, and their errors if it has transcripts."""

from pathlib import Path

from werflow.scoring.sets import (
    ScoreFiles,
    ScoreLabel,
    score_set,
)
from werflow.steps.reading import decoded, scoring
from werflow.steps.task import Task


def run(task: Task) -> None:
    label = ScoreLabel(task.wildcards["owner"], task.wildcards["set"], task.settings["role"])
    weights, out = Path(task.inputs["weights"]), ScoreFiles(**task.outputs)
    score_set(task.kaldi, decoded(task.inputs), *scoring(task), weights, label, out)
