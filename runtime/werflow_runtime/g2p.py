"""Pronouncing words with a trained G2P model: an n-gram of graphones, read from a word's end."""

import json
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from werflow_runtime.errors import WerflowError

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

BEAM, WIDTH = 9.0, 16  # how far behind the best a path may fall, and how many a word keeps
BATCH = 1000  # words that are searched at once
RUNNER_UP = 0.4  # a second guess is kept if it has this share of the first one's probability
START_ID, END_ID, FIRST_GRAPHONE = range(3)  # the n-gram's tokens: <s>, </s>, then graphones


class Guess(NamedTuple):
    """A pronunciation from G2P, or a subword unit's spelling."""

    phones: tuple[str, ...]
    confidence: float
    """Its share of the probability of all the pronunciations that were found."""


class Automaton(NamedTuple):
    """A back-off model whose states are its n-grams. State 0 is the empty one."""

    arcs: Ints
    """The arcs, sorted. Arc n leads to state n + 1, and is its source times `size` plus its token.
    """
    scores: Floats
    backoffs: Floats
    suffixes: Ints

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
class G2pModel:
    """A grapheme-to-phoneme model: an n-gram over graphones."""

    language: str | None
    graphones: Sequence[tuple[str, tuple[str, ...]]]
    """Each is a letter and its phones. They are sorted, so a letter's are together."""
    automaton: Automaton

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path) as saved:
                language, known = json.loads(saved["header"].item())
                automaton = Automaton(*(saved[name] for name in Automaton._fields))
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

    def pronounce(self, spellings: Iterable[str]) -> dict[str, list[Guess]]:
        """The one or two likeliest pronunciations of words in the graphones' own letters."""
        odds: dict[str, Counter[tuple[str, ...]]] = {}
        for _, same in groupby(sorted(set(spellings) - {""}, key=len), key=len):
            alike = list(same)
            for batch in (alike[at : at + BATCH] for at in range(0, len(alike), BATCH)):
                odds.update(zip(batch, self._search(batch), strict=True))
        return {spelt: _best(ways) for spelt, ways in odds.items() if ways}


def _best(odds: Counter[tuple[str, ...]]) -> list[Guess]:
    guesses = [Guess(phones, float(p / odds.total())) for phones, p in odds.most_common(2)]
    return [guess for guess in guesses if guess.confidence >= RUNNER_UP * guesses[0].confidence]
