"""A chunk's fMLLR features: from its transcripts, or else from two passes of recognition."""

from pathlib import Path

from werflow.hmm.fmllr import SatModel, adapt_supervised, adapt_unsupervised
from werflow.lang.phones import Phones
from werflow.lang.words import Transcripts
from werflow.steps.task import Task


def run(task: Task) -> None:
    inputs, kaldi, phones = task.inputs, task.kaldi, Phones(**task.settings["phones"])
    sat = SatModel(*(Path(inputs[name]) for name in SatModel._fields))
    speech, out = (Path(inputs["features"]), inputs["speakers"]), task.outputs["features"]
    if transcripts := inputs.get("transcripts"):
        adapt_supervised(kaldi, phones, sat, *speech, Transcripts(**transcripts), out)
    else:
        graph = Path(inputs["graph"])
        adapt_unsupervised(kaldi, phones, sat.model, sat.unadapted, graph, *speech, out)
