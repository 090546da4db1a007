"""Dividing a long recording's one transcript among its stretches of speech.

The recording is recognised with a language model of its own transcript. Where several words in a
row come out as written, text and time are anchored to each other, and can be cut together.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from werflow_runtime.segments import Word

ANCHOR = 3  # words in a row
SLIP = 4  # words by which text and speech may differ in length between anchors
LOST = 12  # words between anchors that are cut off from their neighbours
PAUSE = 0.8  # seconds of silence that part anchored words
LONG_PAUSE = 3.0  # and any words
LONGEST = 15.0  # seconds of anchored speech in one passage
MARGIN = 0.3  # seconds


class Cut(NamedTuple):
    """How many of the transcript's words, and of those heard, come before it."""

    written: int
    heard: int


class Passage(NamedTuple):
    words: range
    """Of the transcript. Empty for speech that it lacks."""
    start: float
    end: float
    """The same as `start` for text that nobody says."""


class _Matcher:
    def __init__(self, words: Sequence[str], bounds: set[int], heard: Sequence[Word]) -> None:
        self.words, self.bounds, self.heard = words, bounds, heard
        self.end = Cut(len(words), len(heard))

    def pause(self, cut: Cut) -> float:
        return self.heard[cut.heard].start - self.heard[cut.heard - 1].end

    def _agree(self, written: int, heard: int) -> bool:
        return self.words[written] == self.heard[heard].text

    def _runs(self) -> list[tuple[Cut, Cut]]:
        numbers = {word: number for number, word in enumerate(dict.fromkeys(self.words))}
        sides = [numbers[w] for w in self.words], [numbers.get(w.text, -1) for w in self.heard]
        return [
            (Cut(each.src_start, each.dest_start), Cut(each.src_end, each.dest_end))
            for each in Levenshtein.opcodes(*sides)
            if each.tag == "equal" and each.src_end - each.src_start >= ANCHOR
        ]

    def anchors(self) -> Iterator[list[Cut]]:
        """The cuts that each allows.

        Edit distance may as well pair a word with a stray one as with the one beside its run, so
        runs are extended as far as they go.
        """
        reached = Cut(0, 0)
        for ((i, j), (k, m)), (following, _) in pairwise([*self._runs(), (self.end, self.end)]):
            while i > reached.written and j > reached.heard and self._agree(i - 1, j - 1):
                i, j = i - 1, j - 1
            while k < following.written and m < following.heard and self._agree(k, m):
                k, m = k + 1, m + 1
            reached = Cut(k, m)
            if cuts := [Cut(n, n - i + j) for n in range(i, k + 1) if n in self.bounds]:
                yield cuts

    def _guessed(self, first: Cut, last: Cut) -> Iterator[Cut]:
        """At long pauses between anchors, the text is shared out by the length of its words."""
        said = [0, *accumulate(len(w.text) for w in self.heard[first.heard : last.heard])]
        letters = [0, *accumulate(map(len, self.words[first.written : last.written]))]
        allowed = [n for n in range(len(letters)) if first.written + n in self.bounds]
        for heard in range(max(first.heard, 1), min(last.heard + 1, self.end.heard)):
            if self.pause(Cut(0, heard)) >= LONG_PAUSE and said[-1]:
                share = letters[-1] * said[heard - first.heard] / said[-1]
                _, nearest = min((abs(letters[n] - share), n) for n in allowed)
                yield Cut(first.written + nearest, heard)

    def between(self, first: Cut, last: Cut) -> Iterator[Cut]:
        """What is more than a few misheard words must not spoil the alignment around it."""
        written, heard = last.written - first.written, last.heard - first.heard
        inside = 0 < last.heard < self.end.heard
        in_pause = inside and not heard and self.pause(last) >= LONG_PAUSE
        if abs(written - heard) >= SLIP or written >= LOST or in_pause:
            yield from (first, last)
        yield from self._guessed(first, last)

    def shortened(self, first: Cut, last: Cut, allowed: Sequence[Cut]) -> Iterator[Cut]:
        inner = [cut for cut in allowed if first.heard < cut.heard < last.heard]
        if inner and self.heard[last.heard - 1].end - self.heard[first.heard].start > LONGEST:
            best = max(
                inner,
                key=lambda c: (
                    (self.pause(c) + 0.02) * (c.heard - first.heard) * (last.heard - c.heard)
                ),
            )
            yield best
            yield from self.shortened(first, best, inner)
            yield from self.shortened(best, last, inner)


def _cuts(matcher: _Matcher) -> list[Cut]:
    anchors, ends = list(matcher.anchors()), [Cut(0, 0), matcher.end]
    allowed = [cut for each in anchors for cut in each[1:-1]]
    cuts = {*ends, *(cut for cut in allowed if matcher.pause(cut) >= PAUSE)}
    for before, after in pairwise([ends[:1], *anchors, ends[1:]]):
        cuts.update(matcher.between(before[-1], after[0]))
    for first, last in pairwise(sorted(cuts)):
        cuts.update(matcher.shortened(first, last, allowed))
    return sorted(cuts)


def passages(
    words: Sequence[str], bounds: set[int], heard: Sequence[Word], span: tuple[float, float]
) -> Iterator[Passage]:
    """All the `words` in order, parted only at `bounds`, which has 0 and their number."""
    pauses = list(
        zip([span[0], *(w.end for w in heard)], [*(w.start for w in heard), span[1]], strict=True)
    )
    for first, last in pairwise(_cuts(_Matcher(words, bounds, heard))):
        (before, start), (end, after) = pauses[first.heard], pauses[last.heard]
        if first.heard == last.heard:
            start = end
        else:
            start = max(start - MARGIN, (before + start) / 2 if first.heard else before)
            end = min(end + MARGIN, (end + after) / 2 if last.heard < len(heard) else after)
        yield Passage(range(first.written, last.written), start, end)
