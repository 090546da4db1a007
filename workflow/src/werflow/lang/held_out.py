"""Finding dev and test sentences in a text that is learnt from, and leaving their lines out."""

import re
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from werflow.config.normalise import Normalise
from werflow.corpus.case import fold
from werflow.corpus.languages import UNDETERMINED
from werflow.corpus.letters import alike
from werflow.corpus.lexicon import is_marker
from werflow.corpus.normalise import Normaliser

SHORTEST = 5  # words; shorter sentences are in any large text by chance
LONG_RUN = 10  # words in a row, which give a sentence away even if the rest of it differs
LONGEST_LINE = 500  # words; a book on one line is not to be lost for one sentence
_BLOCK = 2**20  # words that are hashed together
_HASH_BITS = 24
_SENTENCE_END = re.compile(r"(?<=[.!?؟।։።])\W*\s+|(?<=[。！？])")

Line = list[str]
Run = tuple[int, ...]
"""The numbers of some words in a row."""


class Matches(NamedTuple):
    """What a text holds of some held-out sentences."""

    lines: list[int]
    """The lines that hold one of five words or more, or a part of it, counted from 0."""
    long: list[str]
    """The names of those sentences."""
    short: list[str]
    """The names of shorter sentences that are a whole line."""


def split_sentences(written: str) -> list[str]:
    """The sentences of a text that has punctuation.

    >>> split_sentences("Who is it? It is I.")
    ['Who is it?', 'It is I.']
    """
    return _SENTENCE_END.split(written)


@cache
def _plain_normaliser(language: str | None) -> Normaliser:
    rules = Normalise(numbers=False, letters=dict.fromkeys("'ʼ", ""))
    return Normaliser(language or UNDETERMINED, rules)


def plain_words(word: str, language: str | None) -> tuple[str, ...]:
    """A written word without its case and punctuation, which may leave several words or none.

    >>> [plain_words(word, None) for word in ("“Don’t,”", "well-known", "[noise]")]
    [('dont',), ('well', 'known'), ()]
    """
    words = () if is_marker(word) else _plain_normaliser(language).words(word)
    return tuple(alike(fold(plain, language)) for plain in words if any(map(str.isalnum, plain)))


def _cut(lines: Iterable[Line]) -> Iterator[Line]:
    """The lines, of which a very long one counts as several."""
    for words in lines:
        for start in range(0, len(words), LONGEST_LINE):
            yield words[start : start + LONGEST_LINE]


def without(lines: Iterable[Line], left_out: Collection[int]) -> Iterator[Line]:
    """A text without the lines that `search` found in it."""
    numbers = set(left_out)
    return (words for number, words in enumerate(_cut(lines)) if number not in numbers)


class NumberedText(NamedTuple):
    """A text's plain words as numbers. Making it is slow, and searching it is quick."""

    vocabulary: list[str]
    words: NDArray[np.int32]
    ends: NDArray[np.int64]
    """For each line, the position after its last word."""

    @classmethod
    def of(cls, lines: Iterable[Line], language: str | None) -> "NumberedText":
        numbers, words, ends = defaultdict[str, int](count().__next__), array("i"), array("q")
        numbered = cache(lambda word: [numbers[plain] for plain in plain_words(word, language)])
        for line in _cut(lines):
            words.extend(chain.from_iterable(map(numbered, line)))
            ends.append(len(words))
        return cls(list(numbers), np.asarray(words, np.int32), np.asarray(ends, np.int64))


def _runs(
    sentences: Mapping[str, Iterable[str]], vocabulary: Sequence[str], language: str | None
) -> dict[Run, set[str]]:
    """The names of the sentences that have each run: a whole sentence, or ten words of one."""
    numbers, names = {word: n for n, word in enumerate(vocabulary)}, dict[Run, set[str]]()
    numbered = cache(lambda word: [numbers.get(plain, -1) for plain in plain_words(word, language)])
    for name, forms in sentences.items():
        for words in (tuple(chain.from_iterable(map(numbered, form.split()))) for form in forms):
            for start in range(max(len(words) - LONG_RUN, 0) + 1):
                if (run := words[start : start + LONG_RUN]) and -1 not in run:
                    names.setdefault(run, set()).add(name)
    return names


def _hashes(grams: Sequence[NDArray[np.int32]]) -> NDArray[np.uint32]:
    """A hash of each n-gram, where `grams[k]` has the k-th word of all."""
    hashes = np.zeros(len(grams[-1]), np.uint32)
    for words in grams:
        hashes = (hashes + words[: len(hashes)].view(np.uint32)) * np.uint32(0x9E3779B1)
    return hashes >> np.uint32(32 - _HASH_BITS)


def _likely_starts(words: NDArray[np.int32], runs: Iterable[Run]) -> Iterator[int]:
    """The positions at which a long run may start: all at which one does, and a few more."""
    openings = np.array([run[:SHORTEST] for run in runs if len(run) >= SHORTEST], np.int32)
    is_opening = np.zeros(2**_HASH_BITS, bool)
    is_opening[_hashes(list(openings.reshape(-1, SHORTEST).T))] = True
    for first in range(0, len(words), _BLOCK):
        grams = [words[first + offset :][:_BLOCK] for offset in range(SHORTEST)]
        yield from (first + np.flatnonzero(is_opening[_hashes(grams)])).tolist()


def search(
    text: NumberedText,
    sentences: Mapping[str, Iterable[str]],
    language: str | None,
    wrapped: bool = True,
) -> Matches:
    """Find named sentences anywhere in a line and, if the text may be `wrapped`, across lines.

    A sentence may have several forms. Case, punctuation and noise tags count for nothing.
    """
    names = _runs(sentences, text.vocabulary, language)
    lines, long, short = set[int](), set[str](), set[str]()
    for start in _likely_starts(text.words, names):
        ahead = tuple(text.words[start : start + LONG_RUN].tolist())
        for run in filter(names.__contains__, (ahead[:n] for n in range(SHORTEST, len(ahead) + 1))):
            first, last = np.searchsorted(
                text.ends, [start, start + len(run) - 1], "right"
            ).tolist()
            if wrapped or first == last:
                lines.update(range(first, last + 1))
                long |= names[run]
    lengths = np.diff(text.ends, prepend=0)
    for line in np.flatnonzero(lengths < SHORTEST):
        words = text.words[text.ends[line] - lengths[line] : text.ends[line]]
        short.update(names.get(tuple(words.tolist()), ()))
    return Matches(sorted(lines), sorted(long), sorted(short - long))
