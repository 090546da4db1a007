"""An experiment's model and its training record, under the experiment's name."""

import shutil

from werflow.data import tensors
from werflow.steps.task import Task
from werflow.training.history import History
from werflow.training.tables import epochs_csv, res_res


def run(task: Task) -> None:
    history = History.load(task.inputs["history"])
    chosen = [each["validation"] for each in tensors.load(task.inputs["model"], ())[1]["chosen"]]
    shutil.copyfile(task.inputs["model"], task.outputs["model"])
    task.outputs["epochs"].write_text(epochs_csv(history, chosen), encoding="utf-8")
    task.outputs["summary"].write_text(res_res(history, task.settings["sets"]), encoding="utf-8")
