"""What a system got wrong on a set: its commonest errors and its worst utterances."""

import heapq
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from werflow.scoring.errors import Pair

SHOWN = 10


@dataclass(frozen=True)
class Misheard:
    id: str
    pairs: list[Pair]

    @property
    def errors(self) -> int:
        return sum(said != heard for said, heard in self.pairs)

    @property
    def words(self) -> int:
        return sum(said is not None for said, _ in self.pairs)


def confusions(alignments: Mapping[str, list[Pair]]) -> dict[str, list[tuple[Pair, int]]]:
    """
    >>> confusions({"u": [("a", "b"), ("a", "a"), (None, "c"), ("a", "b")]})
    {'Substituted': [(('a', 'b'), 2)], 'Deleted': [], 'Inserted': [((None, 'c'), 1)]}
    """
    kinds = {kind: Counter[Pair]() for kind in ("Substituted", "Deleted", "Inserted")}
    for said, heard in (pair for pairs in alignments.values() for pair in pairs):
        if said != heard:
            kind = "Inserted" if said is None else "Deleted" if heard is None else "Substituted"
            kinds[kind][said, heard] += 1
    return {kind: counts.most_common(SHOWN) for kind, counts in kinds.items()}


def worst(alignments: Mapping[str, list[Pair]]) -> list[Misheard]:
    """Those with the most errors, and the shorter of two that have as many."""
    wrong = (each for item in alignments.items() if (each := Misheard(*item)).errors)
    return heapq.nsmallest(SHOWN, wrong, key=lambda each: (-each.errors, each.words, each.id))
