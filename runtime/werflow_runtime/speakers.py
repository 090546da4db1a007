"""Which segments are normalised and adapted together: a named speaker's, or a cluster's.

A long recording's segments are clustered bottom-up by the Bayesian information criterion (BIC),
with a full-covariance Gaussian for each cluster. That errs towards too many, which costs little.
"""

import math
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from werflow_runtime.rounding import Matrix
from werflow_runtime.segments import Segment

GROUP_LIMIT = 2000  # utterances
PENALTY = 3.0  # the weight of a group's parameters
FEWEST_FRAMES = 1000  # a group with fewer has too poor a mean, and joins its nearest
TOGETHER = 500  # stretches, since every pair is compared

Scatter = NDArray[np.float64]
"""The sums of the outer products of frames that each start with a 1."""


def bucket(name: str, count: int) -> int:
    """One of `count` numbers, by the name alone."""
    # CRC's low bits follow ids such as a1, a2, a3 too closely, so they are mixed first.
    return (zlib.crc32(name.encode()) * 0x9E3779B97F4A7C15 % 2**64) * count >> 64


def power_of_two(least: float) -> int:
    """The next one up. Counts that move in doublings seldom change as a corpus grows."""
    return 2 ** math.ceil(math.log2(max(least, 1)))


def speaker_groups(utterances: Sequence[Segment]) -> dict[str, str]:
    """The unit of CMVN and fMLLR for each id: its speaker, or a share of a very large one."""
    sizes = Counter(utterance.speaker for utterance in utterances)
    shares = {speaker: power_of_two(size / GROUP_LIMIT) for speaker, size in sizes.items()}
    return {
        u.id: f"{u.speaker}#{bucket(u.id[::-1], n)}" if (n := shares[u.speaker]) > 1 else u.speaker
        for u in utterances
    }


def _scatter(frames: Matrix) -> Scatter:
    """The scatter of the louder frames. The rest are pauses, which all speakers share."""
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


def cluster_speakers(stretches: Iterable[Matrix]) -> list[int]:
    """The number of each stretch's cluster, given its MFCCs."""
    scatters, labels = np.array(list(map(_scatter, stretches))), list[int]()
    for some in np.array_split(scatters, -(-len(scatters) // TOGETHER)) if len(scatters) else ():
        labels += [len(labels) + label for label in _cluster(some)]
    return labels
