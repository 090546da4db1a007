"""A lattice of the likely paths through an utterance, and what is read from it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

START = 0


class Link(NamedTuple):
    source: int
    target: int
    cost: float
    word: int
    """0 for none. The graph has a word's label anywhere from its first phone to its end."""
    phone: int
    """The phone that starts here, or 0."""
    frame: int


def _either(first: float, second: float) -> float:
    """The cost of two alternatives together: their probabilities add."""
    return min(first, second) - math.log1p(math.exp(-abs(first - second)))


class Lattice(NamedTuple):
    links: list[Link]
    """All links into a node come before any that leaves it. Paths begin at node `START`."""
    finals: dict[int, float]
    """The nodes at which paths end, and the cost of ending there."""

    def best_path(self) -> list[Link]:
        costs, arrivals = {START: 0.0}, {}
        for link in self.links:
            if (cost := costs[link.source] + link.cost) < costs.get(link.target, math.inf):
                costs[link.target], arrivals[link.target] = cost, link
        node, path = min(self.finals, key=lambda end: costs[end] + self.finals[end]), []
        while node != START:
            path.append(arrivals[node])
            node = path[-1].source
        return path[::-1]

    def word_posteriors(self) -> Iterator[tuple[Link, float]]:
        """Each link that has a word, with its share of the probability of all paths."""
        forward = defaultdict(lambda: math.inf, {START: 0.0})
        for link in self.links:
            forward[link.target] = _either(forward[link.target], forward[link.source] + link.cost)
        backward = dict(self.finals)
        for link in reversed(self.links):
            if link.target in backward:
                cost = backward[link.target] + link.cost
                backward[link.source] = _either(backward.get(link.source, math.inf), cost)
        for link in self.links:
            if link.word and link.target in backward:
                through = forward[link.source] + link.cost + backward[link.target]
                yield link, math.exp(backward[START] - through)
