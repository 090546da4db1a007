"""Adding words to a compiled graph.

They form a prefix tree of phones, which is entered from the states at the LM's unigrams and leads
back to them. So a new word can follow any other, at the cost of backing off and then `WORD_COST`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from werflow_runtime.search.graph import NO_PDF, Arcs, Graph
from werflow_runtime.search.tables import NO_HUB, SearchTables, WordSlots

WORD_COST = 9.0  # about that of a word that is said once in 8,000
PHONE_COST = 1.5  # the part of it that each phone takes, so that the beam sees it by degrees

Phones = tuple[int, ...]
Arc = tuple[int, int, float, int, int, int]
"""A source state, and then the fields of `Arcs`."""


class _PrefixTree:
    """It has a state for each prefix and each pair of pdfs that its last phone may have."""

    def __init__(self, slots: WordSlots, graph: Graph) -> None:
        self._slots, self._first_state = slots, len(graph.finals)
        loops = graph.arcs.costs[graph.arcs.targets == graph.sources]
        self._transition_cost = float(np.median(loops))
        """Of staying in a phone, and of leaving it, at the scale that the graph was built with."""
        self.states: dict[tuple[Phones, int, int], int] = {}
        self._hubs = slots.hubs.tolist()
        self._ends: dict[Phones, set[tuple[int, int]]] = {
            (): {(hub, phone) for phone, hub in enumerate(self._hubs) if hub != NO_HUB}
        }
        """For each prefix, the states after it, each with the phone that led there."""

    def _grow(self, prefix: Phones) -> Iterator[Arc]:
        """The arcs of a prefix's last phone."""
        phone, pdfs = prefix[-1], self._slots.pdfs[:, prefix[-1]].tolist()
        entries = {(source, *pdfs[previous]) for source, previous in self._ends[prefix[:-1]]}
        cost = self._transition_cost + _paid(prefix) - _paid(prefix[:-1])
        self._ends[prefix] = set()
        for source, first, rest in sorted(entries):
            state = self.states.get((prefix, first, rest))
            if state is None:
                state = self.states[prefix, first, rest] = self._first_state + len(self.states)
                self._ends[prefix].add((state, phone))
                for pdf in {first, rest} if self._slots.phone_set.ctc else {rest}:
                    yield state, state, self._transition_cost, pdf, 0, 0
            yield source, state, cost, first, phone, 0

    def add(self, word: int, way: Phones) -> Iterator[Arc]:
        """The arcs that one more pronunciation needs, with or without silence after it."""
        silence = self._slots.phone_set.silence
        for phones in (way, (*way, silence)):
            for length in range(1, len(phones) + 1):
                if phones[:length] not in self._ends:
                    yield from self._grow(phones[:length])
            hub = self._hubs[silence if self._hubs[phones[-1]] == NO_HUB else phones[-1]]
            for state, _ in sorted(self._ends[phones]):
                yield state, hub, WORD_COST - _paid(phones), NO_PDF, 0, word


def _paid(prefix: Phones) -> float:
    return min(PHONE_COST * len(prefix), WORD_COST)


def with_words(
    tables: SearchTables, slots: WordSlots, pronunciations: Mapping[str, Sequence[Phones]]
) -> SearchTables:
    """The tables with more words. Each gets a new number, which neither LM knows."""
    graph, words = tables.graph, enumerate(pronunciations.values(), len(tables.symbols))
    entries = [(number, way) for number, ways in words for way in ways]
    tree = _PrefixTree(slots, graph)
    sources, *columns = zip(*(arc for entry in entries for arc in tree.add(*entry)), strict=True)
    symbols = [*tables.symbols, *pronunciations]
    old = graph.arcs._replace(words=graph.arcs.words.astype(np.min_scalar_type(len(symbols))))
    arcs = Arcs._make(np.append(a, np.array(b, a.dtype)) for a, b in zip(old, columns, strict=True))
    finals = np.append(graph.finals, np.full(len(tree.states), np.inf, np.float32))
    rows = [number for word, way in entries for number in (word, len(way), *way)]
    return replace(
        tables,
        graph=Graph.of(
            graph.start, finals, np.append(graph.sources, np.array(sources, np.int32)), arcs
        ),
        symbols=symbols,
        lexicon=np.append(tables.lexicon, rows),
    )
