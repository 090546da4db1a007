"""Tree and mixture sizes for an amount of speech."""

import math
from typing import NamedTuple


class Sizes(NamedTuple):
    monophone_gaussians: int
    leaves: int
    gaussians: int


def _rounded(value: float) -> int:
    return int(float(f"{value:.2g}"))


def default_sizes(frames: int) -> Sizes:
    """
    >>> default_sizes(frames=100 * 360_000)
    Sizes(monophone_gaussians=1000, leaves=5400, gaussians=72000)
    """
    return Sizes(
        _rounded(min(max(frames / 100, 200), 1000)),
        _rounded(0.9 * math.sqrt(frames)),
        _rounded(min(frames / 60, 12 * math.sqrt(frames))),
    )
