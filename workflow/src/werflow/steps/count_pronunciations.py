"""How the training speakers said each word, and whether they paused after it."""

from pathlib import Path

from werflow.lang.phones import Phones
from werflow.lang.pronunciations import count_pronunciations
from werflow.lang.words import Transcripts
from werflow.steps.task import Task


def run(task: Task) -> None:
    phones, model = Phones(**task.settings["phones"]), Path(task.inputs["model"])
    chunks = (
        (Path(c["alignments"]), Transcripts(**c["transcripts"])) for c in task.inputs["chunks"]
    )
    count_pronunciations(task.kaldi, phones, model, chunks, task.outputs["counts"])
