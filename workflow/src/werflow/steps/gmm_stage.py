"""What the steps that train a GMM share."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from werflow.hmm import parts
from werflow.hmm.gmm import Trainer
from werflow.hmm.phones import Phones
from werflow.hmm.speech import Transcriber
from werflow.screen import clock, screen
from werflow.steps.task import Task

MONOPHONE_FRAMES = 540_000  # an hour and a half is all that so small a model can use
TRANSFORM_AT = (2, 4, 6, 12)  # the iterations before which MLLT or fMLLR is estimated again


class Stage:
    def __init__(self, task: Task) -> None:
        self._started, self._settings = time.monotonic(), task.settings
        self._previous = task.inputs["previous"]
        speech: list[parts.Spoken] = []
        lexicon: dict[str, Any] = {}
        for chunk in task.inputs["chunks"]:
            text, speakers = chunk["transcripts"]["text"], chunk.get("speakers")
            speech += parts.list_speech(Path(chunk["features"]), text, speakers)
            lexicon |= chunk["transcripts"]["lexicon"]
        if not self._previous:
            speech = parts.shortest(speech, MONOPHONE_FRAMES)
        self.dim, phones = speech[0].dim, Phones(**task.settings["phones"])
        transcriber = Transcriber(task.kaldi, lexicon, phones)
        dealt, made = parts.deal(speech, transcriber), task.outputs
        self.trainer = Trainer(task.kaldi, phones, transcriber, dealt, made["model"], made["tree"])

    def align(self) -> Path:
        """Align the parts by the previous stage's model, and return that."""
        model = Path(self._previous["model"])
        self.trainer.align_with(model, Path(self._previous["tree"]))
        return model

    def _realigns(self, iteration: int) -> bool:
        """Often while a flat start's alignments move, seldom once they have settled."""
        if self._previous:
            return iteration % 5 == 0
        return iteration > 1 and (iteration <= 10 or iteration % (2 if iteration <= 20 else 3) == 0)

    def train(self, transform: Callable[[], None] | None = None) -> None:
        settings, trainer = self._settings, self.trainer
        name, iterations = f"GMM {settings['stage']}", settings["iterations"]

        def before(iteration: int) -> None:
            screen.passing(f"{name}: iteration {iteration}/{iterations}")
            if transform and iteration in TRANSFORM_AT:
                transform()

        trainer.reestimate(iterations, settings["gaussians"], self._realigns, before)
        sizes = f"{trainer.count('pdfs')} states, {trainer.count('gaussians')} Gaussians"
        screen.say(f"{name}: {sizes}, {clock(time.monotonic() - self._started)}")
