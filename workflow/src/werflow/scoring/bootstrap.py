"""How far an error rate can be trusted: Bisani and Ney's bootstrap over utterances."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from werflow.common.errors import WerflowError
from werflow.scoring.errors import Counts

REPLICATIONS = 10_000
SEED = 0
CELLS_PER_BATCH = 2**20


@dataclass(frozen=True)
class Difference:
    """System b's error rate minus system a's, in points, with its 95% interval.

    `probability_b_better` is the share of resamples in which b makes strictly fewer errors, as in
    compute-wer-bootci: it is 0 for identical systems.
    """

    delta: float
    low: float
    high: float
    probability_b_better: float

    def describe(self, a: str, b: str) -> str:
        """The difference and its interval, in words.

        >>> print(Difference(-1.5, -2.25, -0.5, 0.999).describe("old", "new"))
        new - old  -1.50 points, 95% interval [-2.25, -0.50]: new is better
        new makes fewer errors in 99.9% of resamples.
        """
        better = b if self.high < 0 else a if self.low > 0 else None
        return (
            f"{b} - {a}  {self.delta:+.2f} points, 95% interval [{self.low:+.2f}, "
            f"{self.high:+.2f}]: {f'{better} is better' if better else 'no clear difference'}\n"
            f"{b} makes fewer errors in {self.probability_b_better:.1%} of resamples."
        )


def interval(per_utterance: Sequence[Counts]) -> tuple[float, float]:
    """The 95% percentile interval of the error rate, whatever the order of the utterances."""
    return _central(_resampled_rates([(one.errors, one.words) for one in per_utterance])[0])


def paired(a: Sequence[Counts], b: Sequence[Counts], *, alternatives: bool = False) -> Difference:
    """Compare two systems, given their counts on the same utterances in the same order.

    Only a reference with `alternatives` can have another length for each system.
    """
    pairs = list(zip(a, b, strict=False))
    if [one.words for one in a] == [one.words for one in b]:
        deltas = _resampled_rates([(y.errors - x.errors, x.words) for x, y in pairs])[0]
    elif alternatives:
        rates = _resampled_rates([(x.errors, x.words, y.errors, y.words) for x, y in pairs])
        deltas = rates[1] - rates[0]
    else:
        raise WerflowError(
            "the two systems were scored against different references. "
            "Compare them on the same set, with the same scoring settings."
        )
    delta = sum(b, Counts()).rate - sum(a, Counts()).rate
    return Difference(delta, *_central(deltas), float(np.mean(deltas < 0)))


def _resampled_rates(rows: Sequence[tuple[int, ...]]) -> NDArray[np.float64]:
    """`rates[system][resample]`, from rows that have each system's errors and words."""
    if not rows:
        return np.zeros((1, 1))
    # Drawing how often each distinct row comes up costs little however large the set is.
    distinct, uses = np.unique(rows, axis=0, return_counts=True)
    generator = np.random.default_rng(SEED)
    batch = max(1, CELLS_PER_BATCH // len(distinct))
    totals = [
        generator.multinomial(len(rows), uses / len(rows), min(batch, REPLICATIONS - done))
        @ distinct
        for done in range(0, REPLICATIONS, batch)
    ]
    columns = np.concatenate(totals).T
    return 100 * columns[::2] / np.maximum(columns[1::2], 1)


def _central(values: NDArray[np.float64]) -> tuple[float, float]:
    low, high = np.percentile(values, [2.5, 97.5])
    return float(low), float(high)
