"""A preset's model and a chunk of noise to train it on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from pydantic import JsonValue

from werflow.config.epoch import Epoch
from werflow.config.experiment import Experiment
from werflow.config.load import resolve
from werflow.config.model import Objective
from werflow.config.presets import PRESETS
from werflow.config.presets.sequence import SEQUENCE_PRESETS
from werflow.config.presets.speech import TrainingSpeech
from werflow.hmm.targets import Target
from werflow.tools.gpucheck import supervision
from werflow.training import loop
from werflow.training.acoustic import Acoustic, Frames
from werflow.training.batching import Batch, Integers
from werflow.training.header import (
    ModelHeader,
)
from werflow.training.optimizers import Optimizers
from werflow.training.store import Table, row_type
from werflow_runtime.settings import Features

WIDTH = 40
ON_ENCODERS = ("pretrained", "fine_tuned")
ENCODER_LAYER: dict[str, JsonValue] = {
    "model_type": "wav2vec2",
    "num_hidden_layers": 1,
    "hidden_size": WIDTH // 2,
    "intermediate_size": WIDTH,
    "num_attention_heads": 2,
    "num_conv_pos_embedding_groups": 2,
}


@dataclass(frozen=True)
class Case:
    """A preset's model, with the sizes of some noise to train it on."""

    preset: str
    lengths: Integers
    """The utterances' frames."""
    classes: int
    encoder: Mapping[str, JsonValue] = field(default_factory=dict)
    train: Mapping[str, JsonValue] = field(default_factory=dict)
    hours: float = 1
    """For the presets that follow the amount of speech."""
    front: Mapping[str, JsonValue] = field(default_factory=dict)
    """Changes to the convolutions, where the preset has some."""

    def _networks(self) -> dict[str, JsonValue]:
        """Without dropout in the encoder, nothing else is left to chance either."""
        encoder, dropout = dict(self.encoder), self.encoder.get("dropout", 0.1)
        if self.preset not in ON_ENCODERS:
            model = PRESETS[self.preset](TrainingSpeech())["model"]
            kinds = () if dropout else model["networks"].items()
            jittery = [name for name, network in kinds if network["type"] == "subsample"]
            front = {"front": dict(self.front)} if "front" in model["networks"] else {}
            return {"encoder": encoder, **front, **{name: {"jitter": False} for name in jittery}}
        # With two parts the mix's gradient is one number, whose relative error has no bound.
        networks: dict[str, JsonValue] = {"top": encoder, "mix": {"parts": 4, "dropout": dropout}}
        if self.preset == "fine_tuned":
            rates = {f"{part}_dropout": dropout for part in ("hidden", "attention", "activation")}
            networks["encoder_top"] = {"architecture": ENCODER_LAYER | rates}
        return networks

    def config(self, device: str) -> Experiment:
        given: dict[str, JsonValue] = {"datasets": {"train": "a", "dev": "b"}, "device": device}
        given["model"] = {"preset": self.preset, "networks": self._networks()}
        train = {**self.train}
        if self.preset in ON_ENCODERS:  # noise takes the place of two layers' outputs
            given["encoder"] = {"name": "unread"}
        if self.preset == "fine_tuned":
            train["networks"] = {"encoder_top": {"frozen_epochs": 0}}
        return resolve(given | {"train": train}).sized("default", TrainingSpeech(self.hours))

    @cached_property
    def dims(self) -> dict[str, int]:
        return dict.fromkeys(self.config("cpu").feature_streams, WIDTH)

    @cached_property
    def objective(self) -> Objective:
        return self.config("cpu").model.objective

    def table(self) -> Table:
        random = np.random.default_rng(0)
        table = np.empty(self.lengths.sum(), row_type(self.dims, ["pdf"], self.objective))
        for name in self.dims:
            table[name] = random.standard_normal((len(table), WIDTH), np.float32)
        if self.objective == "frames":
            table["pdf"] = random.integers(self.classes, size=len(table))
        return table

    def targets(self) -> list[Target] | None:
        if self.objective == "frames":
            return None
        random, step = np.random.default_rng(0), self.config("cpu").model.subsampling
        lengths = -(-self.lengths // step)
        return [supervision.target(self.objective, n, self.classes, random) for n in lengths]

    def acoustic(self) -> Acoustic:
        """The same weights each time."""
        header = ModelHeader(
            model=self.config("cpu").model,
            dims=self.dims,
            sizes={"pdf": self.classes},
            features=dict.fromkeys(self.dims, Features(type="fbank", deltas=0, sample_rate=16000)),
        )
        statistics = {f"mean.{name}": np.zeros(WIDTH, "f") for name in self.dims}
        statistics |= {f"std.{name}": np.ones(WIDTH, "f") for name in self.dims}
        if self.objective == "lfmmi":
            graph = supervision.denominator(self.classes)._asdict()
            statistics |= {f"denominator.{name}": array for name, array in graph.items()}
        torch.manual_seed(0)
        acoustic = Acoustic.create(header, statistics)
        for weight in acoustic.model.parameters():
            if weight.ndim == 1 or not weight.any():  # ones and zeros would hide mistakes
                weight.data += 0.1 * torch.randn_like(weight)
        return acoustic


class CaseRun:
    """A case on a device, ready to train."""

    def __init__(
        self, case: Case, device: torch.device, dtype: torch.dtype = torch.float32
    ) -> None:
        self.case, self.device = case, device
        self.epoch = Epoch.of(case.config(device.type), 1, 1)
        acoustic = case.acoustic()
        self.model, acoustic.device = acoustic.model.to(device, dtype), device
        self.frames = Frames(acoustic, case.table(), case.lengths.tolist(), case.targets())
        self.frames.features = {name: x.to(dtype) for name, x in self.frames.features.items()}
        self.optimizers = Optimizers(self.model, self.epoch.networks, {})

    def batches(self) -> list[Batch]:
        return loop.prepare(self.model, self.case.lengths, self.epoch, 1)

    def train(self) -> None:
        model, epoch, batches = self.model, self.epoch, self.batches()
        loop.train(
            model, self.optimizers, self.frames, batches, epoch.rates, epoch, 1, lambda *_: None
        )


def small_encoder(preset: str) -> dict[str, JsonValue]:
    """Changes that make a preset small. The size is no multiple of a warp's."""
    shallow: dict[str, JsonValue] = {"layers": 2, "bottleneck": 16, "dilation": 1}
    return {"size": 40, **(shallow if preset in SEQUENCE_PRESETS else {})}
