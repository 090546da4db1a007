"""How much say a neural language model gets beside the n-gram, chosen on dev."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product

import numpy as np

from werflow.config.recognition import Score
from werflow.corpus.text import Reference
from werflow.decoding.nbest import Hypothesis, Lists
from werflow.scoring.errors import count
from werflow.scoring.tokens import Tokenizer

SHARES = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
AVERAGED = 5  # of each share's best weights: a lone minimum is often luck

Judged = list[tuple[Hypothesis, int]]
"""An utterance's hypotheses, with their errors."""


def judged(
    lists: Lists,
    references: Mapping[str, Reference],
    words: Callable[[list[int]], list[str]],
    tokens: Tokenizer,
) -> Iterator[Judged]:
    for key, hypotheses in lists.items():
        if (text := references[key].text) is not None:
            said = tokens(text.split())
            yield [(each, count(said, tokens(words(each.words))).errors) for each in hypotheses]


def choose_share(utterances: Iterable[Judged], options: Score) -> tuple[float, dict[float, float]]:
    """The share with the fewest errors, and each one's, at the weights that suit it."""
    share, weight, penalty = np.array([*product(SHARES, options.lm_weights, options.penalties)]).T
    totals = np.zeros(len(share))
    for rivals in utterances:
        costs = [
            h.acoustic / weight + (1 - share) * h.graph + share * h.neural + penalty * len(h.words)
            for h, _ in rivals
        ]
        totals += np.array([errors for _, errors in rivals])[np.argmin(costs, axis=0)]
    best = np.sort(totals.reshape(len(SHARES), -1))[:, :AVERAGED].mean(1)
    return SHARES[best.argmin()], dict(zip(SHARES, best.tolist(), strict=True))
