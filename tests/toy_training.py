"""A tiny model and chunk of noise, for tests of the training loop's arithmetic."""

import numpy as np
import torch

from werflow.config.epoch import Epoch
from werflow.config.load import resolve
from werflow.training import loop
from werflow.training.acoustic import Acoustic, Frames
from werflow.training.header import (
    ModelHeader,
)
from werflow.training.optimizers import Optimizers
from werflow.training.store import row_type

LENGTHS = np.array([9, 4, 12, 7, 1])
WIDTH, CLASSES = 3, 5


class Toy:
    def __init__(self, preset="mlp", encoder=None, model=None, device="cpu", **train):
        small = {"size": 8, "dropout": 0} | (encoder or {})
        model = model or {"preset": preset, "networks": {"encoder": small}}
        given = {"datasets": {"train": "a", "dev": "b"}, "model": model, "train": train}
        config = resolve(given).experiments["default"]
        self.epoch = Epoch.of(config, 1, 1)
        self.rates = self.epoch.rates
        random = np.random.default_rng(0)
        table = np.empty(LENGTHS.sum(), row_type({"features": WIDTH}, ["pdf"]))
        table["features"] = random.normal(size=(len(table), WIDTH))
        table["pdf"] = random.integers(CLASSES, size=len(table))
        header = ModelHeader(model=config.model, dims={"features": WIDTH}, sizes={"pdf": CLASSES})
        statistics = {"mean.features": np.zeros(WIDTH, "f"), "std.features": np.ones(WIDTH, "f")}
        torch.manual_seed(0)
        self.acoustic = Acoustic.create(header, statistics)
        self.model = self.acoustic.model
        for weight in self.model.parameters():  # gains of 1 and biases of 0 would hide mistakes
            weight.data += 0.2 * torch.randn_like(weight)
        self.model.to(device)
        self.acoustic.device = torch.device(device)
        self.frames = Frames(self.acoustic, table, LENGTHS.tolist())
        self.optimizers = Optimizers(self.model, self.epoch.networks, {})

    def batches(self):
        return loop.prepare(self.model, LENGTHS, self.epoch, 1)

    def train(self, **options):
        parts = self.model, self.optimizers, self.frames, self.batches(), self.rates
        return loop.train(*parts, self.epoch, 1, lambda *_: None, **options)
