"""A Viterbi beam search that takes one frame at a time, and expands all its tokens at once.

A token is a state of the graph that some path has reached. The links between tokens are kept, so
that a lattice can be read from them.
"""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from werflow_runtime.rounding import Matrix
from werflow_runtime.search.graph import Costs, Graph, Indices
from werflow_runtime.search.lattice import Lattice, Link
from werflow_runtime.settings import Decode

EPSILON, EMITTING = 0, 1  # a state's two groups of arcs


class _Tokens(NamedTuple):
    ids: Indices
    states: Indices
    costs: Costs
    """Of the best path to each, less that of the frame's best."""


class _Layer(NamedTuple):
    """The links of one expansion. They leave only tokens of earlier layers."""

    frame: int
    first_id: int
    """No token of this layer has a lower one, and none of an earlier layer has one so high."""
    sources: Indices
    targets: Indices
    arcs: Indices
    slack: Costs
    """What a link costs beyond the best way to its target."""


class BeamSearch:
    """The search of one utterance."""

    def __init__(self, graph: Graph, settings: Decode) -> None:
        self._graph, self._settings = graph, settings
        self._layers, self._ids_used, self.frames = list[_Layer](), 1, 0
        self._link_to_state = np.empty(len(graph.finals), np.int32)
        self._words_to: dict[int, tuple[int, ...]] = {}
        """The words up to each token that `best_words` has passed, so that none is traced twice."""
        start = _Tokens(np.zeros(1, np.int32), np.array([graph.start]), np.zeros(1, np.float32))
        self._tokens = self._with_epsilons(start, settings.beam)

    def advance(self, scores: Matrix) -> None:
        """Read some more frames of log-likelihoods, which are scaled already."""
        graph_arcs = self._graph.arcs
        for frame in scores:
            parents, arcs, costs = self._expand(self._tokens, EMITTING)
            if not len(arcs):  # every path is at a dead end
                return
            costs -= frame.take(graph_arcs.pdfs.take(arcs))
            costs -= costs.min()
            cutoff = self._cutoff(costs)
            tokens = self._recombine(self._tokens, parents, arcs, costs, cutoff)
            self._tokens = self._with_epsilons(tokens, cutoff)
            self.frames += 1

    def _expand(self, tokens: _Tokens, group: int) -> tuple[Indices, Indices, Costs]:
        """For each arc of a group that leaves the tokens: its token, itself and the path's cost."""
        bounds, entries = self._graph.bounds, 2 * tokens.states + group
        ends = bounds[1:].take(entries)
        counts = ends - bounds.take(entries)
        parents = np.arange(len(counts)).repeat(counts)
        arcs = (ends - counts.cumsum()).take(parents) + np.arange(len(parents))
        return parents, arcs, tokens.costs.take(parents) + self._graph.arcs.costs.take(arcs)

    def _cutoff(self, costs: Costs) -> float:
        """The beam, widened or narrowed to keep from `min_active` to `max_active` paths."""
        settings = self._settings
        within = int(np.count_nonzero(costs <= settings.beam))
        kept = min(max(within, settings.min_active), settings.max_active, len(costs))
        return settings.beam if kept == within else np.partition(costs, kept - 1)[kept - 1]

    def _recombine(
        self, tokens: _Tokens, parents: Indices, arcs: Indices, costs: Costs, cutoff: float
    ) -> _Tokens:
        """A token for each state that a path reaches within `cutoff`. Their links are recorded."""
        (kept,) = (costs <= cutoff).nonzero()
        arcs, costs, links = arcs.take(kept), costs.take(kept), np.arange(len(kept), dtype=np.int32)
        states = self._graph.arcs.targets.take(arcs).astype(np.intp)
        # Of the links into one state, any one gives the token its id.
        self._link_to_state[states] = links
        chosen, best = self._link_to_state.take(states), costs.copy()
        np.minimum.at(best, chosen, costs)
        sources, targets = tokens.ids.take(parents.take(kept)), chosen + self._ids_used
        slack = costs - best.take(chosen)
        self._layers.append(
            _Layer(self.frames, self._ids_used, sources, targets, arcs.astype(np.int32), slack)
        )
        self._ids_used += len(kept)
        (unique,) = (chosen == links).nonzero()
        return _Tokens(targets.take(unique), states.take(unique), best.take(unique))

    def _with_epsilons(self, tokens: _Tokens, cutoff: float) -> _Tokens:
        """The tokens, and those that they lead to without reading a frame."""
        rounds = [tokens]
        while True:
            parents, arcs, costs = self._expand(rounds[-1], EPSILON)
            if not len(costs) or costs.min() > cutoff:
                return _Tokens._make(map(np.concatenate, zip(*rounds, strict=True)))
            rounds.append(self._recombine(rounds[-1], parents, arcs, costs, cutoff))

    def best_words(self) -> list[int]:
        """The words of the best path so far, which need not be at a final state."""
        token, steps = int(self._tokens.ids[self._tokens.costs.argmin()]), []
        for layer in reversed(self._layers):
            if token in self._words_to:
                break
            if token >= layer.first_id:
                link = np.where(layer.targets == token, layer.slack, np.inf).argmin()
                steps.append((token, int(self._graph.arcs.words[layer.arcs[link]])))
                token = int(layer.sources[link])
        earlier = self._words_to.get(token, ())
        for token, word in reversed(steps):
            self._words_to[token] = earlier = (*earlier, word) if word else earlier
        return list(earlier)

    def lattice(self, beam: float) -> Lattice:
        """The paths within `beam` of the best. They reach a final state, unless none does."""
        tokens, finals = self._tokens, self._graph.finals[self._tokens.states]
        totals = tokens.costs + (finals if np.isfinite(finals).any() else 0)
        totals -= totals.min()
        behind = np.full(self._ids_used, np.inf, np.float32)
        behind[tokens.ids] = totals  # how far the best path through a token is behind the best
        kept = []
        for layer in reversed(self._layers):
            through = layer.slack + behind.take(layer.targets)
            (near,) = (through <= beam).nonzero()
            if len(near):
                np.minimum.at(behind, layer.sources.take(near), through.take(near))
                kept.append((layer, near))
        links = [link for layer, near in reversed(kept) for link in self._links(layer, near)]
        ends = zip(tokens.ids.tolist(), totals.tolist(), strict=True)
        return Lattice(links, {token: cost for token, cost in ends if cost <= beam})

    def _links(self, layer: _Layer, chosen: Indices) -> Iterator[Link]:
        graph_arcs, arcs = self._graph.arcs, layer.arcs.take(chosen)
        columns = [column.take(chosen) for column in (layer.sources, layer.targets, layer.slack)]
        columns += [graph_arcs.words.take(arcs), graph_arcs.phones.take(arcs)]
        return map(Link._make, zip(*(c.tolist() for c in columns), repeat(layer.frame)))
