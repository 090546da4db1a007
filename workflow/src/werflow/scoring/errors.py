"""Word errors, counted as Kaldi's compute-wer counts them."""

from collections.abc import Sequence
from dataclasses import dataclass

import kaldialign
import numpy as np

Pair = tuple[str | None, str | None]

_GAP = -1


@dataclass(frozen=True)
class Counts:
    """The words of a reference and the errors made on it. Total with `sum(many, Counts())`."""

    words: int = 0
    insertions: int = 0
    deletions: int = 0
    substitutions: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.words + other.words,
            self.insertions + other.insertions,
            self.deletions + other.deletions,
            self.substitutions + other.substitutions,
        )

    @property
    def errors(self) -> int:
        return self.insertions + self.deletions + self.substitutions

    @property
    def rate(self) -> float:
        """Errors per hundred words. An empty reference counts as one word, to keep it finite."""
        return 100 * self.errors / max(self.words, 1)

    def kaldi_line(self, unit: str = "word") -> str:
        """The counts as a line of Kaldi's `compute-wer`.

        >>> Counts(773, 13, 2, 38).kaldi_line()
        '%WER 6.86 [ 53 / 773, 13 ins, 2 del, 38 sub ]'
        """
        rate = float(np.float32(self.rate))  # Kaldi's precision decides which way a half rounds
        measure = "%CER" if unit == "character" else "%WER"
        return (
            f"{measure} {rate:.2f} [ {self.errors} / {self.words}, {self.insertions} ins, "
            f"{self.deletions} del, {self.substitutions} sub ]"
        )


def count(ref: Sequence[str], hyp: Sequence[str]) -> Counts:
    """The insertions, deletions and substitutions of the alignment with the fewest."""
    edits = kaldialign.edit_distance(ref, hyp)
    return Counts(len(ref), int(edits["ins"]), int(edits["del"]), int(edits["sub"]))


def count_letters(ref: Sequence[str], hyp: Sequence[str]) -> Counts:
    """As `count`, for the words' characters. Spaces are none.

    >>> count_letters(["ice", "cream"], ["i", "scream"])
    Counts(words=8, insertions=0, deletions=1, substitutions=1)
    """
    return count(list("".join(ref)), list("".join(hyp)))


def align(ref: Sequence[str], hyp: Sequence[str]) -> list[Pair]:
    """Pairs of reference and hypothesis words, with None for a gap, that add up to `count`.

    >>> align(["press", "*"], ["*", "now"])
    [('press', None), ('*', '*'), (None, 'now')]
    """
    # Aligning numbers leaves no word that could be mistaken for the gap.
    ids = {word: index for index, word in enumerate(dict.fromkeys([*ref, *hyp]))}
    words = dict(enumerate(ids))
    pairs = kaldialign.align([ids[word] for word in ref], [ids[word] for word in hyp], _GAP)
    return [(words.get(left), words.get(right)) for left, right in pairs]
