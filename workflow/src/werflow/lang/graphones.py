"""Which phones each letter of a lexicon's words stands for, by expectation maximisation."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from werflow.lang.backoff import Floats, Ints

ITERATIONS = 8
MOST_PHONES = 6
COVERED = 0.97  # of the entries. The rest, such as abbreviations, teach nothing about letters.
IRREGULAR = 0.1  # the first odds of a letter with no phone, or with one more
FLOOR = 1e-9

Entry = tuple[str, tuple[str, ...]]
Graphone = tuple[str, tuple[str, ...]]
"""A letter, and the phones that are said for it: none, one or several."""


class _Group(NamedTuple):
    """The entries with the same numbers of letters and of phones."""

    entries: list[Entry]
    arcs: list[Ints]
    """For each count of phones, the graphones' numbers by letter, first phone and entry."""


def _most_phones(entries: Sequence[Entry]) -> int:
    """The most phones for one letter: two in an alphabet, more where a letter is a syllable."""
    needed = np.quantile([len(phones) / len(word) for word, phones in entries], COVERED)
    return int(np.clip(np.ceil(needed), 2, MOST_PHONES))


def _groups(entries: Sequence[Entry]) -> tuple[list[_Group], Ints]:
    """The entries grouped by shape, and how many phones each graphone has."""
    most, shapes = _most_phones(entries), defaultdict(list)
    for word, phones in entries:
        if len(phones) <= most * len(word):
            shapes[len(word), len(phones)].append((word, phones))
    runs: dict[tuple[str, ...], int] = {}

    def keys(members: list[Entry], count: int) -> Ints:
        letters = np.array([list(map(ord, word)) for word, _ in members]).T
        starts = range(len(members[0][1]) - count + 1)
        ids = [[runs.setdefault(p[j : j + count], len(runs)) for _, p in members] for j in starts]
        return (letters[:, None] << 32) + np.array(ids)

    groups = [
        _Group(members, [keys(members, count) for count in range(min(most, phones) + 1)])
        for (_, phones), members in sorted(shapes.items())
    ]
    known = np.unique(np.concatenate([np.unique(arcs) for g in groups for arcs in g.arcs]))
    for group in groups:
        group.arcs[:] = [np.searchsorted(known, arcs) for arcs in group.arcs]
    return groups, np.array(list(map(len, runs)))[known & 0xFFFFFFFF]


def _forward(weights: Sequence[Floats]) -> Floats:
    """The weight of all ways to say the first phones with the first letters."""
    letters, places, entries = weights[0].shape
    reached = np.zeros((letters + 1, places, entries))
    reached[0, 0] = 1
    for letter in range(letters):
        for count, weight in enumerate(weights):
            reached[letter + 1, count:] += reached[letter, : places - count] * weight[letter]
    return reached


def _expected_counts(group: _Group, odds: Floats) -> Floats:
    weights = [odds[arcs] for arcs in group.arcs]
    before = _forward(weights)
    after = _forward([weight[::-1, ::-1] for weight in weights])[::-1, ::-1]
    before /= np.maximum(before[-1, -1], np.finfo(float).tiny)
    counts = np.zeros(len(odds))
    for count, (arcs, weight) in enumerate(zip(group.arcs, weights, strict=True)):
        posterior = before[:-1, : weight.shape[1]] * weight * after[1:, count:]
        counts += np.bincount(arcs.ravel(), posterior.ravel(), len(odds))
    return counts


def _best_cuts(group: _Group, odds: Floats) -> list[list[Graphone]]:
    letters, places, entries = group.arcs[0].shape
    best, taken = np.full((places, entries), -np.inf), []
    best[0] = 0
    for letter in range(letters):
        ways = np.full((len(group.arcs), places, entries), -np.inf)
        for count, arcs in enumerate(group.arcs):
            ways[count, count:] = best[: places - count] + np.log(odds[arcs[letter]])
        best = ways.max(0)
        taken.append(ways.round(6).argmax(0))  # rounding must not decide which L of LL is silent
    cuts = [np.full(entries, places - 1)]
    for counts in reversed(taken):
        cuts.append(cuts[-1] - counts[cuts[-1], np.arange(entries)])
    return [
        [(letter, phones[at[n] : at[n + 1]]) for n, letter in enumerate(word)]
        for (word, phones), at in zip(group.entries, np.array(cuts[::-1]).T.tolist(), strict=True)
    ]


def align(entries: Sequence[Entry]) -> list[list[Graphone]]:
    """Each entry as graphones, but for those with far more phones than letters."""
    groups, phones = _groups(entries)
    odds = IRREGULAR ** np.abs(phones - 1.0)
    for _ in range(ITERATIONS):
        counts = np.sum([_expected_counts(group, odds) for group in groups], axis=0)
        odds = np.maximum(counts / counts.max(), FLOOR)
    return [cuts for group in groups for cuts in _best_cuts(group, odds)]
