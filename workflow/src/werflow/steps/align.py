"""A chunk's frame alignments, by the last GMM or by a network's scores."""

from pathlib import Path

from werflow.hmm.alignment import align_features, align_scores
from werflow.lang.phones import Phones
from werflow.lang.words import Transcripts
from werflow.steps.task import Task


def run(task: Task) -> None:
    inputs, phones = task.inputs, Phones(**task.settings["phones"])
    align, source = (align_scores, "scores") if "scores" in inputs else (align_features, "features")
    tree, model, archive = (Path(inputs[name]) for name in ("tree", "model", source))
    transcripts = Transcripts(**inputs["transcripts"])
    align(task.kaldi, phones, transcripts, tree, model, archive, task.outputs["alignments"])
