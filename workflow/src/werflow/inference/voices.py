"""Grouping a recording's stretches of speech by voice, so that each group is normalised alone.

This is agglomerative clustering by the Bayesian information criterion (BIC), with a full-covariance
Gaussian for each group. It errs towards too many groups, which costs adaptation little.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from werflow.config.data import Features
from werflow.kaldi.ark import Matrix

FEATURES = Features(type="mfcc", sample_rate=16000)
PENALTY = 3.0  # the weight of a group's parameters
FEWEST_FRAMES = 1000  # a group with fewer has too poor a mean, and joins its nearest
TOGETHER = 500  # stretches, since every pair is compared

Scatter = NDArray[np.float64]
"""The sums of the outer products of frames that each start with a 1."""


def _scatter(frames: Matrix) -> Scatter:
    """The quieter frames are left out: they are pauses, which all speakers share."""
    loud = frames[frames[:, 0] >= np.percentile(frames[:, 0], 30)].astype(np.float64)
    rows = np.hstack([np.ones_like(loud[:, :1]), loud])
    return rows.T @ rows


def _spread(scatters: Scatter) -> NDArray[np.float64]:
    """Each group's negative log-likelihood, but for a constant."""
    frames = scatters[..., 0, 0]
    floor = np.diag([0.0, *np.ones(scatters.shape[-1] - 1)])
    return frames / 2 * np.linalg.slogdet(scatters / frames[..., None, None] + floor)[1]


def _costs(groups: Scatter, one: int) -> NDArray[np.float64]:
    """The change in BIC if `one` joined each of the groups."""
    joined, size = groups + groups[one], groups.shape[-1]
    saved = PENALTY * (size * (size + 1) / 2 - 1) / 2 * np.log(joined[:, 0, 0])
    costs = _spread(joined) - _spread(groups) - _spread(groups[one]) - saved
    costs[one] = np.inf
    return costs


def _cluster(groups: Scatter) -> list[int]:
    labels = np.arange(len(groups))
    costs = np.array([_costs(groups, one) for one in range(len(groups))])
    while len(groups) > 1:
        kept, gone = sorted(divmod(int(costs.argmin()), len(groups)))
        if costs[kept, gone] > 0:
            if groups[smallest := int(groups[:, 0, 0].argmin()), 0, 0] >= FEWEST_FRAMES:
                break
            kept, gone = sorted([smallest, int(costs[smallest].argmin())])
        groups[kept] += groups[gone]
        labels = np.where(labels == gone, kept, labels - (labels > gone))
        groups, costs = np.delete(groups, gone, 0), np.delete(np.delete(costs, gone, 0), gone, 1)
        costs[kept] = costs[:, kept] = _costs(groups, kept)
    return labels.tolist()


def group_voices(stretches: Iterable[Matrix]) -> list[int]:
    """A number for each stretch, given its `FEATURES`."""
    scatters, found = np.array(list(map(_scatter, stretches))), list[int]()
    for some in np.array_split(scatters, -(-len(scatters) // TOGETHER)) if len(scatters) else ():
        found += [len(found) + label for label in _cluster(some)]
    return found
