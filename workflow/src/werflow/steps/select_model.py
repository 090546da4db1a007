"""The checkpoint with the lowest dev frame error, or the mean of a few, as decoding needs it."""

import numpy as np

from werflow.data import tensors
from werflow.steps.task import Task
from werflow.training.history import History

KEPT = ("networks.", "mean.", "std.", "counts.")


def run(task: Task) -> None:
    best = History.load(task.inputs["history"]).ranking[: task.settings["average"]]
    arrays, header = tensors.load(task.inputs["checkpoints"][best[0]], KEPT)
    weights = [n for n, a in arrays.items() if n.startswith("networks.") and a.dtype.kind == "f"]
    sums, chosen = {name: np.zeros(arrays[name].shape) for name in weights}, []
    for number in best:
        more, about = tensors.load(task.inputs["checkpoints"][number], ("networks.",))
        for name in weights:
            sums[name] += more[name]
        place = {key: about["progress"][key] for key in ("epoch", "chunk")}
        chosen.append({"validation": number, **place})
    arrays |= {name: np.asarray(sums[name] / len(best), arrays[name].dtype) for name in weights}
    del header["progress"]
    tensors.save(task.outputs["model"], arrays, header | {"chosen": chosen})
