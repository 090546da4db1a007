"""Words with their pronunciations, as alignment and graph building take them."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from werflow.common.files import read_json, write_json
from werflow.config.base import Section
from werflow_runtime.g2p import Guess
from werflow_runtime.segments import JOIN

RARER_HOMOPHONE = 0.98  # enough to outlast the rounding in graph building


class Pronunciation(NamedTuple):
    """One way to say a word."""

    phones: tuple[str, ...]
    probability: float = 1.0
    pause: float = 0.5
    """The chance that silence follows."""


Lexicon = Mapping[str, Sequence[Pronunciation]]


Guesses = Mapping[str, Sequence[Guess]]
"""Each word's guessed pronunciations, the best first."""


def write_guesses(path: Path, guesses: Guesses) -> None:
    write_json(path, {w: [(g.phones, round(g.confidence, 3)) for g in guesses[w]] for w in guesses})


def read_guesses(path: Path) -> Guesses:
    return {w: [Guess(tuple(way), p) for way, p in ways] for w, ways in read_json(path).items()}


def _pronounced(guesses: Guesses, words: Iterable[str]) -> dict[str, list[Pronunciation]]:
    """The guesses as pronunciations, which lose a tie with a homophone of the lexicon's."""
    return {
        word: [Pronunciation(way, RARER_HOMOPHONE * p / ways[0].confidence) for way, p in ways]
        for word in words
        if (ways := guesses.get(word))
    }


def joined(units: Iterable[str]) -> list[str]:
    """Subword units joined into words.

    >>> joined(["⁀a", "sub", "⁀word", "⁀s", "too"])
    ['a', 'subwords', 'too']
    """
    return " ".join(["", *units]).replace(f" {JOIN}", "").split()


class Transcripts(Section):
    """A chunk's text by utterance, in the order of its features."""

    text: dict[str, str]
    lexicon: dict[str, list[Pronunciation]]
    """A word that is not here is OOV, and is aligned as spoken noise."""

    def with_guesses(self, guesses: Guesses) -> "Transcripts":
        words = sorted({word for text in self.text.values() for word in text.split()})
        return self.model_copy(update={"lexicon": self.lexicon | _pronounced(guesses, words)})


class Vocabulary(Section):
    """What a decoding graph can say."""

    spellings: dict[str, str]
    """The lexicon's spelling of each of the language model's words."""
    lexicon: dict[str, list[Pronunciation]]

    def with_guesses(self, guesses: Guesses) -> "Vocabulary":
        """The vocabulary with guessed pronunciations added. An empty one takes all, as for
        subwords.
        """
        lexicon = self.lexicon | _pronounced(guesses, guesses)
        spellings = self.spellings or {unit: unit for unit in guesses}
        kept = {word: to for word, to in spellings.items() if to in lexicon}
        return self.model_copy(update={"spellings": kept, "lexicon": lexicon})
