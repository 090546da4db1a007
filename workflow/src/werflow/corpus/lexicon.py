"""Pronunciations: from Kaldi's `lexicon.txt` or `lexiconp.txt`, CMUdict, or a word's letters."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from werflow.corpus.utterance import split_words
from werflow.errors import Problems, WerflowError
from werflow.files import read_lines

Pronunciations = dict[tuple[str, ...], float]
"""Phone sequences, each with its probability."""

RESERVED_WORDS = frozenset({"<eps>", "<s>", "</s>", "#0"})
_VARIANT = re.compile(r"(?<=.)\([0-9]+\)$")
_RESERVED_PHONE = re.compile("<eps>|#[0-9]+")
_PROBABILITY = re.compile(r"(?:[01](?:\.[0-9]*)?|\.[0-9]+|[0-9](?:\.[0-9]*)?[eE]-?[0-9]+)")


def is_marker(word: str) -> bool:
    """Whether a word is a tag such as <unk> or [noise], which has neither spelling nor case."""
    return len(word) > 2 and (word[0] + word[-1] in ("<>", "[]") or word == "!SIL")


@dataclass(frozen=True)
class Lexicon:
    entries: dict[str, Pronunciations]

    @cached_property
    def _folded(self) -> dict[str, Pronunciations]:
        folded: dict[str, Pronunciations] = {}
        for word, pronunciations in self.entries.items():
            folded.setdefault(word.casefold(), {}).update(pronunciations)
        return folded

    def lookup(self, word: str) -> Pronunciations:
        """A word's pronunciations, those of the word in another letter case, or none."""
        return self.entries.get(word) or self._folded.get(word.casefold(), {})

    @cached_property
    def phones(self) -> list[str]:
        return sorted(set(chain.from_iterable(chain.from_iterable(self.entries.values()))))


def spelled(words: Iterable[str]) -> Lexicon:
    """
    >>> spelled(["It's", "<unk>"]).entries
    {"It's": {('i', 't', 's'): 1.0}}
    """
    letters = {w: tuple(c for c in w.lower() if c not in ".,;:!?'’\"“”()-_#") for w in words}
    return Lexicon({w: {way: 1.0} for w, way in letters.items() if way and not is_marker(w)})


def _without_comment(line: str) -> str:
    if "#" not in line and ";;;" not in line:  # nearly every line, and much quicker
        return line
    if re.match(r"\s*(;;;|#+(\s|$)(?![A-Z0-9 ]+$)|##)", line):
        return ""
    return re.sub(r"(?<=\S)\s+#(\s.*)?$", "", line)


def _entry_lines(path: str | Path) -> list[tuple[int, str, tuple[str, ...]]]:
    """Number, word and the other fields. Equal fields are one object, to spare memory."""
    return [
        (number, fields[0], tuple(map(sys.intern, fields[1:])))
        for number, line in read_lines(path)
        if (fields := split_words(_without_comment(line)))
    ]


def read_lexicon(path: str | Path) -> Lexicon:
    rows, problems = _entry_lines(path), Problems()
    fields = set(chain.from_iterable(rest for _, _, rest in rows))
    numbers = set(filter(_PROBABILITY.fullmatch, fields))
    reserved = set(filter(_RESERVED_PHONE.fullmatch, fields))
    weighted = [bool(rest) and rest[0] in numbers for _, _, rest in rows]
    # Phones may be named by digits, so one line with a number there does not make a lexiconp.txt.
    has_probabilities = 2 * sum(weighted) > len(rows)
    entries: dict[str, Pronunciations] = {}
    for (number, word, phones), has_one in zip(rows, weighted, strict=True):
        probability = 1.0
        if has_probabilities and has_one:
            probability, phones = float(phones[0]), phones[1:]
        if has_probabilities and not (has_one and 0 < probability <= 1):
            problems.error(f"{path}:{number}: expected a probability above 0, up to 1.", "weight")
        elif not phones:
            problems.error(f"{path}:{number}: {word!r} has no phones. Add them.", "phones")
        elif reserved and not reserved.isdisjoint(phones):
            problems.error(f"{path}:{number}: <eps> and #0, #1... cannot be phones.", "reserved")
        elif (word := _VARIANT.sub("", word) if "(" in word else word) in entries:
            entries[word][phones] = max(probability, entries[word].get(phones, 0))
        elif word not in RESERVED_WORDS:
            entries[word] = {phones: probability}
    problems.raise_errors()
    if not entries:
        raise WerflowError(f"{path}: the lexicon has no entries.")
    entries |= {word: dict(sorted(ways.items())) for word, ways in entries.items() if len(ways) > 1}
    return Lexicon({word: entries[word] for word in sorted(entries)})
