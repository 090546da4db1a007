"""One of the model's outputs for a chunk, as a Kaldi archive."""

from werflow.kaldi.ark import write_ark
from werflow.steps.task import Task
from werflow.training.acoustic import Acoustic
from werflow.training.device import computing
from werflow.training.inference import forward


def run(task: Task) -> None:
    with computing(task.settings["device"], task.threads) as device:
        acoustic = Acoustic.load(task.inputs["model"], device)
        write_ark(
            task.outputs["scores"], forward(acoustic, task.inputs["chunk"], task.settings["output"])
        )
