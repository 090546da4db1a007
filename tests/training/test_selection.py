"""Which checkpoints make the decoded model."""

import numpy as np
import pytest

from werflow.config.load import resolve
from werflow.config.presets.speech import TrainingSpeech
from werflow.training.header import ModelHeader, read_model, save_model
from werflow.training.history import History, Measures, Position
from werflow.training.selection import select_model

DEV_LOSSES = (0.7, 0.5, 0.55, 0.6)


@pytest.mark.parametrize(
    ("average", "last", "epochs"),
    [(1, False, [2]), (2, False, [2, 3]), (1, True, [4]), (2, True, [4, 3])],
)
def test_the_best_or_the_last_are_averaged(tmp_path, average, last, epochs):
    config = resolve({"datasets": {"train": "a", "dev": "b"}}).sized("default", TrainingSpeech())
    history, paths = History(), []
    for epoch, loss in enumerate(DEV_LOSSES, 1):
        sums = dict.fromkeys(("loss", "error", "frames", "seconds"), 1)
        position = Position(epoch=epoch, chunk=1, sums=sums, rates=[])
        dev = {"dev": Measures(loss=loss, error=0, frames=1)}
        history.rows.append(position.validated(dev, "loss"))
        header = ModelHeader(model=config.model, dims={}, sizes={}, progress=position)
        paths.append(tmp_path / f"{epoch}.safetensors")
        save_model(paths[-1], {"networks.weight": np.full(1, epoch, "f")}, header)
    history.save(tmp_path / "history.json")
    select_model(paths, tmp_path / "history.json", average, tmp_path / "out", last=last)
    arrays, header = read_model(tmp_path / "out")
    assert [chosen.epoch for chosen in header.chosen] == epochs
    assert arrays["networks.weight"] == np.mean(epochs)
