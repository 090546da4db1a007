"""An output for a whole set, as an ark and an scp in order of utterance."""

from werflow.data.outputs import save_output
from werflow.steps.task import Task


def run(task: Task) -> None:
    ark, scp = task.outputs["ark"], task.outputs["scp"]
    save_output(task.inputs["scores"], ark, scp, task.destinations["ark"])
