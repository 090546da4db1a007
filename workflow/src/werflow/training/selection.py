"""From a run's checkpoints to the model that is decoded and published. Needs no torch."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from werflow.training.header import (
    ChosenCheckpoint,
    ModelHeader,
    read_model,
    save_model,
)
from werflow.training.history import History
from werflow.training.tables import epochs_csv, res_res

WEIGHTS = "networks."
KEPT = (WEIGHTS, "mean.", "std.", "counts.")


def _place(number: int, header: ModelHeader) -> ChosenCheckpoint:
    position = header.position
    return ChosenCheckpoint(validation=number, epoch=position.epoch, chunk=position.chunk)


def select_model(
    checkpoints: Sequence[str | Path], history: str | Path, average: int, out: Path, *, last: bool
) -> None:
    """The mean of `average` checkpoints: the last ones, or those with the best dev metric.

    Each validation has a checkpoint.
    """
    ranking = range(len(checkpoints))[::-1] if last else History.load(history).ranking
    best, *others = ranking[:average]
    arrays, header = read_model(checkpoints[best], KEPT)
    weights = [n for n, a in arrays.items() if n.startswith(WEIGHTS) and a.dtype.kind == "f"]
    sums = {name: arrays[name].astype(np.float64) for name in weights}
    chosen = [_place(best, header)]
    for number in others:
        more, about = read_model(checkpoints[number], (WEIGHTS,))
        for name in weights:
            sums[name] += more[name]
        chosen.append(_place(number, about))
    arrays |= {name: np.asarray(sums[name] / len(chosen), arrays[name].dtype) for name in weights}
    save_model(out, arrays, header.model_copy(update={"progress": None, "chosen": chosen}))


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
    chosen = [checkpoint.validation for checkpoint in read_model(model, ())[1].chosen or ()]
    shutil.copyfile(model, out)
    epochs.write_text(epochs_csv(record, chosen), encoding="utf-8")
    summary.write_text(res_res(record, training_sets), encoding="utf-8")
