"""SpecAugment's time and feature masks (Park et al., 2019)."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from werflow.config.epoch import Epoch
from werflow.config.train import SpecAugment
from werflow.data.batching import Integers
from werflow.data.tensors import Header

RANDOM_STREAM = 1  # not the batches', so that masks leave their order alone


def _runs(
    sizes: Integers, widest: Integers, count: int, random: np.random.Generator
) -> NDArray[np.bool_]:
    """Spans of these sizes, end to end: true on `count` runs in each, which may overlap."""
    widths = random.integers(0, widest + 1, (count, len(sizes)))
    starts = np.cumsum(sizes) - sizes + random.integers(0, sizes - widths + 1)
    edges = np.zeros(sizes.sum() + 1, np.int64)
    np.add.at(edges, starts, 1)
    np.add.at(edges, starts + widths, -1)
    return edges.cumsum()[:-1] > 0


def _bins(
    utterances: int, width: int, stream: Header, masks: SpecAugment, random: np.random.Generator
) -> NDArray[np.bool_]:
    """(utterances, width): the same bins in the static block and in each block of deltas."""
    if stream["type"] == "waveform":
        return np.zeros((utterances, width), np.bool_)
    blocks = stream["deltas"] + 1
    sizes = np.full(utterances, width // blocks)
    hidden = _runs(sizes, sizes.clip(max=masks.feature_width), masks.feature_masks, random)
    return np.tile(hidden.reshape(utterances, -1), blocks)


def mask(
    features: Mapping[str, Tensor],
    streams: Mapping[str, Header],
    lengths: Integers,
    epoch: Epoch,
    chunk: int,
) -> None:
    """Set runs of each utterance's normalised features to 0, their mean, in place.

    All streams lose the same frames, since one could otherwise stand in for another.
    """
    if not (masks := epoch.spec_augment):
        return
    random = np.random.default_rng([epoch.seed, epoch.number, chunk, RANDOM_STREAM])
    widest = (lengths * masks.time_share).astype(np.int64).clip(max=masks.time_width)
    frames = _runs(lengths, widest, masks.time_masks, random)
    for name, matrix in sorted(features.items()):
        bins = _bins(len(lengths), matrix.shape[1], streams[name], masks, random)
        hidden = bins.repeat(lengths, axis=0) | frames[:, None]
        matrix.masked_fill_(torch.from_numpy(hidden).to(matrix.device), 0)
