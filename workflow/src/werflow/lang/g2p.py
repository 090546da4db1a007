"""Pronunciations for new words (G2P), from an n-gram of a lexicon's graphones.

This is Bisani and Ney's joint-sequence model, with one letter to a graphone. Words are read from
their end, since endings decide English stress and vowels.
"""

import json
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from werflow.common.errors import WerflowError
from werflow.corpus.lexicon import Lexicon, comparable, is_marker
from werflow.lang import graphones
from werflow.lang.backoff import END, END_ID, START, START_ID, BackoffModel, Floats, Ints
from werflow.lang.ngram import count_ngrams, kneser_ney
from werflow.lang.words import Guess

ORDER = 7
PRUNE = 1e-7
BEAM, WIDTH = 9.0, 16  # how far behind the best a path may fall, and how many a word keeps
BATCH = 1000  # words that are searched at once
LONGEST = 60  # letters
RUNNER_UP = 0.4  # a second guess is kept if it has this share of the first one's probability
FIRST_GRAPHONE = 2  # after <s> and </s>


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


def readable(word: str, known: Collection[str], language: str | None) -> str:
    """The word's letters without unknown accents and signs. Empty if a letter is unknown.

    >>> readable("Café", "acef", "fr"), readable("cab", "acef", "fr")
    ('cafe', '')
    """
    spelt = letters(word, language)
    if (
        is_marker(word)
        or len(spelt) > LONGEST
        or any(c.isalnum() and c not in known for c in spelt)
    ):
        return ""
    return "".join(c for c in spelt if c in known)


class _Automaton(NamedTuple):
    """A back-off model whose states are its n-grams. State 0 is the empty one."""

    arcs: Ints
    """The arcs, sorted. Arc n leads to state n + 1, and is its source times `size` plus its token.
    """
    scores: Floats
    backoffs: Floats
    suffixes: Ints

    @classmethod
    def of(cls, model: BackoffModel) -> Self:
        firsts = np.cumsum([0, 1, *(len(grams.word) for grams in model.grams)])
        levels, size = list(zip(firsts, model.grams, strict=False)), len(model.vocabulary)
        return cls(
            np.concatenate(
                [(first + grams.context) * size + grams.word for first, grams in levels]
            ),
            np.log(np.concatenate(model.probabilities)).astype(np.float16),
            np.log(np.concatenate([[1], *model.backoffs])).astype(np.float16),
            np.concatenate([[0], *(first + grams.suffix for first, grams in levels)]).astype("i4"),
        )

    def step(self, states: Ints, tokens: Ints, size: int) -> tuple[Ints, Floats]:
        """The states after the tokens, and their log probabilities."""
        states, scores, seeking = states.copy(), np.zeros(len(states)), np.arange(len(states))
        while len(seeking):
            here = states[seeking]
            wanted = here * size + tokens[seeking]
            at = np.minimum(np.searchsorted(self.arcs, wanted), len(self.arcs) - 1)
            has_arc = self.arcs[at] == wanted
            scores[seeking] += np.where(has_arc, self.scores[at], self.backoffs[here])
            states[seeking] = np.where(has_arc, at + 1, self.suffixes[here])
            seeking = seeking[~has_arc]
        return states, scores


def _survivors(words: Ints, scores: Floats) -> Ints:
    order = np.lexsort((-scores, words))
    best = np.searchsorted(words[order], words[order])
    near = scores[order] > scores[order][best] - BEAM
    return order[near & (np.arange(len(order)) - best < WIDTH)]


@dataclass(frozen=True)
class G2p:
    """A grapheme-to-phoneme model: an n-gram over graphones."""

    language: str | None
    graphones: Sequence[graphones.Graphone]
    """The graphones, sorted so that a letter's are together."""
    automaton: _Automaton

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
        return cls(lexicon.language, known, _Automaton.of(model))

    def save(self, path: Path) -> None:
        header = json.dumps([self.language, self.graphones]).encode()
        with open(path, "wb") as stream:
            np.savez_compressed(stream, header=np.array(header), **self.automaton._asdict())

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path) as saved:
                language, known = json.loads(saved["header"].item())
                automaton = _Automaton(*(saved[name] for name in _Automaton._fields))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise WerflowError(f"{path}: not a G2P model, or damaged. Make it again.") from None
        return cls(language, [(letter, tuple(phones)) for letter, phones in known], automaton)

    def _search(self, words: Sequence[str]) -> list[Counter[tuple[str, ...]]]:
        """The probabilities of the likeliest pronunciations, for words of one length."""
        size, codes = FIRST_GRAPHONE + len(self.graphones), [ord(c) for c, _ in self.graphones]
        owners, paths = np.arange(len(words)), np.zeros((len(words), 0), np.int64)
        states, scores = np.full(len(words), START_ID + 1), np.zeros(len(words))
        for column in np.array([list(map(ord, word[::-1])) for word in words]).T:
            first, last = np.searchsorted(codes, [column[owners], column[owners] + 1])
            parents = np.repeat(np.arange(len(owners)), last - first)
            chosen = first[parents] + np.arange(len(parents)) - np.searchsorted(parents, parents)
            states, gains = self.automaton.step(states[parents], chosen + FIRST_GRAPHONE, size)
            scores = scores[parents] + gains
            kept = _survivors(owners[parents], scores)
            owners, states, scores = owners[parents[kept]], states[kept], scores[kept]
            paths = np.column_stack([paths[parents[kept]], chosen[kept]])
        scores += self.automaton.step(states, np.full(len(states), END_ID), size)[1]
        odds_by_word = [Counter[tuple[str, ...]]() for _ in words]
        for owner, path, odds in zip(owners, paths.tolist(), np.exp(scores), strict=True):
            if phones := tuple(phone for n in path for phone in self.graphones[n][1]):
                odds_by_word[owner][phones[::-1]] += odds
        return odds_by_word

    def guess(self, words: Iterable[str]) -> dict[str, list[Guess]]:
        """Each word's one or two likeliest pronunciations. Tags and foreign letters get none."""
        known = {letter for letter, _ in self.graphones}
        spellings = {word: readable(word, known, self.language) for word in words}
        odds: dict[str, Counter[tuple[str, ...]]] = {}
        for _, same in groupby(sorted(set(spellings.values()) - {""}, key=len), key=len):
            alike = list(same)
            for batch in (alike[at : at + BATCH] for at in range(0, len(alike), BATCH)):
                odds.update(zip(batch, self._search(batch), strict=True))
        return {word: _best(odds[spelt]) for word, spelt in spellings.items() if odds.get(spelt)}


def _best(odds: Counter[tuple[str, ...]]) -> list[Guess]:
    guesses = [Guess(phones, float(p / odds.total())) for phones, p in odds.most_common(2)]
    return [guess for guess in guesses if guess.confidence >= RUNNER_UP * guesses[0].confidence]
