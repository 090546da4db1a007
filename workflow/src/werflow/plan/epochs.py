"""What a training job is told of the config's `train`."""

from typing import Any

from werflow.config.experiment import Experiment
from werflow.config.schedule import value_at


def _network_settings(config: Experiment, name: str, epoch: int) -> dict[str, Any]:
    network = config.train.of(name)
    return {
        "optimizer": {"type": network.optimizer.type, **network.optimizer.options},
        "rate": value_at(network.rate, epoch),
        "dropout": [value_at(each, epoch) for each in config.dropout_of(name)],
        "freeze": network.freeze,
    }


def _length_limit(config: Experiment, epoch: int) -> int | None:
    train = config.train
    limit = value_at(train.max_length, epoch)
    if train.start_length:
        limit = min(limit, train.start_length * train.length_growth ** min(epoch - 1, 100))
    return int(limit) if config.model.sequential else None


def epoch_settings(config: Experiment, epoch: int, chunks: int) -> dict[str, Any]:
    """Only this epoch's values, so that a change to later ones leaves it alone."""
    train, masks = config.train, config.train.spec_augment
    return {
        "seed": config.seed,
        "device": config.device,
        "devices": train.devices,
        "precision": train.precision,
        "cuda_graphs": train.cuda_graphs and not config.model.sequential,
        "epoch": epoch,
        "chunks": chunks,
        "batch_size": int(value_at(train.batch_size, epoch)),
        "max_length": _length_limit(config, epoch),
        "clip": train.clip,
        "label_smoothing": train.label_smoothing,
        "spec_augment": masks.model_dump() if masks.time_masks or masks.feature_masks else None,
        "warmup": train.warmup,
        "cosine": train.epochs if train.decay == "cosine" else None,
        "networks": {n: _network_settings(config, n, epoch) for n in config.model.networks},
    }
