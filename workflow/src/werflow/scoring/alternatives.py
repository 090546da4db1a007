"""References with sclite's markup: `{ grey / gray }`, `{ um / @ }` and an optional `(uh)`.

They are aligned with sclite's costs, and counted as `sclite -D` counts: the words of the
alternative that fits best are the reference's, and an optional word that is left out is correct.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from werflow.common.errors import WerflowError
from werflow.scoring.errors import Counts
from werflow.scoring.tokens import Tokenizer

_OPTIONAL = re.compile(r"(?<![^\s{/])\(([^()\s]+)\)(?![^\s}/])")
_ALTERNATIVES = re.compile(r"\{[^{}]*/")

# What each step adds to a path's cost, words, insertions, deletions and substitutions.
_CORRECT = np.array([0, 1, 0, 0, 0])
_INSERTED = np.array([3000, 0, 1, 0, 0])
_DELETED = np.array([3000, 1, 0, 1, 0])
_SUBSTITUTED = np.array([4000, 1, 0, 0, 1])
_LEFT_OUT = np.array([2000, 1, 0, 0, 0])
_NULL = np.array([1, 0, 0, 0, 0])

Paths = NDArray[np.int64]
"""Row n has the totals of the cheapest path through the first n words of the hypothesis."""


class MarkedToken(NamedTuple):
    """A reference's word or character, which may be left out if it is `optional`."""

    text: str
    optional: bool


Network = list["MarkedToken | list[Network]"]
"""Tokens in a row. In place of one there may be a list of alternatives."""


def has_alternatives(text: str) -> bool:
    return bool(_ALTERNATIVES.search(text))


def has_markup(text: str) -> bool:
    return has_alternatives(text) or bool(_OPTIONAL.search(text))


def without_parentheses(text: str) -> str:
    """The text with its optional words as plain ones."""
    return _OPTIONAL.sub(r"\1", text)


def _tokens(text: str, tokens: Tokenizer) -> Iterator[MarkedToken]:
    for number, part in enumerate(_OPTIONAL.split(text)):
        words = [word for word in part.split() if word != "@"]
        yield from (MarkedToken(token, number % 2 == 1) for token in tokens(words))


def parse(text: str, tokens: Tokenizer, place: str) -> Network:
    """A marked-up reference as a network. Braces with no slash in them are a tag, as {cough} is."""
    groups: list[list[Network]] = [[[]]]
    for part in re.findall(r"(?:\{[^{}/]*\}|[^{}])+|[{}]", text):
        if part == "{":
            groups.append([[]])
        elif part == "}" and len(groups) > 1:
            alternatives = groups.pop()
            groups[-1][-1].append(alternatives)
        else:
            first, *others = part.split("/") if len(groups) > 1 else [part]
            groups[-1][-1] += _tokens(first, tokens)
            groups[-1] += [list(_tokens(other, tokens)) for other in others]
    if len(groups) > 1:
        raise WerflowError(f"{place}: a brace opens alternatives, and none closes them. Add it.")
    return groups[0][0]


def _cheaper(first: Paths, second: Paths) -> Paths:
    return np.where(second[:, :1] < first[:, :1], second, first)


def _with_insertions(paths: Paths) -> Paths:
    positions = np.arange(len(paths))
    costs = paths[:, 0] - positions * _INSERTED[0]
    sources = np.maximum.accumulate(positions * (costs == np.minimum.accumulate(costs)))
    return paths[sources] + np.outer(positions - sources, _INSERTED)


def _through(network: Network, paths: Paths, hypothesis: NDArray[np.str_]) -> Paths:
    for step in network:
        if isinstance(step, MarkedToken):
            paired = paths[:-1] + np.where(hypothesis[:, None] == step.text, _CORRECT, _SUBSTITUTED)
            paths = paths + (_LEFT_OUT if step.optional else _DELETED)
            paths[1:] = _cheaper(paired, paths[1:])
            paths = _with_insertions(paths)
        else:
            ends = [_through(way, paths, hypothesis) if way else paths + _NULL for way in step]
            paths = ends[0]
            for other in ends[1:]:
                paths = _cheaper(paths, other)
    return paths


def count_best(network: Network, hypothesis: Sequence[str]) -> Counts:
    """The errors on the network's path that is nearest to the hypothesis.

    >>> count_best(parse("the { grey / gray } (uh) door", Tokenizer(), ""), ["the", "gray"])
    Counts(words=4, insertions=0, deletions=1, substitutions=0)
    """
    start = np.outer(np.arange(len(hypothesis) + 1), _INSERTED)
    return Counts(*_through(network, start, np.array(hypothesis, str))[-1, 1:].tolist())
