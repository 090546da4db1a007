"""A model with all that it needs beside its weights: normalisation, counts, the denominator."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.common.tensors import Arrays
from werflow.hmm.targets import Target, part_of
from werflow.kaldi.chain import DenominatorGraph
from werflow.models.graph import Model
from werflow.models.objectives.kernels import Pieces, PlacedNumerators
from werflow.models.packing import Padded
from werflow.training.batching import Batch
from werflow.training.header import (
    ModelHeader,
    read_model,
    save_model,
)
from werflow.training.seeds import seed_everything
from werflow.training.store import Table, row_type
from werflow_runtime.rounding import Matrix
from werflow_runtime.running_mean import subtract_running_mean
from werflow_runtime.settings import Features

STATISTICS = ("mean.", "std.", "counts.", "denominator.", "silence.")


def as_arrays(state: dict[str, Tensor]) -> Arrays:
    return {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in state.items()}


def as_tensors(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


@dataclass
class Acoustic:
    """A network on a device, with its normalisation, its priors and LF-MMI's denominator."""

    model: Model
    header: ModelHeader
    statistics: Arrays
    device: torch.device

    @classmethod
    def create(cls, header: ModelHeader, statistics: Arrays, initialise: bool = True) -> "Acoustic":
        model = Model(header.model, header.dims, header.sizes, initialise)
        if graph := tensors.under("denominator", statistics):
            model.set_denominator(DenominatorGraph(**graph))
        return cls(model, header, statistics, torch.device("cpu"))

    @classmethod
    def from_arrays(cls, arrays: Arrays, header: ModelHeader, device: torch.device) -> "Acoustic":
        statistics = {name: array for name, array in arrays.items() if name.startswith(STATISTICS)}
        self = cls.create(header, statistics, initialise=False)
        weights = {name: array for name, array in arrays.items() if name.startswith("networks.")}
        self.model.load_state_dict(as_tensors(weights))
        self.model.to(device)
        self.device = device
        return self

    @classmethod
    def load(cls, path: str | Path, device: torch.device) -> "Acoustic":
        seed_everything(0)  # a user's network may draw as it is built, or in evaluation
        return cls.from_arrays(*read_model(path, ("networks.", *STATISTICS)), device)

    @property
    def compact(self) -> list[str]:
        """The streams that it was trained on in 16 bits."""
        return self.header.compact

    @property
    def row(self) -> np.dtype[np.void]:
        """The row type of the tables that the model trains on."""
        return row_type(self.header.dims, self.header.sizes, self.model.objective, self.compact)

    def normalised(self, stream: str, frames: Matrix, lengths: Sequence[int]) -> Tensor:
        """A stream's frames of several utterances, on the device and as the networks take them."""
        mean, std = self.statistics[f"mean.{stream}"], self.statistics[f"std.{stream}"]
        settings = self.header.features.get(stream)
        if isinstance(settings, Features) and settings.cmvn == "running":
            utterances = np.split(frames, np.cumsum(lengths)[:-1])
            done = np.concatenate([subtract_running_mean(each, mean) for each in utterances])
            return torch.from_numpy(done).to(self.device)
        # On the device, since an encoder's frames are wide.
        given, centre, spread = (
            torch.from_numpy(np.array(x)).to(self.device) for x in (frames, mean, std)
        )
        return given.float().sub_(centre).div_(spread)

    def arrays(self) -> Arrays:
        return as_arrays(self.model.state_dict()) | self.statistics

    def save(self, path: Path, more: Arrays | None = None) -> None:
        save_model(path, self.arrays() | (more or {}), self.header)

    def adopt(self, network: str, path: str | Path) -> None:
        """Start a network from the weights of the one with its name in another model's file."""
        given = tensors.under(f"networks.{network}", tensors.load(path, ("networks.",))[0])
        ours = self.model.networks[network].state_dict()
        # A network gains its adapters here, and they start as no change.
        given = as_arrays({n: w for n, w in ours.items() if n.startswith("adapters.")}) | given
        for name in sorted(ours.keys() | given.keys()):
            shapes = [
                tuple(side[name].shape) if name in side else "absent" for side in (given, ours)
            ]
            if shapes[0] != shapes[1]:
                raise WerflowError(
                    f"{path}: {network}.{name} is {shapes[0]} there, but {shapes[1]} here. Give "
                    "`pretrained` under train.networks, for just the networks that match."
                )
        self.model.networks[network].load_state_dict(as_tensors(given))

    def log_priors(self, label: str) -> Tensor:
        counts = self.statistics[f"counts.{label}"]
        return torch.from_numpy(np.log(counts / counts.sum())).float().to(self.device)


class Frames:
    """Utterances on the device, normalised, from which batches are spliced as they are needed."""

    def __init__(
        self,
        acoustic: Acoustic,
        table: Table,
        lengths: Sequence[int],
        targets: Sequence[Target] | None = None,
    ) -> None:
        """`targets` has each utterance's, to train or validate under a sequence objective."""
        device, context = acoustic.device, acoustic.model.config.context
        self.features: dict[str, Tensor] = {}
        for name, dim in acoustic.header.dims.items():
            if table[name].shape[1] != dim:
                raise WerflowError(
                    f"stream {name!r} has {table[name].shape[1]} columns here, but the model was "
                    f"trained on {dim}. Make all sets' features with the same settings."
                )
            self.features[name] = acoustic.normalised(name, table[name], lengths)
        labels = (name for name in acoustic.header.sizes if name in (table.dtype.names or ()))
        self._labels = {n: torch.from_numpy(table[n].astype(np.int64)).to(device) for n in labels}
        self._offsets = {
            name: torch.arange(-left, right + 1, device=device)
            for name, (left, right) in context.items()
            if left or right
        }
        ends = np.cumsum(lengths)
        bounds = np.repeat(np.stack([ends - lengths, ends - 1], axis=1), lengths, axis=0)
        self._bounds = torch.from_numpy(bounds).to(device)
        self._targets, self._lengths, self._starts = targets, lengths, ends - lengths
        self._subsampling = acoustic.model.config.subsampling if targets else 1

    @cached_property
    def _numerators(self) -> PlacedNumerators | None:
        if not self._targets:
            return None
        device = self._bounds.device
        return PlacedNumerators(self._targets, self._lengths, self._subsampling, device)

    def padded_targets(self, rows: Tensor, lengths: Padded) -> Pieces | None:
        """As `targets`, but found on the device."""
        return self._numerators.pieces(rows[:: lengths.frames]) if self._numerators else None

    def targets(self, batch: Batch | None) -> list[Target] | None:
        """The target of each of a batch's sequences. None where the labels are frames'."""
        if not (self._targets and batch and batch.lengths and batch.utterances):
            return None
        lengths, step = np.array(batch.lengths), self._subsampling
        firsts = batch.rows[np.cumsum(lengths) - lengths] - self._starts[batch.utterances]
        return [
            part_of(self._targets[utterance], first // step, -(-length // step))
            for utterance, first, length in zip(batch.utterances, firsts, lengths, strict=True)
        ]

    def take(self, rows: Tensor) -> dict[str, Tensor]:
        """The model's inputs for some rows. Context repeats an utterance's edge frames."""
        inputs = {name: labels.index_select(0, rows) for name, labels in self._labels.items()}
        bounds = self._bounds.index_select(0, rows) if self._offsets else rows
        for name, features in self.features.items():
            wanted = rows
            if name in self._offsets:
                wanted = (rows[:, None] + self._offsets[name]).clamp_(bounds[:, :1], bounds[:, 1:])
            inputs[name] = features.index_select(0, wanted.view(-1)).view(len(rows), -1)
        return inputs
