"""Interpolated, modified Kneser-Ney language models."""

from array import array
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from werflow.common.errors import WerflowError
from werflow.common.files import replacing
from werflow.lang.backoff import END, END_ID, START, START_ID, BackoffModel, Floats, Grams, Ints

FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)
NEVER = 1e-99  # ARPA files give <s> a log probability of -99


def write_arpa(
    sentences: Iterable[Sequence[str]], order: int, path: Path, unseen: Iterable[str] = ()
) -> None:
    """Estimate a model of the words of `sentences` and `unseen`, in any order of sentences.

    The model's order is lower than `order` if no sentence is long enough to fill it.
    """
    if order < 1:
        raise WerflowError(f"a language model's order must be 1 or more, not {order}.")
    vocabulary, tokens = _encode(sentences, unseen)
    grams, (counts,) = count_ngrams([tokens], len(vocabulary), order)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as stream:
        stream.writelines(kneser_ney(vocabulary, grams, counts).arpa())


def estimate_lm(transcripts: Iterable[str | None], order: int, target: Path) -> None:
    """An n-gram of the training text."""
    write_arpa(((line or "").split() for line in transcripts), order, target)


def _encode(sentences: Iterable[Sequence[str]], unseen: Iterable[str]) -> tuple[list[str], Ints]:
    """The sorted vocabulary, and all sentences as one run of its indices, with their markers."""
    ids = {word: number for number, word in enumerate([START, END, *unseen])}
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


def count_ngrams(
    texts: Sequence[Ints], size: int, order: int
) -> tuple[list[Grams], list[list[Ints]]]:
    """The n-grams of all texts together, and each text's counts of them, order by order."""
    tokens, root = np.concatenate(texts), np.zeros(size, np.int64)
    borders = np.cumsum([len(text) for text in texts[:-1]])
    levels = [Grams(root, np.arange(size), root)]
    counts = [[np.bincount(text, minlength=size)] for text in texts]
    ends = np.arange(len(tokens))  # where an n-gram of the current order ends
    row_at = tokens.copy()
    while len(levels) < order:
        ends = ends[tokens[ends] != END_ID] + 1
        if not len(ends):
            break
        keys, rows = np.unique(row_at[ends - 1] * size + tokens[ends], return_inverse=True)
        suffix = np.empty_like(keys)
        suffix[rows] = row_at[ends]
        row_at[ends] = rows
        levels.append(Grams(keys // size, keys % size, suffix))
        by_text = np.split(rows, np.searchsorted(ends, borders))
        for text_counts, part in zip(counts, by_text, strict=True):
            text_counts.append(np.bincount(part, minlength=len(keys)))
    return levels, counts


def _adjusted(levels: Sequence[Grams], counts: Sequence[Ints]) -> list[Ints]:
    """Kneser-Ney counts: below the top order, the number of distinct words that come before."""
    adjusted = []
    for plain, above, seen in zip(counts, levels[1:], counts[1:], strict=False):
        preceded = np.bincount(above.suffix[seen > 0], minlength=len(plain))
        # Nothing precedes an n-gram that opens with <s>, so it keeps its plain count.
        adjusted.append(np.where(preceded > 0, preceded, plain))
    adjusted.append(counts[-1].copy())
    adjusted[0][START_ID] = 0
    return adjusted


def _discounts(counts: Ints) -> Floats:
    """What to take from counts of 0, 1, 2 and more: Chen and Goodman's estimate, if it exists."""
    seen = np.bincount(np.minimum(counts, 5), minlength=5)[1:5]
    if seen.all():
        times = np.arange(1, 4)
        estimate = times - (times + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
        if (estimate > 0).all():
            return np.concatenate([[0.0], estimate])
    return np.array(FALLBACK_DISCOUNTS)


def kneser_ney(
    vocabulary: Sequence[str], levels: Sequence[Grams], counts: Sequence[Ints]
) -> BackoffModel:
    """The interpolated Kneser-Ney model of some n-gram counts.

    An n-gram with a count of 0 is listed with the probability that backing off would give.
    """
    lower = np.array([1 / (len(vocabulary) - 1)])  # uniform over all words but <s>
    probabilities, weights = [], []
    for grams, count in zip(levels, _adjusted(levels, counts), strict=True):
        discount = _discounts(count)[np.minimum(count, 3)]
        total = np.bincount(grams.context, count, len(lower))
        freed = np.bincount(grams.context, discount, len(lower))
        weight = np.divide(freed, total, out=np.ones(len(lower)), where=total > 0)
        kept = (count - discount) / np.maximum(total, 1)[grams.context]
        lower = kept + weight[grams.context] * lower[grams.suffix]
        probabilities.append(lower)
        weights.append(weight)
    probabilities[0][START_ID] = NEVER
    return BackoffModel(vocabulary, levels, probabilities, [*weights[1:], np.ones(len(lower))])
