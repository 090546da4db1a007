"""One GMM stage."""

import time
from pathlib import Path
from typing import Any

from werflow.hmm import parts
from werflow.hmm.gmm import Trainer
from werflow.hmm.phones import Phones
from werflow.hmm.speech import Transcriber
from werflow.steps.progress import clock, screen
from werflow.steps.task import Task

MONOPHONE_FRAMES = 540_000  # an hour and a half is all that so small a model can use


def _realigns(stage: str, iteration: int) -> bool:
    """Often while a flat start's alignments move, seldom once they have settled."""
    if stage == "mono":
        return iteration > 1 and (iteration <= 10 or iteration % (2 if iteration <= 20 else 3) == 0)
    return iteration % 5 == 0


def run(task: Task) -> None:
    started, settings, kaldi = time.monotonic(), task.settings, task.kaldi
    stage, phones, previous = (
        settings["stage"],
        Phones(**settings["phones"]),
        task.inputs["previous"],
    )
    speech: list[parts.Spoken] = []
    lexicon: dict[str, Any] = {}
    for chunk in task.inputs["chunks"]:
        speech += parts.list_speech(Path(chunk["features"]), chunk["transcripts"]["text"])
        lexicon |= chunk["transcripts"]["lexicon"]
    if not previous:
        speech = parts.shortest(speech, MONOPHONE_FRAMES)
    transcriber = Transcriber(kaldi, lexicon, phones)
    dealt = parts.deal(speech, transcriber)
    trainer = Trainer(
        kaldi, phones, transcriber, dealt, task.outputs["model"], task.outputs["tree"]
    )
    if previous:
        trainer.align_with(Path(previous["model"]), Path(previous["tree"]))
        trainer.start_tied(Path(previous["model"]), settings["leaves"])
    else:
        trainer.start_flat(speech[0].dim, dealt[0].features)

    def show(iteration: int) -> None:
        screen.passing(f"GMM {stage}: iteration {iteration}/{settings['iterations']}")

    trainer.reestimate(
        settings["iterations"], settings["gaussians"], lambda n: _realigns(stage, n), show
    )
    sizes = f"{trainer.count('pdfs')} states, {trainer.count('gaussians')} Gaussians"
    screen.say(f"GMM {stage}: {sizes}, {clock(time.monotonic() - started)}")
