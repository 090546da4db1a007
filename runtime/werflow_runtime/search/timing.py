"""The times and confidences of the words on a lattice's best path."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from werflow_runtime.search.lattice import Lattice, Link

Pronunciations = Mapping[int, Sequence[tuple[int, ...]]]
"""Each word's, as phones' numbers. Word 0 is optional silence."""
FrameSpan = tuple[int, int]


def word_spans(path: Sequence[Link], frames: int, lexicon: Pronunciations) -> list[FrameSpan]:
    """Each word's first frame and the one after its last, found by matching the path's phones.

    A word that the end of the audio cuts short gets none.
    """
    phones = tuple(link.phone for link in path if link.phone)
    starts = [*(link.frame for link in path if link.phone), frames]
    matches: dict[int, list[FrameSpan]] = {0: []}  # by the number of phones that they use
    for word in (link.word for link in path if link.word):
        longer = {
            end: [*spans, (starts[first], starts[end])]
            for used, spans in matches.items()
            for first in ([used, used + 1] if phones[used : used + 1] in lexicon[0] else [used])
            for way in lexicon[word]
            if phones[first : (end := first + len(way))] == way
        }
        if not longer:
            break
        matches = longer
    return matches[max(matches)]


def confidences(lattice: Lattice, labels: Sequence[Link], reach: float) -> list[float]:
    """The posterior of each of the best path's words, given the links that have their labels.

    Another path agrees with a word if it has the same label within `reach` frames.
    """
    positions, totals = defaultdict(list), [0.0] * len(labels)
    for position, label in enumerate(labels):
        positions[label.word].append(position)
    for link, posterior in lattice.word_posteriors():
        distances = [(abs(labels[n].frame - link.frame), n) for n in positions[link.word]]
        if distances and (nearest := min(distances))[0] <= reach:
            totals[nearest[1]] += posterior
    return [min(total, 1.0) for total in totals]
