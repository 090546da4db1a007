"""Finding dev and test sentences in a text that is learnt from, and leaving their lines out."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import chain, compress, count, islice
from typing import NamedTuple

from werflow.config.normalise import Normalise
from werflow.corpus.case import fold
from werflow.corpus.languages import UNDETERMINED
from werflow.corpus.letters import alike
from werflow.corpus.lexicon import is_marker
from werflow.corpus.normalise import Normaliser

SHORTEST = 5  # words; shorter sentences are in any large text by chance
LONG_RUN = 10  # words in a row, which give a sentence away even if the rest of it differs
LONGEST_LINE = 500  # words; a book on one line is not to be lost for one sentence
_BLOCK = 2000  # lines that are searched together
_SENTENCE_END = re.compile(r"(?<=[.!?؟।։።])\W*\s+|(?<=[。！？])")

Line = list[str]
Run = tuple[str, ...]
"""Plain words in a row."""


class Matches(NamedTuple):
    """What a text holds of some held-out sentences."""

    lines: list[int]
    """The lines that hold one of five words or more, or a part of it, counted from 0."""
    words: dict[str, int]
    """How often each word stands in those lines."""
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


def plain_words(word: str, language: str | None) -> Run:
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
    """A text without the lines that `HeldOut.search` found in it."""
    numbers = set(left_out)
    return (words for number, words in enumerate(_cut(lines)) if number not in numbers)


class HeldOut:
    """Named sentences, indexed to be sought in a text whatever its case and punctuation."""

    def __init__(self, sentences: Mapping[str, Iterable[str]], language: str | None) -> None:
        self._plain = cache(lambda word: " ".join(plain_words(word, language)))
        self._names: dict[Run, set[str]] = {}
        for name, forms in sentences.items():
            for words in filter(None, (self._plain_line(form.split()) for form in forms)):
                for start in range(max(len(words) - LONG_RUN, 0) + 1):
                    self._names.setdefault(tuple(words[start : start + LONG_RUN]), set()).add(name)
        self._starts = {run[:SHORTEST] for run in self._names if len(run) >= SHORTEST}

    def _plain_line(self, line: Line) -> Line:
        return " ".join(map(self._plain, line)).split()

    def _runs(self, words: list[str]) -> Iterator[tuple[Run, int]]:
        """Each long sentence or run that stands among these plain words, with its position."""
        grams = zip(*(words[offset:] for offset in range(SHORTEST)), strict=False)
        for start in compress(count(), map(self._starts.__contains__, grams)):
            for end in range(start + SHORTEST, min(start + LONG_RUN, len(words)) + 1):
                if (run := tuple(words[start:end])) in self._names:
                    yield run, start

    def search(self, text: Iterable[Line], wrapped: bool = True) -> Matches:
        """Find the sentences anywhere in a line and, if the text may be `wrapped`, across lines."""
        lines = (
            (number, line, plain)
            for number, line in enumerate(_cut(text))
            if (plain := self._plain_line(line))
        )
        barrier = [] if wrapped else [""]
        matched: dict[int, Line] = {}
        long, short = set[str](), set[str]()
        window: list[tuple[int, Line, Line]] = []
        while block := list(islice(lines, _BLOCK)):
            window, words, ends = window[-LONG_RUN:] + block, list[str](), list[int]()
            for _, _, plain in window:
                words += plain
                words += barrier
                ends.append(len(words))
                if len(plain) < SHORTEST:
                    short.update(self._names.get(tuple(plain), ()))
            for run, start in self._runs(words):
                long |= self._names[run]
                first, last = (bisect_right(ends, at) for at in (start, start + len(run) - 1))
                matched |= {number: line for number, line, _ in window[first : last + 1]}
        counts = Counter(chain.from_iterable(matched.values()))
        return Matches(sorted(matched), dict(counts), sorted(long), sorted(short - long))
