"""Choosing the LM weight and insertion penalty from a grid of dev results."""

from collections.abc import Mapping
from itertools import product

from werflow.scoring.errors import Counts

Cell = tuple[int, int]

_KERNEL = {-1: 1, 0: 2, 1: 1}


def choose(table: Mapping[tuple[float, float], Counts]) -> tuple[float, float]:
    """The (LM weight, penalty) in the middle of the widest lowest part of the smoothed errors.

    On a small dev set a lone minimum is often luck, and the rim of a plateau is next to a slope.
    """
    weights = sorted({weight for weight, _ in table})
    penalties = sorted({penalty for _, penalty in table})
    errors = {
        (weights.index(weight), penalties.index(penalty)): counts.errors
        for (weight, penalty), counts in table.items()
    }
    smoothed = _smooth(_smooth(errors, (1, 0)), (0, 1))
    ranks = {cell: (smoothed[cell], errors[cell]) for cell in errors}
    best = min(ranks.values())
    row, column = _middle(max(_plateaus({cell for cell in ranks if ranks[cell] == best}), key=len))
    return weights[row], penalties[column]


def _smooth(values: dict[Cell, int], axis: Cell) -> dict[Cell, int]:
    """Whole-number sums, so that ties stay exact. A cell stands in for a neighbour it lacks."""
    return {
        (row, column): sum(
            share * values.get((row + step * axis[0], column + step * axis[1]), own)
            for step, share in _KERNEL.items()
        )
        for (row, column), own in values.items()
    }


def _plateaus(cells: set[Cell]) -> list[list[Cell]]:
    """The groups of cells that touch."""
    left, plateaus = set(cells), []
    while left:
        plateau = [min(left)]
        left.remove(plateau[0])
        for row, column in plateau:  # grows as it is walked
            touching = left & set(product(range(row - 1, row + 2), range(column - 1, column + 2)))
            left -= touching
            plateau.extend(touching)
        plateaus.append(plateau)
    return plateaus


def _middle(plateau: list[Cell]) -> Cell:
    def spread(cell: Cell) -> int:
        return sum((cell[0] - row) ** 2 + (cell[1] - column) ** 2 for row, column in plateau)

    return min(sorted(plateau), key=spread)
