"""What a training job and a validation are told of the config.

These values go into job keys, so they hold only what changes a result: an epoch knows nothing of
later epochs, nor how many there are unless the decay depends on it.
"""

import math
from typing import Literal, Self

from werflow.config.base import Section
from werflow.config.experiment import Experiment
from werflow.config.schedule import value_at
from werflow.config.train import Corrupt, NetworkTraining, Optimizer, SpecAugment

UNLIMITED = 2**31  # CTC's labels have no times, so an utterance cannot be cut


class NetworkEpoch(Section):
    """One network's settings, with its schedules read at one epoch."""

    optimizer: Optimizer
    rate: float
    dropout: tuple[float, ...]
    """Empty to keep the model's own."""
    freeze: bool

    @classmethod
    def of(cls, config: Experiment, name: str, epoch: int) -> Self:
        network = config.train.of(name)
        return cls(
            optimizer=network.optimizer,
            rate=value_at(network.rate, epoch),
            dropout=tuple(value_at(rate, epoch) for rate in config.dropout_of(name)),
            freeze=network.frozen_in(epoch),
        )


def _length_limit(config: Experiment, epoch: int) -> int | None:
    train, step = config.train, config.model.subsampling
    if config.model.objective == "ctc":
        return UNLIMITED
    limit = value_at(train.max_length, epoch)
    if train.start_length:
        limit = min(limit, train.start_length * train.length_growth ** min(epoch - 1, 100))
    return math.ceil(int(limit) / step) * step if config.model.sequential else None


def uses_cuda_graphs(config: Experiment) -> bool:
    """Whether a GPU replays the training steps.

    A user's class must opt in, since a graph would not repeat what it does on the host.
    """
    train = config.train
    if train.cuda_graphs is not None:
        return train.cuda_graphs
    return train.steps_alone and not config.model.user_libraries


class Epoch(Section):
    """The training settings of one epoch, with every schedule read at it."""

    number: int
    """Counted from 1."""
    chunks: int
    seed: int
    device: Literal["auto", "cpu", "cuda"]
    devices: int
    nodes: int
    precision: Literal["fp32", "tf32", "bf16", "auto"]
    cuda_graphs: bool
    batch_size: int
    accumulate: int = 1
    max_length: int | None
    """None for a frame model."""
    clip: float | None
    label_smoothing: float
    spec_augment: SpecAugment | None
    corrupt: Corrupt | None
    """Without its folders, which count by their contents."""
    warmup: float
    cosine: int | None
    """The epoch at whose end a cosine decay reaches zero."""
    networks: dict[str, NetworkEpoch]

    @classmethod
    def of(cls, config: Experiment, number: int, chunks: int) -> Self:
        train, masks = config.train, config.train.spec_augment
        chances = Corrupt(share=train.corrupt.share, pauses=train.corrupt.pauses)
        return cls(
            number=number,
            chunks=chunks,
            seed=config.seed,
            device=config.device,
            devices=train.devices,
            nodes=train.nodes,
            precision=train.precision,
            cuda_graphs=uses_cuda_graphs(config),
            batch_size=int(value_at(train.batch_size, number)),
            accumulate=train.accumulate,
            max_length=_length_limit(config, number),
            clip=train.clip,
            label_smoothing=train.label_smoothing,
            spec_augment=masks if masks.active else None,
            corrupt=chances if chances.active else None,
            warmup=train.warmup,
            cosine=train.epochs if train.decay == "cosine" else None,
            networks={n: NetworkEpoch.of(config, n, number) for n in config.model.networks},
        )

    @property
    def rates(self) -> dict[str, float]:
        """Each network's learning rate, before halving, warm-up and decay."""
        return {name: network.rate for name, network in self.networks.items()}

    def elapsed(self, chunk: int, share: float) -> float:
        """The epochs of training that are done, a share of the way through a chunk."""
        return self.number - 1 + (chunk - 1 + share) / self.chunks


class Halving(Section):
    """The factor on a network's rate when the dev metric improves by less than `threshold`."""

    factor: float
    threshold: float


def _adapts(network: NetworkTraining) -> bool:
    return not (isinstance(network.rate, str) or network.freeze or network.halving_factor == 1)


class Steering(Section):
    """What a validation decides for the training after it."""

    halving: dict[str, Halving]
    """For each network whose rate follows the dev metric."""
    patience: int | None

    @classmethod
    def of(cls, config: Experiment) -> Self:
        train = config.train
        networks = {name: train.of(name) for name in config.model.networks}
        halving = {
            name: Halving(factor=network.halving_factor, threshold=network.improvement_threshold)
            for name, network in networks.items()
            if train.decay == "halving" and _adapts(network)
        }
        return cls(halving=halving, patience=train.patience)

    @property
    def active(self) -> bool:
        """Whether validations steer training. If not, it need not wait for them."""
        return bool(self.halving or self.patience)
