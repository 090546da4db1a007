"""The order of the training data: utterances into chunks, then frames or sequences into batches."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

SPLIT_ABOVE = 1.25  # times the length limit


@dataclass(frozen=True)
class Batch:
    """The rows of a chunk's table that one training step reads."""

    rows: Integers
    lengths: list[int] | None
    """The lengths of the sequences that the rows form. None for shuffled frames."""
    utterances: list[int] | None = None
    """The utterance that each sequence is, or is a piece of."""


def chunk_members(utterances: int, seed: int, epoch: int, chunk: int, chunks: int) -> Integers:
    """The utterances of one chunk of an epoch. Each epoch deals them anew. `chunk` is from 1."""
    order = np.random.default_rng([seed, epoch]).permutation(utterances)
    return np.sort(np.array_split(order, chunks)[chunk - 1])


def frame_batches(frames: int, size: int, random: np.random.Generator) -> list[Batch]:
    """Batches of shuffled frames, evened out so that none is dropped and no batch is tiny."""
    parts = np.array_split(random.permutation(frames), math.ceil(frames / size))
    return [Batch(rows, None) for rows in parts]


class _Piece(NamedTuple):
    utterance: int
    start: int
    length: int


def _pieces(lengths: Integers, limit: int) -> list[_Piece]:
    pieces, start = [], 0
    for utterance, left in enumerate(lengths.tolist()):
        while left:
            length = limit if left > SPLIT_ABOVE * limit else left
            pieces.append(_Piece(utterance, start, length))
            start, left = start + length, left - length
    return pieces


def sequence_batches(
    lengths: Integers, size: int, limit: int, random: np.random.Generator
) -> list[Batch]:
    """Batches of like lengths in random order, but the longest first: memory runs out at once.

    Equal pieces are shuffled. Otherwise a batch would hold just a few utterances, and batch norm
    would fit their voices and noises, as it cannot in recognition.
    """
    pieces = _pieces(lengths, limit)
    pieces = sorted((pieces[n] for n in random.permutation(len(pieces))), key=lambda p: -p.length)
    batches = [
        Batch(
            np.concatenate([np.arange(start, start + length) for _, start, length in members]),
            [piece.length for piece in members],
            [piece.utterance for piece in members],
        )
        for members in (pieces[n : n + size] for n in range(0, len(pieces), size))
    ]
    return [batches[0], *(batches[1 + n] for n in random.permutation(len(batches) - 1))]


def share_of(batch: Batch, rank: int, processes: int) -> tuple[Batch, int]:
    """One process's frames or sequences of a batch, dealt in turn, and how many frames count.

    All processes must take every step, so one that gets nothing repeats the last, to no effect.

    >>> for rank in (1, 2):
    ...     print(*share_of(Batch(np.arange(5), [3, 2], [0, 1]), rank, 3))
    Batch(rows=array([3, 4]), lengths=[2], utterances=[1]) 2
    Batch(rows=array([3, 4]), lengths=[2], utterances=[1]) 0
    """
    if processes == 1:
        return batch, len(batch.rows)
    members = len(batch.rows if batch.lengths is None else batch.lengths)
    dealt = slice(min(rank, members - 1), None, processes)
    if batch.lengths is None:
        share = Batch(batch.rows[dealt], None)
    else:
        sequences = np.split(batch.rows, np.cumsum(batch.lengths)[:-1])
        utterances = batch.utterances and batch.utterances[dealt]
        share = Batch(np.concatenate(sequences[dealt]), batch.lengths[dealt], utterances)
    return share, len(share.rows) if rank < members else 0
