"""Rescoring a lattice: the whole n-gram LM's costs go in place of those of the graph's LM."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from werflow_runtime.search.lattice import START, Lattice, Link

COST_STEP = 1 / 256  # the unit of the whole LM's costs, which are 16-bit integers
MOST_HISTORIES = 6  # that go on from one node of a lattice

History = tuple[int, ...]
"""The n-grams that end a word sequence and bear on the next word, from the longest to the empty."""
GrammarStates = tuple[tuple[int, float], ...]
"""Each state that a word sequence may lead to, and its cost beyond the best one's."""


def _find(words: memoryview, bounds: memoryview, parent: int, word: int) -> int | None:
    """The position of a word among a parent's, which are in order."""
    position = bisect_left(words, word, bounds[parent], end := bounds[parent + 1])
    return position if position < end and words[position] == word else None


class NgramLm(NamedTuple):
    """A back-off LM as a trie, numbered level by level. N-gram 0 is the empty one."""

    words: memoryview
    """Each n-gram's last."""
    costs: memoryview
    backoffs: memoryview
    """This and `children` stop before the highest order."""
    children: memoryview
    """Where each n-gram's continuations start, and lastly where they all end."""
    sentence_marks: memoryview
    """The words `<s>` and `</s>`."""

    def step(self, history: History, word: int) -> tuple[History, float]:
        """The history after a word, and the word's cost: infinite for one that the LM lacks."""
        following, cost, backoff = [], math.inf, 0
        for ngram in history:
            longer = _find(self.words, self.children, ngram, word)
            if longer is None:
                backoff += self.backoffs[ngram]
                continue
            if cost == math.inf:
                cost = (backoff + self.costs[longer]) * COST_STEP
            if longer < len(self.backoffs) and (
                self.backoffs[longer] or self.children[longer] < self.children[longer + 1]
            ):
                following.append(longer)
        return (*following, 0), cost


class Grammar(NamedTuple):
    """G, the graph's LM. It may back off where it need not, so words have several paths in it."""

    start: memoryview
    finals: memoryview
    bounds: memoryview
    """Where each state's arcs start. They are in the order of their words, and 0 backs off."""
    words: memoryview
    costs: memoryview
    targets: memoryview

    def _backed_off(self, states: GrammarStates) -> Iterator[tuple[int, float]]:
        for state, cost in states:
            yield state, cost
            while (arc := _find(self.words, self.bounds, state, 0)) is not None:
                state, cost = self.targets[arc], cost + self.costs[arc]
                yield state, cost

    def step(self, states: GrammarStates, word: int) -> tuple[GrammarStates, float]:
        """The states after a word, and what the word adds to the best path's cost.

        A word that was added to the graph costs nothing here, and leads to the unigram state.
        """
        reached, backed_off = dict[int, float](), list(self._backed_off(states))
        for state, cost in backed_off:
            if (arc := _find(self.words, self.bounds, state, word)) is not None:
                target = self.targets[arc]
                reached[target] = min(cost + self.costs[arc], reached.get(target, math.inf))
        reached = reached or {backed_off[-1][0]: 0}
        best = min(reached.values())
        return tuple((state, round(cost - best, 3)) for state, cost in reached.items()), best

    def final_cost(self, states: GrammarStates) -> float:
        return min(cost + self.finals[state] for state, cost in self._backed_off(states))


class _Contexts:
    """Numbers each pair of the two LMs' states that a lattice leads to. The first is 0."""

    def __init__(self, old: Grammar, new: NgramLm) -> None:
        self._old, self._new = old, new
        start: tuple[GrammarStates, History] = (
            ((old.start[0], 0),),
            new.step((0,), new.sentence_marks[0])[0],
        )
        self._pairs, self._numbers = [start], {start: 0}

    def step(self, context: int, word: int) -> tuple[int, float]:
        """The context after a word, and the change in that word's cost."""
        states, history = self._pairs[context]
        states, old_cost = self._old.step(states, word)
        history, new_cost = self._new.step(history, word)
        number = self._numbers.setdefault((states, history), len(self._pairs))
        if number == len(self._pairs):
            self._pairs.append((states, history))
        return number, new_cost - old_cost if new_cost < math.inf else 0

    def final_change(self, context: int) -> float:
        states, history = self._pairs[context]
        old_cost = self._old.final_cost(states)
        new_cost = self._new.step(history, self._new.sentence_marks[1])[1]
        return new_cost - old_cost if max(old_cost, new_cost) < math.inf else 0


def rescore(lattice: Lattice, old: Grammar, new: NgramLm, beam: float) -> Lattice:
    """The lattice with the new LM's costs. Each node is split by its histories within `beam`."""
    contexts = _Contexts(old, new)
    step, links, best = cache(contexts.step), [], [0.0]
    copies = defaultdict[int, dict[int, int]](dict, {START: {0: START}})

    @cache
    def likeliest(node: int) -> list[tuple[int, int]]:
        """The contexts that go on from a node, each with its copy of the node."""
        ranked = sorted(copies.pop(node).items(), key=lambda item: best[item[1]])
        cutoff = best[ranked[0][1]] + beam
        return [item for item in ranked[:MOST_HISTORIES] if best[item[1]] <= cutoff]

    for source, target, cost, word, phone, frame in lattice.links:
        targets = copies[target]
        for context, copy in likeliest(source):
            following, change = step(context, word) if word else (context, 0)
            reached = targets.setdefault(following, len(best))
            if reached == len(best):
                best.append(math.inf)
            best[reached] = min(best[reached], best[copy] + cost + change)
            links.append(Link(copy, reached, cost + change, word, phone, frame))
    finals = {
        copy: cost + contexts.final_change(context)
        for node, cost in lattice.finals.items()
        for context, copy in likeliest(node)
    }
    return Lattice(links, finals)
