"""The n-grams of an LM in Kaldi's constant form, `G.carpa`, order by order.

After a header, that is an array of 32-bit cells. An n-gram with continuations or a back-off weight
has a state there: its log probability, its back-off weight, its number of continuations, and for
each of those a word and a reference. An odd reference is twice the distance to that n-gram's
state, plus one. An even one is the log probability of an n-gram that needs no state.
"""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from werflow.common.errors import WerflowError

MOST_CELLS = 2**30  # beyond it, references may go through an overflow table


class NgramOrder(NamedTuple):
    """The n-grams of one order, sorted by their histories and then by their last words."""

    words: NDArray[np.integer]
    log_probabilities: NDArray[np.float32]
    """Natural, as are the back-off weights."""
    backoffs: NDArray[np.float32]
    continuations: NDArray[np.int32]
    """How many n-grams of the next order have each as their history."""


class ConstArpa(NamedTuple):
    sentence_marks: tuple[int, int]
    orders: list[NgramOrder]


def _after(data: bytes, token: bytes, start: int = 0) -> int:
    return data.index(token, start) + len(token) + 1


def read_const_arpa(path: Path) -> ConstArpa:
    data = path.read_bytes()
    first, last, _, order = struct.unpack_from("<xixixixi", data, _after(data, b"<LmInfo>"))
    (size,) = struct.unpack_from("<xq", data, position := _after(data, b"<LmStates>"))
    if size >= MOST_CELLS:
        raise WerflowError("its rescoring LM is over 4 GB")
    cells = np.frombuffer(data, "<i4", size, position + 9).copy()  # the copy is aligned
    position = _after(data, b"<LmUnigram>", position + 9 + 4 * size)
    (count,) = struct.unpack_from("<xi", data, position)
    unigrams = np.frombuffer(data, "<i8", count, position + 5)
    words = np.flatnonzero(unigrams)
    states, in_place, orders = unigrams[words] - 1, np.zeros(len(words), np.float32), []
    for _ in range(order):
        stored, floats = states >= 0, cells.view("<f4")
        counts = np.where(stored, cells[states + 2], 0)
        weights = np.where(stored, floats[states], in_place), floats[states + 1] * stored
        orders.append(NgramOrder(words, *weights, counts))
        parents = states.repeat(counts)
        ranks = np.arange(len(parents)) - (counts.cumsum() - counts).repeat(counts)
        words, references = (cells[parents + 3 + 2 * ranks + cell] for cell in (0, 1))
        states = np.where(references & 1, parents + references // 2, -1)
        in_place = references.view("<f4")
    return ConstArpa((first, last), orders)
