"""Priors from a trained network's own posteriors on training data."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from werflow.training.acoustic import Acoustic
from werflow.training.device import computing
from werflow.training.header import (
    read_model,
    save_model,
)
from werflow.training.inference import BATCH_FRAMES, scores
from werflow.training.seeds import seed_everything
from werflow.training.statistics import COUNT_FLOOR
from werflow.training.store import Index, StoredChunk, Table, runs

SAMPLE_FRAMES = 400_000


def _sample(chunks: Sequence[StoredChunk]) -> Iterator[tuple[Table, list[int]]]:
    indexes = [Index.load(chunk.index) for chunk in chunks]
    step = math.ceil(sum(sum(index.frames) for index in indexes) / SAMPLE_FRAMES)
    for chunk, index in zip(chunks, indexes, strict=True):
        wanted = np.flatnonzero(index.labelled)[::step].tolist()
        for members, table in runs(chunk.frames, index, wanted, BATCH_FRAMES):
            yield table, [index.frames[number] for number in members]


def estimate_priors(
    model: str | Path,
    chunks: Sequence[StoredChunk],
    out: Path,
    *,
    outputs: Mapping[str, str],
    device: str,
    threads: int,
) -> None:
    """Write the model with sums of posteriors in place of its label counts.

    `outputs` names the output that is summed for each label stream.
    """
    arrays, header = read_model(model)
    with computing(device, threads) as where:
        seed_everything(0)  # as in `Acoustic.load`
        acoustic = Acoustic.from_arrays(arrays, header, where)
        priors = {label: acoustic.log_priors(label).cpu().numpy() for label in outputs}
        counts = {label: np.full(len(priors[label]), COUNT_FLOOR) for label in outputs}
        for table, lengths in _sample(chunks):
            for label, output in outputs.items():
                for matrix in scores(acoustic, table, lengths, output):
                    counts[label] += np.exp(matrix + priors[label]).sum(axis=0, dtype=np.float64)
    save_model(out, arrays | {f"counts.{label}": counts[label] for label in counts}, header)
