"""Dividing a long recording's one transcript among its stretches of speech.

The recording is recognised with a language model of its own transcript. Where several words in a
row come out as written, text and time are anchored to each other, and can be cut together.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from werflow_runtime.segments import Span, Word

ANCHOR = 3  # words in a row
SLIP = 4  # words by which text and speech may differ in length between anchors
LOST = 12  # words between anchors that are cut off from their neighbours
PAUSE = 0.8  # seconds of silence that part anchored words
LONG_PAUSE = 3.0  # and any words
LONGEST = 15.0  # seconds of anchored speech in one passage
MARGIN = 0.3  # seconds


class Boundary(NamedTuple):
    """A place to cut, as the number of written and of recognised words that come before it."""

    written: int
    recognised: int


class WordRange(NamedTuple):
    """A range of the transcript's words, with the time in which they are said."""

    words: range
    """Empty for speech that the transcript lacks."""
    start: float
    end: float
    """The same as `start` for text that nobody says."""


def _matching_runs(
    words: Sequence[str], recognised: Sequence[Word]
) -> list[tuple[Boundary, Boundary]]:
    """The start and the end of each run of at least `ANCHOR` words that come out as written."""
    numbers = {word: number for number, word in enumerate(dict.fromkeys(words))}
    sides = [numbers[w] for w in words], [numbers.get(w.text, -1) for w in recognised]
    return [
        (Boundary(edit.src_start, edit.dest_start), Boundary(edit.src_end, edit.dest_end))
        for edit in Levenshtein.opcodes(*sides)
        if edit.tag == "equal" and edit.src_end - edit.src_start >= ANCHOR
    ]


def anchored_words(words: Sequence[str], recognised: Sequence[Word]) -> int:
    """How many of the recognised words are in anchors."""
    return sum(end.written - start.written for start, end in _matching_runs(words, recognised))


class _Matcher:
    """Finds boundaries between a transcript's words and those that were recognised."""

    def __init__(self, words: Sequence[str], bounds: set[int], recognised: Sequence[Word]) -> None:
        self.words, self.bounds, self.recognised = words, bounds, recognised
        self.end = Boundary(len(words), len(recognised))

    def pause(self, cut: Boundary) -> float:
        return self.recognised[cut.recognised].start - self.recognised[cut.recognised - 1].end

    def _agree(self, written: int, recognised: int) -> bool:
        return self.words[written] == self.recognised[recognised].text

    def anchors(self) -> Iterator[list[Boundary]]:
        """For each anchor, the boundaries within it and at its ends.

        Edit distance may as well pair a word with a stray one as with the one beside its run, so
        runs are extended as far as they go.
        """
        reached, runs = Boundary(0, 0), _matching_runs(self.words, self.recognised)
        for ((i, j), (k, m)), (following, _) in pairwise([*runs, (self.end, self.end)]):
            while i > reached.written and j > reached.recognised and self._agree(i - 1, j - 1):
                i, j = i - 1, j - 1
            while k < following.written and m < following.recognised and self._agree(k, m):
                k, m = k + 1, m + 1
            reached = Boundary(k, m)
            if cuts := [Boundary(n, n - i + j) for n in range(i, k + 1) if n in self.bounds]:
                yield cuts

    def _guessed(self, first: Boundary, last: Boundary) -> Iterator[Boundary]:
        """Boundaries at long pauses between anchors. The text is shared out by its letters."""
        spoken_letters = [
            0,
            *accumulate(len(w.text) for w in self.recognised[first.recognised : last.recognised]),
        ]
        letters = [0, *accumulate(map(len, self.words[first.written : last.written]))]
        allowed = [n for n in range(len(letters)) if first.written + n in self.bounds]
        for recognised in range(
            max(first.recognised, 1), min(last.recognised + 1, self.end.recognised)
        ):
            if self.pause(Boundary(0, recognised)) >= LONG_PAUSE and spoken_letters[-1]:
                before = spoken_letters[recognised - first.recognised]
                share = letters[-1] * before / spoken_letters[-1]
                _, nearest = min((abs(letters[n] - share), n) for n in allowed)
                yield Boundary(first.written + nearest, recognised)

    def between(self, first: Boundary, last: Boundary) -> Iterator[Boundary]:
        """Boundaries between two anchors, which set apart more than a few misheard words."""
        written, recognised = last.written - first.written, last.recognised - first.recognised
        inside = 0 < last.recognised < self.end.recognised
        in_pause = inside and not recognised and self.pause(last) >= LONG_PAUSE
        if abs(written - recognised) >= SLIP or written >= LOST or in_pause:
            yield from (first, last)
        yield from self._guessed(first, last)

    def shortened(
        self, first: Boundary, last: Boundary, allowed: Sequence[Boundary]
    ) -> Iterator[Boundary]:
        """Those of the `allowed` boundaries that bring a passage down to `LONGEST`."""
        inner = [cut for cut in allowed if first.recognised < cut.recognised < last.recognised]
        if (
            inner
            and self.recognised[last.recognised - 1].end - self.recognised[first.recognised].start
            > LONGEST
        ):
            best = max(
                inner,
                key=lambda c: (
                    (self.pause(c) + 0.02)
                    * (c.recognised - first.recognised)
                    * (last.recognised - c.recognised)
                ),
            )
            yield best
            yield from self.shortened(first, best, inner)
            yield from self.shortened(best, last, inner)


def _cuts(matcher: _Matcher) -> list[Boundary]:
    anchors, ends = list(matcher.anchors()), [Boundary(0, 0), matcher.end]
    allowed = [cut for anchor in anchors for cut in anchor[1:-1]]
    cuts = {*ends, *(cut for cut in allowed if matcher.pause(cut) >= PAUSE)}
    for before, after in pairwise([ends[:1], *anchors, ends[1:]]):
        cuts.update(matcher.between(before[-1], after[0]))
    for first, last in pairwise(sorted(cuts)):
        cuts.update(matcher.shortened(first, last, allowed))
    return sorted(cuts)


def divide(
    words: Sequence[str], bounds: set[int], recognised: Sequence[Word], span: Span
) -> Iterator[WordRange]:
    """All the `words` in order, parted only at `bounds`, which has 0 and their number."""
    pauses = list(
        zip(
            [span[0], *(w.end for w in recognised)],
            [*(w.start for w in recognised), span[1]],
            strict=True,
        )
    )
    for first, last in pairwise(_cuts(_Matcher(words, bounds, recognised))):
        (before, start), (end, after) = pauses[first.recognised], pauses[last.recognised]
        if first.recognised == last.recognised:
            start = end
        else:
            start = max(start - MARGIN, (before + start) / 2 if first.recognised else before)
            end = min(
                end + MARGIN, (end + after) / 2 if last.recognised < len(recognised) else after
            )
        yield WordRange(range(first.written, last.written), start, end)
