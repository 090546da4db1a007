"""Settings that change from epoch to epoch, written `0.08*10|0.04*5`."""

import math
from typing import Annotated

from pydantic import PlainValidator

HINT = "Write a number, or VALUE*EPOCHS pieces such as 0.08*10|0.04*5."


def _pieces(schedule: float | str) -> list[tuple[float, int]]:
    pieces = []
    for piece in str(schedule).split("|"):
        value, star, epochs = piece.partition("*")
        try:
            pieces.append((float(value), int(epochs) if star else 1))
        except ValueError:
            raise ValueError(f"{schedule!r} is not a schedule. {HINT}") from None
        if not math.isfinite(pieces[-1][0]) or pieces[-1][1] < 1:
            raise ValueError(f"{piece!r} needs a finite value and at least one epoch. {HINT}")
    return pieces


def value_at(schedule: float | str, epoch: int) -> float:
    """The value in an epoch, counted from 1. The last one lasts, so that a run can be extended.

    >>> [value_at("0.08*2|0.04*1", epoch) for epoch in (1, 2, 3, 4)]
    [0.08, 0.08, 0.04, 0.04]
    """
    for value, epochs in _pieces(schedule):
        epoch -= epochs
        if epoch <= 0:
            return value
    return _pieces(schedule)[-1][0]


def _checked(low: float, high: float, whole: bool = False) -> PlainValidator:
    def check(schedule: object) -> float | str:
        text = str(schedule).replace(" ", "")
        pieces = _pieces(text)
        for value, _ in pieces:
            if not low <= value < high or (whole and not value.is_integer()):
                kind = "a whole number" if whole else "a number"
                raise ValueError(f"{value:g} must be {kind} from {low:g} up to {high:g}.")
        if "*" in text or "|" in text:
            return text
        return int(pieces[0][0]) if whole else pieces[0][0]

    return PlainValidator(check)


RateSchedule = Annotated[float | str, _checked(0, 1e30)]
DropoutSchedule = Annotated[float | str, _checked(0, 1)]
CountSchedule = Annotated[int | str, _checked(1, 1e7, whole=True)]
