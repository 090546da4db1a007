"""A preset's model and a chunk of noise to train it on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from pydantic import JsonValue

from werflow.config.epoch import Epoch
from werflow.config.experiment import Experiment
from werflow.config.load import resolve
from werflow.data.batching import Batch, Integers
from werflow.data.store import Table, row_type
from werflow.training import loop
from werflow.training.acoustic import Acoustic, Frames
from werflow.training.optimizers import Optimizers

WIDTH = 40


@dataclass(frozen=True)
class Case:
    preset: str
    lengths: Integers
    """Of the utterances."""
    classes: int
    encoder: Mapping[str, JsonValue] = field(default_factory=dict)
    train: Mapping[str, JsonValue] = field(default_factory=dict)

    def config(self, device: str) -> Experiment:
        model = {"preset": self.preset, "networks": {"encoder": dict(self.encoder)}}
        given = {"datasets": {"train": "a", "dev": "b"}, "device": device, "model": model}
        return resolve(given | {"train": dict(self.train)}).experiments["default"]

    def table(self) -> Table:
        random = np.random.default_rng(0)
        table = np.empty(self.lengths.sum(), row_type({"features": WIDTH}, ["pdf"]))
        table["features"] = random.standard_normal((len(table), WIDTH), np.float32)
        table["pdf"] = random.integers(self.classes, size=len(table))
        return table

    def acoustic(self) -> Acoustic:
        """The same weights each time."""
        model = self.config("cpu").model.model_dump(mode="json")
        shapes = {"dims": {"features": WIDTH}, "sizes": {"pdf": self.classes}}
        statistics = {"mean.features": np.zeros(WIDTH, "f"), "std.features": np.ones(WIDTH, "f")}
        torch.manual_seed(0)
        acoustic = Acoustic.create(shapes | {"model": model, "features": {}}, statistics)
        for weight in acoustic.model.parameters():
            if weight.ndim == 1:  # gains of 1 and biases of 0 would hide mistakes
                weight.data += 0.1 * torch.randn_like(weight)
        return acoustic


class Trial:
    """A case on a device, ready to train."""

    def __init__(
        self, case: Case, device: torch.device, dtype: torch.dtype = torch.float32
    ) -> None:
        self.case, self.device = case, device
        self.epoch = Epoch.of(case.config(device.type), 1, 1)
        acoustic = case.acoustic()
        self.model, acoustic.device = acoustic.model.to(device, dtype), device
        self.frames = Frames(acoustic, case.table(), case.lengths.tolist())
        self.frames.features = {name: x.to(dtype) for name, x in self.frames.features.items()}
        self.optimizers = Optimizers(self.model, self.epoch.networks, {})

    def batches(self) -> list[Batch]:
        return loop.prepare(self.model, self.case.lengths, self.epoch, 1)

    def train(self) -> None:
        parts = self.model, self.optimizers, self.frames, self.batches()
        loop.train(*parts, self.epoch.rates, self.epoch, 1, lambda *_: None)
