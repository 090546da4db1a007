"""Utterances to time a model on. They are in memory before the clock starts."""

import numpy as np

from werflow.common.errors import WerflowError
from werflow.tools.bench.catalogue import stored_chunks
from werflow.training.acoustic import Acoustic
from werflow.training.store import Index, StoredChunk, Table, row_type, runs

POOL_FRAMES = 60_000


def synthetic(acoustic: Acoustic, count: int, frames: int, seed: int) -> list[Table]:
    """Gaussian features with the model's own means and deviations, and uniform labels."""
    dims, sizes = acoustic.header.dims, acoustic.header.sizes
    random = np.random.default_rng(seed)
    table = np.empty(count * frames, row_type(dims, sizes))
    for name, dim in dims.items():
        mean, std = (acoustic.statistics[f"{kind}.{name}"] for kind in ("mean", "std"))
        table[name] = random.standard_normal((len(table), dim), np.float32) * std + mean
    for name, size in sizes.items():
        table[name] = random.integers(size, size=len(table))
    return np.split(table, count)


def _check(acoustic: Acoustic, folder: str, index: Index, labelled: bool) -> None:
    for part in ("dims", "sizes") if labelled else ("dims",):
        wanted, held = getattr(acoustic.header, part), getattr(index, part)
        if part == "sizes" and not held:
            raise WerflowError(f"{folder}: these chunks have no labels. Name train's or dev's.")
        if not wanted.items() <= held.items():
            raise WerflowError(
                f"{folder}: these chunks hold {held}, but the model takes {wanted}. Name those "
                "of the run that made it."
            )


def chunks_for(acoustic: Acoustic, folder: str, labelled: bool) -> list[StoredChunk]:
    if not (chunks := stored_chunks(folder)):
        raise WerflowError(f"{folder}: no chunks here, as in results/work/default/chunks/dev.")
    _check(acoustic, folder, Index.load(chunks[0].index), labelled)
    return chunks


def stored(acoustic: Acoustic, folder: str, labelled: bool, limit: int) -> list[Table]:
    """The first utterances of a folder of chunks, up to about `limit` frames."""
    tables, frames = [], 0
    for chunk in chunks_for(acoustic, folder, labelled):
        index = Index.load(chunk.index)
        wanted = [n for n, has in enumerate(index.labelled) if has or not labelled]
        for _, table in runs(chunk.frames, index, wanted, 1):
            tables.append(table)
            if (frames := frames + len(table)) >= limit:
                return tables
    if not tables:
        raise WerflowError(f"{folder}: no utterance here has labels.")
    return tables
