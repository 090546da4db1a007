"""An open vocabulary: words cut into units by SentencePiece, which the search puts together."""

import io
import math
from collections.abc import Iterable, Mapping
from functools import cache

import sentencepiece

from werflow.corpus.lexicon import Lexicon, is_marker
from werflow.corpus.normalise import Spelling
from werflow_runtime.segments import JOIN

WORD_START = "▁"  # SentencePiece's mark
SPECIAL = 2  # pieces that every model has: that mark, and <unk>


def default_size(words: int) -> int:
    """The number of subword units for a text of so many running words.

    >>> default_size(10_000), default_size(14_000_000)
    (300, 11225)
    """
    return min(round(3 * math.sqrt(words)), 16_000)


def learn(counts: Mapping[str, int], size: int) -> bytes:
    """A model of at most `size` pieces, or else of just the letters."""
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(f"{word}\t{count}" for word, count in counts.items()),
        input_format="tsv",
        model_writer=(model := io.BytesIO()),
        model_type="bpe",
        vocab_size=max(size, len(set("".join(counts))) + SPECIAL),
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        split_by_unicode_script=False,
        bos_id=-1,
        eos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


class Splitter:
    """Splits words into subword units with a SentencePiece model."""

    def __init__(self, model: bytes, spelling: Spelling) -> None:
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=model)
        self._spelled = spelling.spelled
        self.units = cache(self._find_units)

    def __call__(self, words: Iterable[str]) -> list[str]:
        return [unit for word in words for unit in self.units(word)]

    def _phones(self, piece: str) -> tuple[str, ...]:
        return next(iter(self._spelled([piece]).entries.get(piece, [()])))

    def _may_part(self, first: str, second: str) -> bool:
        """Whether both pieces have sounds, and the same ones apart as together."""
        before, after = self._phones(first), self._phones(second)
        return bool(before and after) and before + after == self._phones(first + second)

    def _find_units(self, word: str) -> list[str]:
        """A word's units. A silent piece, or half of a digraph, goes with its neighbour."""
        if is_marker(word):
            return [word]
        units = [""]
        for piece in (p.lstrip(WORD_START) for p in self._pieces.encode(word, out_type=str)):
            if self._may_part(units[-1], piece):
                units.append("")
            units[-1] += piece
        return [units[0], *(JOIN + unit for unit in units[1:])]

    def lexicon(self, words: Iterable[str]) -> Lexicon:
        """The units of these words and each of their letters, so that any word can be written."""
        words = list(words)
        letters = (mark + letter for letter in set("".join(words)) for mark in ("", JOIN))
        units = {unit: unit.removeprefix(JOIN) for unit in sorted({*self(words), *letters})}
        sounds = self._spelled(units.values()).entries
        return Lexicon({unit: sounds[bare] for unit, bare in units.items() if bare in sounds})
