"""The checkpoint with the lowest dev frame error, less what only training needs."""

from werflow.data import tensors
from werflow.steps.task import Task
from werflow.training.history import History


def run(task: Task) -> None:
    best = History.load(task.inputs["history"]).ranking[0]
    arrays, header = tensors.load(
        task.inputs["checkpoints"][best], ("networks.", "mean.", "std.", "counts.")
    )
    progress = header.pop("progress")
    chosen = [{"validation": best, "epoch": progress["epoch"], "chunk": progress["chunk"]}]
    tensors.save(task.outputs["model"], arrays, header | {"chosen": chosen})
