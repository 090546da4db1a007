"""A chunk's frame alignments, by the last GMM or by a network's scores."""

from pathlib import Path

from werflow.hmm.phones import Phones
from werflow.hmm.speech import Transcriber, align
from werflow.steps.task import Task


def run(task: Task) -> None:
    inputs, transcripts = task.inputs, task.inputs["transcripts"]
    source, program = (
        (inputs["scores"], "align-compiled-mapped")
        if "scores" in inputs
        else (inputs["features"], "gmm-align-compiled")
    )
    transcriber = Transcriber(task.kaldi, transcripts["lexicon"], Phones(**task.settings["phones"]))
    part = transcriber.part("all", f"ark:{source}", transcripts["text"].items())
    transcriber.compile(part, Path(inputs["tree"]), Path(inputs["model"]))
    align(task.kaldi, part, Path(inputs["model"]), program=program)
    (part.folder / "alignments").rename(task.outputs["alignments"])
