"""Training a network, a chunk at a time, and its forward passes."""

from typing import Literal

from werflow.common.files import link_or_copy
from werflow.config.data import Features
from werflow.config.epoch import Epoch, Steering
from werflow.config.model import ModelConfig
from werflow.engine.code import Code
from werflow.engine.inputs import Bulk, File
from werflow.engine.step import Files, Job, Step, Unkeyed
from werflow.steps.base import named_paths, optional, paths
from werflow.steps.features import Table
from werflow.training.corruption.recordings import write_recordings
from werflow.training.header import (
    AdaptedFeatures,
    StreamSettings,
)
from werflow.training.progress import Progress
from werflow.training.selection import select_model

Device = Literal["auto", "cpu", "cuda"]


def wants_gpu(device: Device, offered: bool) -> bool:
    return device == "cuda" or (device == "auto" and offered)


class NetworkStep(Step):
    """A step that runs a saved network on one device."""

    networks: Code
    device: Device

    def gpus(self, offered: bool) -> int:
        return int(wants_gpu(self.device, offered))


class InitModel(Step):
    """The seeded or pretrained weights."""

    model: ModelConfig
    networks: Code
    features: dict[str, Features]
    gmm_features: Features | None
    """What `fmllr` features are made from."""
    seed: int
    statistics: File
    counts: dict[str, File]
    pretrained: dict[str, File]
    denominator: File | None

    class Outputs(Files):
        checkpoint: File

    def _stream_settings(self, features: Features) -> StreamSettings:
        if features.type == "fmllr" and self.gmm_features:
            return AdaptedFeatures(source=self.gmm_features)
        return features

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.training.start import init_model

        init_model(
            self.model,
            out.checkpoint.path,
            features={name: self._stream_settings(f) for name, f in self.features.items()},
            seed=self.seed,
            statistics=self.statistics.path,
            counts=named_paths(self.counts),
            pretrained=named_paths(self.pretrained),
            denominator=optional(self.denominator),
        )


class NoiseAndRooms(Step):
    """The user's recordings for `train.corrupt`, as mel energies."""

    noises: list[File]
    rooms: list[File]
    features: Features

    class Outputs(Files):
        recordings: File

    def run(self, out: Outputs, job: Job) -> None:
        write_recordings(paths(self.noises), paths(self.rooms), self.features, out.recordings.path)


class TrainChunk(Step):
    """One chunk of one epoch: a checkpoint in, a checkpoint out."""

    counts_down = True

    checkpoint: File
    history: File | None
    statistics: File
    tables: Bulk
    recordings: File | None
    networks: Code
    kernels: list[File]
    """The CUDA sources, which are compiled only under `cuda_graphs`."""
    train: Epoch
    chunk: int
    fresh: bool
    """Whether it is the first chunk since a validation."""
    progress: Unkeyed[Progress]

    class Outputs(Files):
        checkpoint: File

    def gpus(self, offered: bool) -> int:
        return self.train.devices * self.nodes if wants_gpu(self.train.device, offered) else 0

    @property
    def nodes(self) -> int:
        return self.train.nodes

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.training.chunk import train_chunk

        train_chunk(
            self.checkpoint.path,
            out.checkpoint.path,
            epoch=self.train,
            chunk=self.chunk,
            fresh=self.fresh,
            statistics=self.statistics.path,
            tables=self.tables.paths,
            recordings=optional(self.recordings),
            history=optional(self.history),
            progress=self.progress,
            threads=job.threads,
            scratch=job.scratch,
        )


class KeepCheckpoint(Step):
    """A lasting name for a checkpoint, so that validating again need not train again."""

    checkpoint: File

    class Outputs(Files):
        checkpoint: File

    def run(self, out: Outputs, job: Job) -> None:
        link_or_copy(self.checkpoint.path, out.checkpoint.path)


class Validate(NetworkStep):
    """The dev loss and error, which set the next rate."""

    counts_down = True

    checkpoint: File
    history: File | None
    dev: dict[str, list[Table]]
    steering: Steering
    progress: Unkeyed[Progress]
    warn: Unkeyed[bool]

    class Outputs(Files):
        history: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.training.validation import validate

        validate(
            self.checkpoint.path,
            out.history.path,
            history=optional(self.history),
            sets={name: [table.stored() for table in tables] for name, tables in self.dev.items()},
            steering=self.steering,
            device=self.device,
            progress=self.progress,
            warn=self.warn,
            threads=job.threads,
        )


class SelectModel(Step):
    """The checkpoint that did best on dev or came last, or the mean of a few."""

    # Checkpoints come first and in order: Snakemake then recurses one epoch at a time.
    checkpoints: list[File]
    history: File
    average: int
    last: bool

    class Outputs(Files):
        model: File

    def run(self, out: Outputs, job: Job) -> None:
        checkpoints, history = paths(self.checkpoints), self.history.path
        select_model(checkpoints, history, self.average, out.model.path, last=self.last)


class EstimatePriors(NetworkStep):
    """The model, with priors from its own posteriors."""

    model: File
    tables: list[Table]
    outputs: dict[str, str]
    """The output whose posteriors are summed, for each label stream."""

    class Outputs(Files):
        model: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.training.priors import estimate_priors

        estimate_priors(
            self.model.path,
            [table.stored() for table in self.tables],
            out.model.path,
            outputs=self.outputs,
            device=self.device,
            threads=job.threads,
        )


class ForwardChunk(NetworkStep):
    """The network's scores for a chunk, divided by the priors."""

    model: File
    table: Table
    output: str
    packed: bool
    """Whether to store a few bits a score, for the decoder, or else a Kaldi archive of floats."""

    class Outputs(Files):
        scores: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.training.inference import forward_chunk

        forward_chunk(
            self.model.path,
            self.table.stored(),
            out.scores.path,
            output=self.output,
            device=self.device,
            threads=job.threads,
            packed=self.packed,
        )


class ForwardLabelled(ForwardChunk):
    """The scores of a training chunk, which are kept only until it has been aligned by them."""
