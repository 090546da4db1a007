"""An n-gram of the user's text, interpolated with one of the training transcripts."""

import io
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from werflow.common.errors import WerflowError
from werflow.common.files import gzipping, read_lines
from werflow.corpus.lexicon import RESERVED_WORDS
from werflow.corpus.text import split_words
from werflow.lang.backoff import END, END_ID, START, START_ID, BackoffModel, Floats, Ints
from werflow.lang.held_out import without
from werflow.lang.ngram import count_ngrams, kneser_ney

UNKNOWN, UNKNOWN_ID = "<unk>", 2
WEIGHTS = np.arange(1, 100) / 100  # neither model is ever left out, whatever a small dev set says


def read_sentences(path: Path, normalise: Callable[[str], str]) -> Iterator[list[str]]:
    """The normalised words of each line of an LM's text, without marks such as <s>."""
    for _, line in read_lines(path):
        if "<" in line or "#" in line:
            line = " ".join(w for w in split_words(line) if w.lower() not in RESERVED_WORDS)
        if words := split_words(normalise(line)):
            yield words


def count_words(
    path: Path, normalise: Callable[[str], str], left_out: Sequence[int] = ()
) -> Counter[str]:
    """How often each word is in an LM's text, without the lines that are `left_out`."""
    counts = Counter(chain.from_iterable(without(read_sentences(path, normalise), left_out)))
    if not (counts or left_out):
        raise WerflowError(f"{path}: no words here. An LM's text has a sentence on each line.")
    if "\\data\\" in counts or "\\DATA\\" in counts:
        raise WerflowError(f"{path}: this is an ARPA file. Name it with `lm: {path}`, as it is.")
    return counts


def choose_vocabulary(text: Mapping[str, int], spoken: Iterable[str], size: int) -> list[str]:
    """Every word of the transcripts, and the text's commonest up to `size` in all, sorted.

    >>> choose_vocabulary({"a": 1, "b": 5, "c": 1, "d": 1}, ["z", "d"], 4)
    ['a', 'b', 'd', 'z']
    """
    chosen = set(spoken)
    others = sorted(text.keys() - chosen - {UNKNOWN}, key=lambda word: (-text[word], word))
    return sorted([*chosen, *others[: max(size - len(chosen), 0)]])


def _encode(sentences: Iterable[Sequence[str]], ids: Mapping[str, int]) -> Ints:
    tokens = array("q")
    for words in sentences:
        tokens.extend([START_ID, *[ids.get(word, UNKNOWN_ID) for word in words], END_ID])
    return np.array(tokens, np.int64)


def _best_weight(general: BackoffModel, spoken: BackoffModel, dev: Ints) -> float:
    """The share of `spoken` that makes dev likeliest."""
    counted = (dev != START_ID) & (dev != UNKNOWN_ID)
    first, second = (model.score(dev)[counted] for model in (general, spoken))
    return float(max(WEIGHTS, key=lambda share: np.log(first + share * (second - first)).sum()))


class Mixture(NamedTuple):
    """The interpolation of the text's n-gram with the transcripts'."""

    model: BackoffModel
    weight: float
    """The transcripts' share."""
    frequencies: list[Floats]

    def pruned(self, threshold: float) -> BackoffModel:
        return self.model.pruned(threshold, self.frequencies) if threshold else self.model


def interpolate(
    text: Iterable[Sequence[str]],
    transcripts: Iterable[Sequence[str]],
    dev: Iterable[Sequence[str]],
    words: Iterable[str],
    order: int,
    weight: float | None,
) -> Mixture:
    """Every n-gram of either source, at the weighted mean of their two probabilities."""
    vocabulary = list(dict.fromkeys([START, END, UNKNOWN, *words]))
    ids = {word: number for number, word in enumerate(vocabulary)}
    grams, counts = count_ngrams([_encode(text, ids), _encode(transcripts, ids)], len(ids), order)
    general, spoken = (kneser_ney(vocabulary, grams, source) for source in counts)
    share = _best_weight(general, spoken, _encode(dev, ids)) if weight is None else weight

    def mixed(first: Sequence[Floats], second: Sequence[Floats]) -> list[Floats]:
        return [a + share * (b - a) for a, b in zip(first, second, strict=True)]

    model = replace(general, probabilities=mixed(general.probabilities, spoken.probabilities))
    relative = ([count / max(orders[0].sum(), 1) for count in orders[:-1]] for orders in counts)
    frequencies = mixed(*relative)
    return Mixture(model.normalised(), share, frequencies)


def save(model: BackoffModel, target: Path) -> None:
    """Write a model as a gzipped ARPA file."""
    with gzipping(target, 4) as packed, io.TextIOWrapper(packed, "utf-8") as text:
        text.writelines(model.arpa())
