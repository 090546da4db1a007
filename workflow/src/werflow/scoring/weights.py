"""Choosing the LM weight and insertion penalty from a grid of dev results."""

import math
from collections.abc import Mapping

from werflow.scoring.errors import Counts

Point = tuple[float, float]


def choose(table: Mapping[Point, Counts]) -> Point:
    """The (LM weight, penalty) in the middle of those that dev cannot tell from the best.

    On a small dev set a lone minimum is often luck, and the rim of a plateau is next to a slope.
    So each point pulls, less by a factor of e for every half a standard error that it is behind.
    """
    fewest = min(counts.errors for counts in table.values())
    noise = math.sqrt(fewest + 1)
    behind = {point: (table[point].errors - fewest) / noise for point in sorted(table)}
    pulls = {point: math.exp(-2 * gap) for point, gap in behind.items()}
    steps = [sorted({point[axis] for point in table}) for axis in (0, 1)]
    cells = {point: [steps[axis].index(point[axis]) for axis in (0, 1)] for point in behind}
    middle = [
        sum(pull * cells[point][axis] for point, pull in pulls.items()) / sum(pulls.values())
        for axis in (0, 1)
    ]
    # Between two valleys, the middle is a ridge.
    close = (point for point, gap in behind.items() if gap <= 1)
    return min(close, key=lambda point: round(math.dist(cells[point], middle), 9))
