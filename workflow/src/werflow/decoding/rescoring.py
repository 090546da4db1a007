"""Putting another language model's scores in place of the graph's, in lattices."""

from collections.abc import Collection
from itertools import takewhile
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.corpus.arpa import read_ngrams
from werflow.corpus.case import lower
from werflow.corpus.lexicon import RESERVED_WORDS
from werflow.kaldi.programs import Command, Kaldi
from werflow.kaldi.vectors import read_symbols
from werflow.lang.grammar import rewrite_arpa


def _spellings(
    theirs: Collection[str], ours: Collection[str], language: str | None
) -> dict[str, str]:
    """Our word for each of theirs: the same, or failing that the same but for letter case."""
    lacking = {lower(word, language): word for word in ours if word not in theirs}
    same = {word: word for word in theirs if word in ours}
    others = {lower(word, language): word for word in theirs if word not in ours}
    return same | {others[folded]: word for folded, word in lacking.items() if folded in others}


def compile_new(
    kaldi: Kaldi, lm: Path, words: Path, target: Path, language: str | None = None
) -> None:
    """An ARPA file in Kaldi's constant form. Words that it lacks are as rare as its rarest."""
    ids = {word: str(number) for number, word in read_symbols(words).items()}
    ours = {word for word in ids if word not in RESERVED_WORDS}
    bounds = {word: ids.get(word, str(len(ids) + n)) for n, word in enumerate(("<s>", "</s>"))}
    first = takewhile(lambda ngram: len(ngram[0]) == 1, read_ngrams(lm))
    unigrams = {word: probability for (word,), probability, _ in first}
    spellings = _spellings(unigrams, ours, language)
    if not spellings:
        raise WerflowError(f"{lm} has none of the graph's words.")
    rarest = min(unigrams[word] for word in spellings)
    added = {ids[word]: rarest for word in sorted(ours.difference(spellings.values()))}
    known = {theirs: ids[word] for theirs, word in spellings.items()}
    known |= bounds | {word.upper(): number for word, number in bounds.items()}
    rewrite_arpa(lm, known, arpa := kaldi.scratch / "numbers.arpa", added)
    options = [f"--bos-symbol={bounds['<s>']}", f"--eos-symbol={bounds['</s>']}"]
    kaldi.run(["arpa-to-const-arpa", *options, arpa, target])


def compile_old(kaldi: Kaldi, grammar: Path, words: Path, target: Path) -> None:
    """The graph's G as an acceptor of words alone."""
    backoff = kaldi.scratch / "backoff.int"
    backoff.write_text("".join(f"{n}\n" for n, word in read_symbols(words).items() if word == "#0"))
    kaldi.run(
        ["fstrmsymbols", backoff, kaldi.plain(grammar)],
        ["fstarcsort", "--sort_type=ilabel"],
        stdout=target,
    )


def rescoring_commands(kaldi: Kaldi, old: Path, new: Path, out: str) -> list[Command]:
    """They read their standard input, and `out` is a write specifier."""
    return [
        ["lattice-lmrescore", "--lm-scale=-1", "ark:-", kaldi.plain(old), "ark,f:-"],
        ["lattice-lmrescore-const-arpa", "ark:-", kaldi.plain(new), out],
    ]


def rescore(kaldi: Kaldi, lattices: Path, old: Path, new: Path, target: Path) -> None:
    kaldi.run(*rescoring_commands(kaldi, old, new, f"ark:{target}"), stdin=lattices)
