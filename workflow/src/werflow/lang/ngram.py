"""An interpolated, modified Kneser-Ney language model, written in the ARPA format."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from werflow.errors import WerflowError
from werflow.files import replacing

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

START, END = "<s>", "</s>"
START_ID, END_ID = 0, 1
FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)
NEVER = 1e-99  # ARPA files give <s> a log probability of -99


@dataclass
class _Grams:
    """The distinct n-grams of one order. `context` and `suffix` are rows of the order below."""

    context: Ints
    word: Ints
    suffix: Ints
    count: Ints


def write_arpa(sentences: Iterable[Sequence[str]], order: int, path: Path) -> None:
    """Estimate a model whose vocabulary is the words of `sentences`, in any order of sentences.

    The model's order is lower than `order` if no sentence is long enough to fill it.
    """
    if order < 1:
        raise WerflowError(f"a language model's order must be 1 or more, not {order}.")
    vocabulary, tokens = _encode(sentences)
    levels = _count(tokens, len(vocabulary), order)
    probabilities, backoffs = _estimate(levels)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as stream:
        stream.writelines(_arpa_lines(vocabulary, levels, probabilities, backoffs))


def estimate_lm(transcripts: Iterable[str | None], order: int, target: Path) -> None:
    """An n-gram of the training text."""
    write_arpa(((line or "").split() for line in transcripts), order, target)


def _encode(sentences: Iterable[Sequence[str]]) -> tuple[list[str], Ints]:
    """The sorted vocabulary, and all sentences as one run of its indices, with their markers."""
    ids = {START: START_ID, END: END_ID}
    tokens = array("q")
    for sentence in sentences:
        if START in sentence or END in sentence:
            raise WerflowError(
                f"the transcript '{' '.join(sentence)}' holds {START} or {END}, which a language "
                "model keeps for the ends of sentences. Remove them from the text."
            )
        tokens.append(START_ID)
        tokens.extend([ids.setdefault(word, len(ids)) for word in sentence])
        tokens.append(END_ID)
    vocabulary = [START, END, *sorted(ids.keys() - {START, END})]
    if len(vocabulary) == 2:
        raise WerflowError(
            "the training text has no words to estimate a language model from. "
            "Add transcripts, or name an ARPA file with `lm:`."
        )
    rank = np.argsort([ids[word] for word in vocabulary])
    return vocabulary, rank[np.frombuffer(tokens, np.int64)]


def _count(tokens: Ints, size: int, order: int) -> list[_Grams]:
    """Kneser-Ney counts: below the top order, the number of distinct words that come before."""
    root = np.zeros(size, np.int64)
    levels = [_Grams(root, np.arange(size), root, np.bincount(tokens))]
    ends = np.arange(len(tokens))  # where an n-gram of the current order ends
    row_at = tokens.copy()
    while len(levels) < order:
        ends = ends[tokens[ends] != END_ID] + 1
        if not len(ends):
            break
        keys, rows, counts = np.unique(
            row_at[ends - 1] * size + tokens[ends], return_inverse=True, return_counts=True
        )
        suffix = np.empty_like(keys)
        suffix[rows] = row_at[ends]
        row_at[ends] = rows
        below = levels[-1]
        preceded = np.bincount(suffix, minlength=len(below.count))
        # Nothing precedes an n-gram that opens with <s>, so it keeps its plain count.
        below.count = np.where(preceded > 0, preceded, below.count)
        levels.append(_Grams(keys // size, keys % size, suffix, counts))
    levels[0].count[START_ID] = 0
    return levels


def _discounts(counts: Ints) -> Floats:
    """What to take from counts of 0, 1, 2 and more: Chen and Goodman's estimate, if it exists."""
    seen = np.bincount(np.minimum(counts, 5), minlength=5)[1:5]
    if seen.all():
        times = np.arange(1, 4)
        estimate = times - (times + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
        if (estimate > 0).all():
            return np.concatenate([[0.0], estimate])
    return np.array(FALLBACK_DISCOUNTS)


def _estimate(levels: list[_Grams]) -> tuple[list[Floats], list[Floats]]:
    """Each n-gram's probability and back-off weight, which is 1 if nothing follows it."""
    lower = np.array([1 / (len(levels[0].word) - 1)])  # uniform over all words but <s>
    probabilities, weights = [], []
    for grams in levels:
        discount = _discounts(grams.count)[np.minimum(grams.count, 3)]
        total = np.bincount(grams.context, grams.count, len(lower))
        freed = np.bincount(grams.context, discount, len(lower))
        weight = np.divide(freed, total, out=np.ones(len(lower)), where=total > 0)
        kept = (grams.count - discount) / total[grams.context]
        lower = kept + weight[grams.context] * lower[grams.suffix]
        probabilities.append(lower)
        weights.append(weight)
    probabilities[0][START_ID] = NEVER
    return probabilities, [*weights[1:], np.ones(len(lower))]


def _arpa_lines(
    vocabulary: list[str], levels: list[_Grams], probabilities: list[Floats], backoffs: list[Floats]
) -> Iterator[str]:
    yield "\\data\\\n"
    for order, grams in enumerate(levels, 1):
        yield f"ngram {order}={len(grams.word)}\n"
    names = vocabulary
    for index, grams in enumerate(levels):
        yield f"\n\\{index + 1}-grams:\n"
        if index:
            pairs = zip(grams.context.tolist(), grams.word.tolist(), strict=True)
            names = [f"{names[context]} {vocabulary[word]}" for context, word in pairs]
        scores, weights = np.log10([probabilities[index], backoffs[index]]).tolist()
        for score, name, weight in zip(scores, names, weights, strict=True):
            yield f"{score:.6f}\t{name}\t{weight:.6f}\n" if weight else f"{score:.6f}\t{name}\n"
    yield "\n\\end\\\n"
