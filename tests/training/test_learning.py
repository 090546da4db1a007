"""Every preset learns real speech, through the same loop and checkpoints as the workflow."""

import numpy as np
import pytest
import torch

from support import raw_features, read_table
from werflow.config.data import Features
from werflow.config.epoch import Epoch, Halving, Steering
from werflow.config.load import resolve
from werflow.config.presets.frames import FRAME_PRESETS
from werflow.training import inference, loop
from werflow.training.acoustic import Acoustic, Frames
from werflow.training.header import (
    ModelHeader,
    read_model,
)
from werflow.training.history import History, Measures, Position
from werflow.training.optimizers import Optimizers
from werflow.training.store import Index, gather, row_type

UTTERANCES = 60


def speech(trained, name, raw):
    """Utterances with their frame labels, from the finished run's first stored chunks."""
    rows, audio = [], read_table(trained / f"data/{name}/wav.scp")
    for path in sorted((trained / "results/work/default/chunks" / name).glob("*.json")):
        index = Index.load(path)
        table = gather([path.with_suffix(".bin")], index.row, [(0, 0, sum(index.frames))])
        each = zip(index.ids, np.split(table, index.starts[1:]), index.labelled, strict=True)
        rows += [(key, part) for key, part, labelled in each if labelled]
    rows = rows[:UTTERANCES]
    matrices = [part["features"] for _, part in rows]
    if raw:
        settings = Features(type="waveform", sample_rate=8000)
        matrices = [raw_features(trained / audio[key], settings) for key, _ in rows]
    table = np.empty(sum(map(len, matrices)), row_type({"features": matrices[0].shape[1]}, ["pdf"]))
    table["features"], table["pdf"] = np.vstack(matrices), np.hstack([p["pdf"] for _, p in rows])
    return table, [len(matrix) for matrix in matrices], index.sizes


def start(trained, preset, **train):
    sets = {"datasets": {"train": "a", "dev": "b"}}
    config = resolve(sets | {"model": preset, "train": train}).experiments["default"]
    raw = config.features.type == "waveform"
    table, lengths, sizes = speech(trained, "train", raw)
    model = config.model.model_dump(mode="json")
    if raw:
        model["networks"]["encoder"]["sample_rate"] = 8000
    header = {"model": model, "dims": {"features": table["features"].shape[1]}, "sizes": sizes}
    statistics = {
        "mean.features": table["features"].mean(0),
        "std.features": table["features"].std(0),
        "counts.pdf": np.ones(sizes["pdf"]),
    }
    torch.manual_seed(0)
    return config, Acoustic.create(ModelHeader(**header), statistics), table, lengths


def train_epoch(config, acoustic, table, lengths, epoch, optimizers=None, state=None):
    short = {"seed": 0, "max_length": 40 if config.model.sequential else None}
    settings = Epoch.of(config, epoch, 1).model_copy(update=short)
    optimizers = optimizers or Optimizers(acoustic.model, settings.networks, state or {})
    batches = loop.prepare(acoustic.model, np.array(lengths), settings, 1)
    parts = acoustic.model, optimizers, Frames(acoustic, table, lengths), batches
    loop.train(*parts, settings.rates, settings, 1, lambda *_: None)
    return optimizers


@pytest.mark.parametrize("preset", FRAME_PRESETS)
def test_a_preset_learns(trained, preset):
    config, acoustic, table, lengths = start(trained, preset)
    optimizers = None
    for epoch in (1, 2, 3):
        optimizers = train_epoch(config, acoustic, table, lengths, epoch, optimizers)
    dev, dev_lengths, _ = speech(trained, "dev", config.features.type == "waveform")
    guesses = np.vstack(inference.scores(acoustic, dev, dev_lengths, "posteriors")).argmax(1)
    assert np.bincount(dev["pdf"]).max() / len(dev) < 0.1  # what guessing would get
    assert (guesses == dev["pdf"]).mean() > 0.35


@pytest.mark.parametrize(
    ("preset", "optimizer"),
    [
        ("ligru", {"type": "rmsprop", "momentum": 0.5, "centered": True}),
        ("ligru", {"type": "adamw", "amsgrad": True}),
        ("tdnnf", {"type": "muon"}),
        ("cnn", {"type": "sgd", "momentum": 0.9}),
    ],
)
def test_a_checkpoint_between_chunks_changes_no_bit(trained, tmp_path, preset, optimizer):
    config, straight, table, lengths = start(trained, preset, optimizer=optimizer, lr=0.001)
    data = table[: sum(lengths[:5])], lengths[:5]
    optimizers = train_epoch(config, straight, *data, 1)
    straight.save(tmp_path / "a", optimizers.state())
    train_epoch(config, straight, *data, 2, optimizers)
    arrays, header = read_model(tmp_path / "a")
    resumed = Acoustic.from_arrays(arrays, header, torch.device("cpu"))
    train_epoch(config, resumed, *data, 2, state=arrays)
    torch.testing.assert_close(
        resumed.model.state_dict(), straight.model.state_dict(), rtol=0, atol=0
    )


def test_the_rate_halves_from_the_second_validation_on():
    history, scales = History(), []
    steering = Steering(halving={"net": Halving(factor=0.5, threshold=0.001)}, patience=None)
    sums = dict.fromkeys(("loss", "error", "frames", "seconds"), 1)
    position = Position(epoch=1, chunk=1, sums=sums, rates=[])
    for error in (0.5, 0.4, 0.3999, 0.41, 0.3):
        history.add(position.validated({"a": Measures(loss=1, error=error, frames=10)}), steering)
        scales.append(history.scales.get("net", 1))
    assert scales == [1, 1, 0.5, 0.25, 0.25]
