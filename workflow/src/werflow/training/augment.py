"""SpecAugment's time and feature masks (Park et al., 2019), and a warp of the frequencies."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from werflow.config.epoch import Epoch
from werflow.config.train import SpecAugment
from werflow.training.batching import Integers
from werflow.training.corruption.mel import bin_centres
from werflow.training.header import (
    StreamSettings,
)
from werflow_runtime.settings import Features

RANDOM_STREAM = 1  # not the batches', so that masks leave their order alone


def _runs(
    sizes: Integers, widest: Integers, counts: Integers | int, random: np.random.Generator
) -> NDArray[np.bool_]:
    """Spans of these sizes, end to end: true on `counts` runs in each, which may overlap."""
    widths = random.integers(0, widest + 1, (np.max(counts), len(sizes)))
    widths *= np.arange(len(widths))[:, None] < counts
    starts = np.cumsum(sizes) - sizes + random.integers(0, sizes - widths + 1)
    edges = np.zeros(sizes.sum() + 1, np.int64)
    np.add.at(edges, starts, 1)
    np.add.at(edges, starts + widths, -1)
    return edges.cumsum()[:-1] > 0


def _bins(
    utterances: int,
    width: int,
    stream: StreamSettings,
    masks: SpecAugment,
    random: np.random.Generator,
) -> NDArray[np.bool_]:
    """(utterances, width): the same bins in the static block and in each block of deltas."""
    if stream.type == "waveform":
        return np.zeros((utterances, width), np.bool_)
    blocks = stream.deltas + 1
    sizes = np.full(utterances, width // blocks)
    hidden = _runs(sizes, sizes.clip(max=masks.feature_width), masks.feature_masks, random)
    return np.tile(hidden.reshape(utterances, -1), blocks)


def _warp(
    matrix: Tensor, stream: Features, lengths: Integers, factors: NDArray[np.float64]
) -> None:
    """Move each utterance's mel bins as if its frequencies were scaled by its factor, in place."""
    bins = matrix.shape[1] // (stream.deltas + 1)
    hertz = bin_centres(stream.rate, bins)
    places = np.interp(hertz / factors[:, None], hertz, np.arange(bins))
    weights = (1 - abs(places[:, None, :] - np.arange(bins)[:, None])).clip(min=0)
    utterances = matrix.split(lengths.tolist())
    for frames, mixing in zip(utterances, torch.from_numpy(weights).to(matrix), strict=True):
        frames.copy_((frames.reshape(-1, bins) @ mixing).view_as(frames))


def mask(
    features: Mapping[str, Tensor],
    streams: Mapping[str, StreamSettings],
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
    counts = np.full(len(lengths), masks.time_masks)
    if masks.time_spacing:  # rounded at random, so that short utterances get their share
        counts += (
            lengths + random.integers(0, masks.time_spacing, len(lengths))
        ) // masks.time_spacing
    frames = _runs(lengths, widest, counts, random)
    for name, matrix in sorted(features.items()):
        stream = streams[name]
        if masks.warp and isinstance(stream, Features) and stream.type == "fbank":
            factors = 1 + masks.warp * random.uniform(-1, 1, len(lengths))
            _warp(matrix, stream, lengths, factors)
        bins = _bins(len(lengths), matrix.shape[1], stream, masks, random)
        hidden = bins.repeat(lengths, axis=0) | frames[:, None] if bins.any() else frames[:, None]
        matrix.masked_fill_(torch.from_numpy(hidden).to(matrix.device), 0)
