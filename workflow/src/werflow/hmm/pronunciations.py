"""How often each pronunciation is used, and followed by silence, in the aligned training speech."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from werflow.hmm.lexicon_fst import Lexicon

Way = tuple[int, ...]
Counts = dict[str, dict[str, list[int]]]
"""By word, then by its phones with spaces between: times said, and times followed by silence."""

PRIOR_WEIGHT = 2  # a rare word's silence leans on that of all words, as if seen so many times


def match(
    phones: Sequence[int], words: Sequence[Sequence[Way]], silence: int
) -> list[tuple[int, bool]] | None:
    """Which of each word's ways the phones spell, and whether silence follows it.

    >>> match([1, 5, 6, 1, 7], [[(5,), (5, 6)], [(7,)]], silence=1)
    [(1, True), (0, False)]
    """

    def ends(end: int) -> Iterator[tuple[int, bool]]:
        yield end, False
        if end < len(phones) and phones[end] == silence:
            yield end + 1, True

    # For each word, how each position came to be reached: from where, by which way, and the pause.
    reached = [{end: (0, 0, False) for end, _ in ends(0)}]
    for ways in words:
        reached.append(
            {
                end: (start, number, paused)
                for start in reached[-1]
                for number, way in enumerate(ways)
                if tuple(phones[start : start + len(way)]) == way
                for end, paused in ends(start + len(way))
            }
        )
    position, chosen = len(phones), []
    if position not in reached[-1]:
        return None
    for steps in reversed(reached[1:]):
        position, number, paused = steps[position]
        chosen.append((number, paused))
    return chosen[::-1]


def _weighted(
    ways: Sequence[Sequence[Any]], seen: Mapping[str, list[int]], usual: float
) -> list[list[Any]]:
    counts = [seen.get(" ".join(phones), [0, 0]) for phones, _ in ways]
    # The likeliest way costs nothing, so that a word does not lose by having several.
    odds = [said + given for (said, _), (_, given) in zip(counts, ways, strict=True)]
    return [
        [phones, each / max(odds), (paused + PRIOR_WEIGHT * usual) / (said + PRIOR_WEIGHT)]
        for (phones, _), each, (said, paused) in zip(ways, odds, counts, strict=True)
    ]


def with_probabilities(lexicon: Lexicon, counts: Counts) -> Lexicon:
    """A way's probability in the lexicon counts as that share of one more time said."""
    pairs = [pair for seen in counts.values() for pair in seen.values()]
    usual = (sum(paused for _, paused in pairs) + 1) / (sum(said for said, _ in pairs) + 2)
    return {word: _weighted(ways, counts.get(word, {}), usual) for word, ways in lexicon.items()}
