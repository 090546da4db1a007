"""Every system's score on every set that has transcripts, with its provenance and a ranking."""

from pathlib import Path

from werflow.scoring.results import Provenance, ResultFiles, write_results
from werflow.screen import screen
from werflow.steps import circumstances
from werflow.steps.task import Task


def run(task: Task) -> None:
    provenance = circumstances.completed(Provenance(**task.settings["provenance"]), task.kaldi)
    scores, out = map(Path, task.inputs["scores"]), ResultFiles(**task.outputs)
    models = {name: Path(path) for name, path in task.inputs["models"].items()}
    screen.say(write_results(scores, models, provenance, out))
