"""How well an ARPA language model predicts some sets' transcripts."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from werflow.corpus.arpa import read_ngrams
from werflow.lang.backoff import END, START
from werflow.lang.text_lm import UNKNOWN

Gram = tuple[str, ...]
Table = dict[Gram, tuple[float, float]]
"""Log10 probabilities and back-off weights."""


class SetPerplexity(NamedTuple):
    """A set's perplexity under an LM, with its numbers of words and OOVs."""

    perplexity: float
    """Over the known words and the ends of sentences, as SRILM's `ppl`."""
    words: int
    oov: int

    @property
    def oov_rate(self) -> float:
        return 100 * self.oov / max(self.words, 1)


def _marked(sentence: Sequence[str], table: Table) -> Gram:
    return START, *(word if (word,) in table else UNKNOWN for word in sentence), END


def _needed(lm: Path, sentences: Sequence[Sequence[str]]) -> tuple[Table, int]:
    """The unigrams and what else the sentences use, which is little of a large model."""
    table: Table = {}
    order, wanted = 1, set[Gram]()
    for words, probability, backoff in read_ngrams(lm):
        if len(words) > order:
            order, marked = len(words), [_marked(sentence, table) for sentence in sentences]
            wanted = {line[at : at + order] for line in marked for at in range(len(line))}
        if order == 1 or tuple(words) in wanted:
            table[tuple(words)] = probability, backoff or 0.0
    return table, order


def _score(gram: Gram, table: Table) -> float:
    if gram in table:
        return table[gram][0]
    return table.get(gram[:-1], (0, 0))[1] + _score(gram[1:], table)


def _scores(sentence: Gram, table: Table, order: int) -> Iterator[float]:
    for end, word in enumerate(sentence[1:], 2):
        if word != UNKNOWN:
            yield _score(sentence[max(end - order, 0) : end], table)


def measure(lm: Path, sets: Mapping[str, Sequence[Sequence[str]]]) -> dict[str, SetPerplexity]:
    """The perplexity of each set under an ARPA file. Every set must have sentences."""
    table, order = _needed(lm, [sentence for sentences in sets.values() for sentence in sentences])
    measured = {}
    for name, sentences in sets.items():
        scores = [s for line in sentences for s in _scores(_marked(line, table), table, order)]
        words = sum(map(len, sentences))
        oov = words + len(sentences) - len(scores)
        measured[name] = SetPerplexity(10 ** -(sum(scores) / len(scores)), words, oov)
    return measured


def table(measured: Mapping[str, Mapping[str, SetPerplexity]]) -> str:
    """A line for each LM and set.

    >>> print(table({"graph": {"dev": SetPerplexity(210.44, 400, 5)}}), end="")
    %PPL 210.4 [ 400 words, 5 OOV, 1.25% ] graph dev
    """
    return "".join(
        f"%PPL {ppl.perplexity:.1f} [ {ppl.words} words, {ppl.oov} OOV, {ppl.oov_rate:.2f}% ] "
        f"{lm} {name}\n"
        for lm, sets in measured.items()
        for name, ppl in sets.items()
    )
