"""Pronunciations for new words (G2P), from an n-gram of a lexicon's graphones.

This is Bisani and Ney's joint-sequence model, with one letter to a graphone. Words are read from
their end, since endings decide English stress and vowels.
"""

import json
import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from werflow.common.errors import WerflowError
from werflow.corpus.lexicon import Lexicon, comparable, is_marker
from werflow.lang import graphones
from werflow.lang.backoff import END, END_ID, START, START_ID, BackoffModel
from werflow.lang.ngram import count_ngrams, kneser_ney
from werflow_runtime.g2p import FIRST_GRAPHONE, Automaton, G2pModel, Guess

ORDER = 7
PRUNE = 1e-7
LONGEST = 60  # letters
LARGE_LEXICON = 10_000  # words, from which G2P is used even with no `language`


def letters(word: str, language: str | None) -> str:
    """A word as G2P spells it: an accent is a letter, and so is each part of a Korean syllable."""
    return unicodedata.normalize("NFD", comparable(word, language)).replace("’", "'")


def _entries(lexicon: Lexicon) -> list[graphones.Entry]:
    spelt = ((letters(w, lexicon.language), ways) for w, ways in lexicon.entries.items())
    words = ((w, ways) for w, ways in spelt if not is_marker(w) and len(w) <= LONGEST)
    return sorted({(word[::-1], way[::-1]) for word, ways in words for way in ways})


def alphabet(lexicon: Lexicon) -> list[str]:
    words = (letters(word, lexicon.language) for word in lexicon.entries if not is_marker(word))
    return sorted(set("".join(words)))


def _is_plain(spelt: str) -> bool:
    """Whether a word is all letters, but for single apostrophes or hyphens between them."""
    parts = re.split("['-]", spelt)
    return all(part and all(unicodedata.category(c)[0] in "LM" for c in part) for part in parts)


def readable(word: str, known: Collection[str], language: str | None) -> str:
    """The word's letters without unknown accents and signs. Empty if a letter is unknown.

    With no language, text is not normalised, so a sign may be punctuation or mark a word that
    was broken off. Such a word is not read.

    >>> readable("Café", "acef", "fr"), readable("cab", "acef", "fr")
    ('cafe', '')
    >>> [readable(word, "acef'.-", None) for word in ("face", "ace's", "c'e", "face.", "fa-")]
    ['face', '', "c'e", '', '']
    """
    spelt = letters(word, language)
    if (
        is_marker(word)
        or len(spelt) > LONGEST
        or any(c.isalnum() and c not in known for c in spelt)
        or not (language or _is_plain(spelt))
    ):
        return ""
    return "".join(c for c in spelt if c in known)


def _automaton(model: BackoffModel) -> Automaton:
    firsts = np.cumsum([0, 1, *(len(grams.word) for grams in model.grams)])
    levels, size = list(zip(firsts, model.grams, strict=False)), len(model.vocabulary)
    return Automaton(
        np.concatenate([(first + grams.context) * size + grams.word for first, grams in levels]),
        np.log(np.concatenate(model.probabilities)).astype(np.float16),
        np.log(np.concatenate([[1], *model.backoffs])).astype(np.float16),
        np.concatenate([[0], *(first + grams.suffix for first, grams in levels)]).astype("i4"),
    )


class G2p(G2pModel):
    """The model as it is trained, and as it reads words by their language's rules."""

    @classmethod
    def learn(cls, lexicon: Lexicon) -> Self:
        entries = _entries(lexicon)
        if not any(len(phones) <= graphones.MOST_PHONES * len(word) for word, phones in entries):
            raise WerflowError("the lexicon has no words to learn from. Set `g2p: false`.")
        cuts = graphones.align(entries)
        known = sorted(set(chain.from_iterable(cuts)))
        ids = {graphone: number for number, graphone in enumerate(known, FIRST_GRAPHONE)}
        tokens = np.array([n for cut in cuts for n in (START_ID, *map(ids.get, cut), END_ID)])
        names = [START, END, *map(str, known)]
        grams, (counts,) = count_ngrams([tokens], len(names), ORDER)
        model = kneser_ney(names, grams, counts).pruned(PRUNE, [n / len(tokens) for n in counts])
        return cls(lexicon.language, known, _automaton(model))

    def save(self, path: Path) -> None:
        header = json.dumps([self.language, self.graphones]).encode()
        with open(path, "wb") as stream:
            np.savez_compressed(stream, header=np.array(header), **self.automaton._asdict())

    def guess(self, words: Iterable[str]) -> dict[str, list[Guess]]:
        """Each word's one or two likeliest pronunciations. Tags and foreign letters get none."""
        known = {letter for letter, _ in self.graphones}
        spellings = {word: readable(word, known, self.language) for word in words}
        guesses = self.pronounce(spellings.values())
        return {word: guesses[spelt] for word, spelt in spellings.items() if spelt in guesses}
