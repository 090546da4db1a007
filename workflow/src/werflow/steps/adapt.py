"""A chunk's fMLLR features: from its transcripts, or else from two passes of recognition."""

from pathlib import Path

from werflow.hmm.fmllr import Speakers
from werflow.hmm.phones import Phones
from werflow.hmm.speech import Transcriber, align
from werflow.steps.task import Task


def run(task: Task) -> None:
    inputs, kaldi, phones = task.inputs, task.kaldi, Phones(**task.settings["phones"])
    model, unadapted = Path(inputs["model"]), Path(inputs["unadapted"])
    features = f"ark:{inputs['features']}"
    speakers = Speakers(kaldi, task.scratch, features, inputs["speakers"], phones.silence_list)
    if transcripts := inputs.get("transcripts"):
        transcriber = Transcriber(kaldi, transcripts["lexicon"], phones)
        part = transcriber.part("all", features, transcripts["text"].items())
        transcriber.compile(part, Path(inputs["tree"]), model)
        for fitting in (unadapted, model):
            align(kaldi, part, fitting)
            speakers.follow(part.ark("alignments"), fitting, model)
            part.features = speakers.features
    else:
        speakers.guess(unadapted, model, Path(inputs["graph"]))
    speakers.archive.rename(task.outputs["features"])
