"""`search.npz`: all that the search reads of an export, as named arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from werflow_runtime.phone_set import PhoneSet
from werflow_runtime.search.graph import Arcs, Graph, Indices
from werflow_runtime.search.rescoring import Grammar, NgramLm
from werflow_runtime.search.timing import Pronunciations

TABLES = "search.npz"
NO_HUB = -1

Arrays = Mapping[str, NDArray[Any]]
"""A name is a part, a dot and a field: `graph.finals`, `arcs.costs`, `lm.words`."""


def _part(arrays: Arrays, part: str) -> dict[str, NDArray[Any]]:
    prefix = f"{part}."
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


class WordSlots(NamedTuple):
    """What is needed to add words to a graph whose phones depend only on the phone before."""

    phone_set: PhoneSet
    pdfs: Indices
    """`pdfs[previous, phone]` is the pdf of the phone's first frame, and that of its others."""
    hubs: Indices
    """For each phone, the state at the LM's unigrams after a word that ends in it, or `NO_HUB`."""


@dataclass(frozen=True)
class SearchTables:
    graph: Graph
    symbols: list[str]
    """The words, by their numbers."""
    lexicon: Indices
    """Each pronunciation in turn: its word's number, its length, and its phones."""
    lms: tuple[Grammar, NgramLm] | None
    """The graph's LM and the whole one, if they differ."""
    slots: WordSlots | None
    """None if the graph can take no new words."""

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            states, arcs = _part(arrays, "graph"), Arcs(**_part(arrays, "arcs"))
            graph = Graph(int(states["start"]), states["finals"], states["bounds"], arcs)
            old, new = (
                {field: array.data for field, array in _part(arrays, part).items()}
                for part in ("grammar", "lm")
            )
            lms = (Grammar(**old), NgramLm(**new)) if new else None
            symbols = arrays["symbols"].tobytes().decode().split("\n")
            slots = None
            if given := _part(arrays, "slots"):
                phone_set = PhoneSet.model_validate_json(given["phone_set"].item())
                slots = WordSlots(phone_set, given["pdfs"], given["hubs"])
            return cls(graph, symbols, arrays["lexicon"], lms, slots)

    @cached_property
    def pronunciations(self) -> Pronunciations:
        numbers, position = self.lexicon.tolist(), 0
        ways: dict[int, list[tuple[int, ...]]] = {}
        while position < len(numbers):
            word, length = numbers[position : position + 2]
            position += 2 + length
            ways.setdefault(word, []).append(tuple(numbers[position - length : position]))
        return ways
