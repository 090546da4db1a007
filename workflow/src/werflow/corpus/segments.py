"""The segments that a job has cut a chunk's long recordings into."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from werflow.common.files import read_json, write_json

LONG = 6100  # frames, from which an utterance is cut: just over a minute

Value = TypeVar("Value")


class Cut(NamedTuple):
    id: str
    start: float
    end: float
    """In seconds of the whole recording."""
    text: str
    written: str
    """The text before normalising."""


Cuts = Mapping[str, Sequence[Cut]]
"""By the id of each utterance that was cut. One of which nothing aligned has none."""


def write_cuts(path: Path, cuts: Cuts) -> None:
    write_json(path, cuts)


def read_cuts(path: Path | None) -> Cuts:
    saved = read_json(path) if path else {}
    return {key: [Cut(*each) for each in own] for key, own in saved.items()}


def by_segment(
    values: Mapping[str, Value], cuts: Cuts, change: Callable[[Value, Cut], Value]
) -> dict[str, Value]:
    """Values by utterance, with its segments' in place of each that was cut, in order of id.

    >>> by_segment({"a": 1, "b": 2}, {"a": [Cut("a#1", 0, 5, "", "")]}, lambda value, cut: cut.end)
    {'a#1': 5, 'b': 2}
    """
    found = {key: value for key, value in values.items() if key not in cuts}
    found |= {cut.id: change(values[key], cut) for key, own in cuts.items() for cut in own}
    return dict(sorted(found.items()) if cuts else found)
