"""What the steps share."""

import time
from collections.abc import Callable
from pathlib import Path

from werflow.hmm.stages import GmmFiles, GmmSize, TrainingChunk
from werflow.lang.phones import Phones
from werflow.lang.words import Transcripts
from werflow.screen import clock, screen
from werflow.steps.task import Task


def previous(task: Task) -> GmmFiles:
    return GmmFiles(*(Path(task.inputs["previous"][name]) for name in GmmFiles._fields))


def train(task: Task, stage: Callable[..., GmmSize], **arguments: object) -> None:
    name, started = f"GMM {task.settings['stage']}", time.monotonic()
    chunks = (
        TrainingChunk(Path(c["features"]), Transcripts(**c["transcripts"]), c.get("speakers"))
        for c in task.inputs["chunks"]
    )
    size = stage(
        task.kaldi,
        Phones(**task.settings["phones"]),
        chunks,
        out=GmmFiles(task.outputs["model"], task.outputs["tree"]),
        progress=lambda done, total: screen.passing(f"{name}: iteration {done}/{total}"),
        **arguments,
    )
    screen.say(f"{name}: {size}, {clock(time.monotonic() - started)}")
