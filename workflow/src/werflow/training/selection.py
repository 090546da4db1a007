"""From a run's checkpoints to the model that is decoded and published. Needs no torch."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from werflow.common import tensors
from werflow.training.history import History
from werflow.training.tables import epochs_csv, res_res

WEIGHTS = "networks."
KEPT = (WEIGHTS, "mean.", "std.", "counts.")


def _place(number: int, header: tensors.Header) -> dict[str, int]:
    return {"validation": number, **{key: header["progress"][key] for key in ("epoch", "chunk")}}


def select_model(
    checkpoints: Sequence[str | Path], history: str | Path, average: int, out: Path
) -> None:
    """The mean of the `average` checkpoints with the best dev metric. Each validation has one."""
    best, *others = History.load(history).ranking[:average]
    arrays, header = tensors.load(checkpoints[best], KEPT)
    weights = [n for n, a in arrays.items() if n.startswith(WEIGHTS) and a.dtype.kind == "f"]
    sums = {name: arrays[name].astype(np.float64) for name in weights}
    chosen = [_place(best, header)]
    for number in others:
        more, about = tensors.load(checkpoints[number], (WEIGHTS,))
        for name in weights:
            sums[name] += more[name]
        chosen.append(_place(number, about))
    arrays |= {name: np.asarray(sums[name] / len(chosen), arrays[name].dtype) for name in weights}
    del header["progress"]
    tensors.save(out, arrays, header | {"chosen": chosen})


def publish_model(
    model: str | Path,
    history: str | Path,
    training_sets: Sequence[str],
    *,
    out: Path,
    epochs: Path,
    summary: Path,
) -> None:
    """Copy the model, and write its training record as `epochs.csv` and `res.res`."""
    record = History.load(history)
    chosen = [each["validation"] for each in tensors.load(model, ())[1]["chosen"]]
    shutil.copyfile(model, out)
    epochs.write_text(epochs_csv(record, chosen), encoding="utf-8")
    summary.write_text(res_res(record, training_sets), encoding="utf-8")
