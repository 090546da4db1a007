"""Corrupting a stored chunk, and lengthening its targets by the pauses that it gains."""

from typing import NamedTuple

import numpy as np

from werflow.config.data import MAIN_STREAM
from werflow.config.epoch import Epoch
from werflow.hmm.targets import Target
from werflow.kaldi.chain import ARC, with_silence
from werflow.training.acoustic import Acoustic
from werflow.training.batching import Integers
from werflow.training.corruption.recordings import Recordings
from werflow.training.corruption.utterances import Corrupted, corrupt, noise_alone
from werflow.training.store import Table
from werflow_runtime.running_mean import LogMel
from werflow_runtime.settings import Features

RANDOM_STREAM = 2  # not the batches' or the masks'


class Utterances(NamedTuple):
    """A chunk in memory."""

    table: Table
    lengths: Integers
    targets: list[Target] | None


def _pause_step(acoustic: Acoustic) -> int | None:
    """The frames that a pause is a multiple of. None if labels or other streams cannot follow."""
    model, knows_silence = acoustic.model, len(acoustic.statistics.get("silence.pdfs", ()))
    alone = len(acoustic.header.dims) == 1
    return (
        model.config.subsampling if alone and (model.objective == "ctc" or knows_silence) else None
    )


def _targets(
    acoustic: Acoustic, stored: list[Target], changed: list[Corrupted], noises: list[LogMel]
) -> list[Target]:
    """The targets of utterances that have gained pauses, and then those of noise alone."""
    if acoustic.model.objective == "ctc":
        return stored + [stored[0][:0]] * len(noises)
    step, (first, loop) = acoustic.model.config.subsampling, acoustic.statistics["silence.pdfs"]
    one_frame = np.array([(0, 0, 1, first, 0)], ARC)
    return [
        with_silence(arcs, utterance.before // step, utterance.after // step, first, loop)
        for arcs, utterance in zip(stored, changed, strict=True)
    ] + [with_silence(one_frame, 0, (len(noise) - 1) // step, first, loop) for noise in noises]


def corrupt_chunk(
    stored: Utterances, acoustic: Acoustic, recordings: Recordings, epoch: Epoch, chunk: int
) -> Utterances:
    """The chunk with this epoch's corruption, which the seed and its place in the run decide."""
    features = acoustic.header.features.get(MAIN_STREAM)
    if not epoch.corrupt or not isinstance(features, Features):
        return stored
    random = np.random.default_rng([epoch.seed, epoch.number, chunk, RANDOM_STREAM])
    clean = np.split(stored.table[MAIN_STREAM], np.cumsum(stored.lengths)[:-1])
    step, targets = _pause_step(acoustic), stored.targets
    changed = corrupt(clean, features, epoch.corrupt, recordings, step, random)
    frames = [utterance.frames for utterance in changed]
    if step and targets:
        noises = noise_alone(clean, features, epoch.corrupt, recordings, random)
        frames, targets = frames + noises, _targets(acoustic, targets, changed, noises)
    lengths = np.array([len(utterance) for utterance in frames])
    table = np.resize(stored.table, lengths.sum())
    table[MAIN_STREAM] = np.concatenate(frames)
    return Utterances(table, lengths, targets)
