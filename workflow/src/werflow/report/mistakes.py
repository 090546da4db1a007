"""What a system got wrong on a set: its commonest errors and its worst utterances."""

import heapq
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from werflow.scoring.errors import Pair

SHOWN = 10


@dataclass(frozen=True)
class Misheard:
    """An utterance with errors, as pairs of reference and hypothesis words."""

    id: str
    pairs: list[Pair]

    @property
    def errors(self) -> int:
        return sum(ref != hyp for ref, hyp in self.pairs)

    @property
    def words(self) -> int:
        return sum(ref is not None for ref, _ in self.pairs)


def confusions(alignments: Mapping[str, list[Pair]]) -> dict[str, list[tuple[Pair, int]]]:
    """The commonest substitutions, deletions and insertions, with their counts.

    >>> confusions({"u": [("a", "b"), ("a", "a"), (None, "c"), ("a", "b")]})
    {'Substituted': [(('a', 'b'), 2)], 'Deleted': [], 'Inserted': [((None, 'c'), 1)]}
    """
    kinds = {kind: Counter[Pair]() for kind in ("Substituted", "Deleted", "Inserted")}
    for ref, hyp in (pair for pairs in alignments.values() for pair in pairs):
        if ref != hyp:
            kind = "Inserted" if ref is None else "Deleted" if hyp is None else "Substituted"
            kinds[kind][ref, hyp] += 1
    return {kind: counts.most_common(SHOWN) for kind, counts in kinds.items()}


def worst(alignments: Mapping[str, list[Pair]]) -> list[Misheard]:
    """The utterances with the most errors, and the shorter of two that have as many."""
    wrong = (utt for item in alignments.items() if (utt := Misheard(*item)).errors)
    return heapq.nsmallest(SHOWN, wrong, key=lambda utt: (-utt.errors, utt.words, utt.id))
