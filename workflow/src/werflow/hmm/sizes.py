"""Tree and mixture sizes, and the early stages' subsets, for an amount of speech."""

import math
from typing import NamedTuple

SMALL = 180_000  # frames: half an hour, since less may leave out whole speakers and sounds
GROWTH = {"mono": 0.25, "tri": 0.5, "lda": 0.6}


class Sizes(NamedTuple):
    monophone_gaussians: int
    leaves: int
    gaussians: int


def _rounded(value: float) -> int:
    return int(float(f"{value:.2g}"))


def default_sizes(frames: int) -> Sizes:
    """The numbers of leaves and Gaussians for so many frames of speech.

    >>> default_sizes(frames=100 * 360_000)
    Sizes(monophone_gaussians=1000, leaves=5400, gaussians=72000)
    """
    return Sizes(
        _rounded(min(max(frames / 100, 200), 1000)),
        _rounded(0.9 * math.sqrt(frames)),
        _rounded(min(frames / 60, 12 * math.sqrt(frames))),
    )


def chain_leaves(frames: int) -> int:
    """The number of leaves of a chain tree for so many frames of speech.

    >>> [chain_leaves(hours * 360_000) for hours in (1, 4, 100)]
    [600, 1200, 6000]
    """
    return _rounded(min(math.sqrt(frames), 7000))


def subset_frames(stage: str, frames: int) -> int | None:
    """The frames that a stage needs if it only aligns for the next, or None for all.

    In minutes, of a quarter of an hour, 4 hours and 960 hours:

    >>> for stage in GROWTH:
    ...     subsets = (subset_frames(stage, minutes * 6000) for minutes in (15, 240, 57600))
    ...     print(stage, [frames and frames // 6000 for frames in subsets])
    mono [None, 50, 200]
    tri [None, 85, 1316]
    lda [None, 105, 2833]
    """
    wanted = _rounded(SMALL * (frames / SMALL) ** GROWTH[stage])
    return wanted if wanted < frames / 2 else None
