"""An experiment's model and its training record, under the experiment's name."""

from werflow.steps.task import Task
from werflow.training.selection import publish_model


def run(task: Task) -> None:
    publish_model(
        task.inputs["model"],
        task.inputs["history"],
        task.settings["sets"],
        out=task.outputs["model"],
        epochs=task.outputs["epochs"],
        summary=task.outputs["summary"],
    )
