"""A back-off n-gram model in arrays: scoring text, pruning, and the ARPA format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

START, END = "<s>", "</s>"
START_ID, END_ID = 0, 1
NO_MASS = 1e-12  # what is left of a sum to one, when nothing is
BLOCK = 2**16  # n-grams that are spelled at a time


@dataclass(frozen=True)
class Grams:
    """The n-grams of one order, sorted. `context` and `suffix` are rows of the order below."""

    context: Ints
    word: Ints
    suffix: Ints


@dataclass(frozen=True)
class BackoffModel:
    """A back-off n-gram model. Each list has an entry for each order.

    Every n-gram's context and suffix are listed too.
    """

    vocabulary: Sequence[str]
    grams: Sequence[Grams]
    probabilities: Sequence[Floats]
    backoffs: Sequence[Floats]

    def __len__(self) -> int:
        return sum(len(grams.word) for grams in self.grams)

    def score(self, tokens: Ints) -> Floats:
        """Each token's probability. The tokens are sentences, each from <s> to </s>."""
        size, rows, scores = len(self.vocabulary), tokens, self.probabilities[0][tokens]
        for n, grams in enumerate(self.grams[1:], 1):
            contexts = np.where(tokens == START_ID, -1, np.roll(rows, 1))
            keys, wanted = grams.context * size + grams.word, contexts * size + tokens
            rows = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
            rows = np.where(keys[rows] == wanted, rows, -1)
            backoff = np.where(contexts >= 0, self.backoffs[n - 1][contexts], 1)
            scores = np.where(rows >= 0, self.probabilities[n][rows], backoff * scores)
        return scores

    def _spare(self, n: int) -> tuple[Floats, Floats]:
        """For each context of `grams[n]`, the mass of unlisted words, here and an order below."""
        grams, contexts = self.grams[n], len(self.grams[n - 1].word)
        here = np.bincount(grams.context, self.probabilities[n], contexts)
        below = np.bincount(grams.context, self.probabilities[n - 1][grams.suffix], contexts)
        return np.maximum(1 - here, NO_MASS), np.maximum(1 - below, NO_MASS)

    def normalised(self) -> "BackoffModel":
        """The model with the back-off weights under which every context sums to one."""
        weights = [np.divide(*self._spare(n)) for n in range(1, len(self.grams))]
        return replace(self, backoffs=[*weights, np.ones(len(self.grams[-1].word))])

    def _worth(self, n: int) -> Floats:
        """The relative entropy that dropping each n-gram alone would cost, within its context."""
        grams, p = self.grams[n], self.probabilities[n]
        lower = self.probabilities[n - 1][grams.suffix]
        here, below = (mass[grams.context] for mass in self._spare(n))
        backoff = (here + p) / (below + lower)
        worth: Floats = p * np.log(p / (backoff * lower)) + here * np.log(here / below / backoff)
        return worth

    def pruned(self, threshold: float, frequencies: Sequence[Floats]) -> "BackoffModel":
        """Stolcke's pruning: drop what raises perplexity by a share under `threshold`.

        `frequencies` say how often each n-gram below the top order occurs. Kneser-Ney's lower
        orders cannot tell that, since they count contexts.
        """
        keep = [np.ones(len(self.vocabulary), bool)]
        for n, grams in enumerate(self.grams[1:], 1):
            keep.append(frequencies[n - 1][grams.context] * self._worth(n) >= np.log1p(threshold))
        for n in range(len(keep) - 1, 1, -1):
            keep[n - 1][self.grams[n].context[keep[n]]] = True
            keep[n - 1][self.grams[n].suffix[keep[n]]] = True
        levels = [self.grams[0]]
        for grams, kept, below in zip(self.grams[1:], keep[1:], keep, strict=False):
            if kept.any():
                row = np.cumsum(below) - 1
                levels.append(
                    Grams(row[grams.context[kept]], grams.word[kept], row[grams.suffix[kept]])
                )
        probabilities = [self.probabilities[n][keep[n]] for n in range(len(levels))]
        return BackoffModel(self.vocabulary, levels, probabilities, []).normalised()

    def _names(self, n: int, block: slice) -> Iterator[str]:
        words, rows, columns = np.array(self.vocabulary, object), block, []
        for grams in self.grams[n::-1]:
            columns.append(words[grams.word[rows]].tolist())
            rows = grams.context[rows]  # type: ignore[assignment]
        return map(" ".join, zip(*reversed(columns), strict=True))

    def arpa(self) -> Iterator[str]:
        """The text of the ARPA file, in pieces."""
        yield "\\data\\\n"
        for order, grams in enumerate(self.grams, 1):
            yield f"ngram {order}={len(grams.word)}\n"
        for n, grams in enumerate(self.grams):
            yield f"\n\\{n + 1}-grams:\n"
            for block in (slice(at, at + BLOCK) for at in range(0, len(grams.word), BLOCK)):
                figures = np.log10([self.probabilities[n][block], self.backoffs[n][block]])
                yield "".join(
                    f"{score:.6f}\t{name}\t{weight:.6f}\n" if weight else f"{score:.6f}\t{name}\n"
                    for name, score, weight in zip(
                        self._names(n, block), *figures.tolist(), strict=True
                    )
                )
        yield "\n\\end\\\n"
