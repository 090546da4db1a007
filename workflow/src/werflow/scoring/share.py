"""How much say a neural language model gets beside the n-gram, chosen on dev."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from werflow.config.recognition import ScoreSettings
from werflow.corpus.text import Reference
from werflow.decoding.nbest import Hypothesis, NbestLists
from werflow.scoring.errors import count
from werflow.scoring.tokens import Tokenizer

SHARES = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
AVERAGED = 5  # of each share's best weights: a lone minimum is often luck


class ListedUtterance(NamedTuple):
    """A dev utterance's reference, with its N-best lists."""

    reference: list[str]
    rivals: list[list[tuple[Hypothesis, list[str]]]]
    """The n-best list of each of its segments, with each hypothesis's words."""


def listed_utterances(
    lists: NbestLists,
    references: Iterable[Reference],
    parts: Mapping[str, Sequence[str]],
    words: Callable[[list[int]], list[str]],
) -> Iterator[ListedUtterance]:
    """The utterances that have a transcript. `parts` has the keys of each that was segmented."""
    for key, _, text in references:
        if text is not None:
            segments = filter(None, map(lists.get, parts.get(key, [key])))
            rivals = [[(rival, words(rival.words)) for rival in some] for some in segments]
            yield ListedUtterance(text.split(), rivals)


def choose_share(
    utterances: Iterable[ListedUtterance], options: ScoreSettings, tokens: Tokenizer
) -> tuple[float, dict[float, float]]:
    """The share with the fewest errors, and each one's errors at the weights that suit it."""
    share, weight, penalty = np.array([*product(SHARES, options.lm_weights, options.penalties)]).T

    def cost(path: Hypothesis) -> NDArray[np.float64]:
        lm = (1 - share) * path.graph + share * path.neural
        return path.acoustic / weight + lm + penalty * len(path.words)

    totals = np.zeros(len(share))
    for reference, rivals in (utterance for utterance in utterances if utterance.rivals):
        winners = np.array([np.argmin([cost(path) for path, _ in some], axis=0) for some in rivals])
        choices, at_point = np.unique(winners, axis=1, return_inverse=True)
        sentences = (
            [w for some, n in zip(rivals, choice, strict=True) for w in some[n][1]]
            for choice in choices.T
        )
        errors = [count(tokens(reference), tokens(sentence)).errors for sentence in sentences]
        totals += np.array(errors)[at_point.ravel()]
    best = np.sort(totals.reshape(len(SHARES), -1))[:, :AVERAGED].mean(1)
    return SHARES[best.argmin()], dict(zip(SHARES, best.tolist(), strict=True))
