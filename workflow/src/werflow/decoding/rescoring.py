"""Lattice rescoring: replacing the graph's n-gram scores with another language model's."""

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
    lm_words: Collection[str], graph_words: Collection[str], language: str | None
) -> dict[str, str]:
    """The graph's word for each of the LM's: the same, or the same but for letter case."""
    lacking = {lower(word, language): word for word in graph_words if word not in lm_words}
    same = {word: word for word in lm_words if word in graph_words}
    others = {lower(word, language): word for word in lm_words if word not in graph_words}
    return same | {others[folded]: word for folded, word in lacking.items() if folded in others}


def compile_new_lm(
    kaldi: Kaldi, lm: Path, words: Path, target: Path, language: str | None = None
) -> None:
    """Compile the rescoring LM from ARPA to const-arpa.

    The graph's words that it lacks get the probability of its rarest word.
    """
    ids = {word: str(number) for number, word in read_symbols(words).items()}
    graph_words = {word for word in ids if word not in RESERVED_WORDS}
    bounds = {word: ids.get(word, str(len(ids) + n)) for n, word in enumerate(("<s>", "</s>"))}
    first = takewhile(lambda ngram: len(ngram[0]) == 1, read_ngrams(lm))
    unigrams = {word: probability for (word,), probability, _ in first}
    spellings = _spellings(unigrams, graph_words, language)
    if not spellings:
        raise WerflowError(f"{lm} has none of the graph's words.")
    rarest = min(unigrams[word] for word in spellings)
    added = {ids[word]: rarest for word in sorted(graph_words.difference(spellings.values()))}
    known = {lm_word: ids[word] for lm_word, word in spellings.items()}
    known |= bounds | {word.upper(): number for word, number in bounds.items()}
    rewrite_arpa(lm, known, arpa := kaldi.scratch / "numbers.arpa", added)
    options = [f"--bos-symbol={bounds['<s>']}", f"--eos-symbol={bounds['</s>']}"]
    kaldi.run(["arpa-to-const-arpa", *options, arpa, target])


def compile_old_lm(kaldi: Kaldi, grammar: Path, words: Path, target: Path) -> None:
    """Compile the graph's G.fst to an acceptor of words alone, whose scores can be subtracted."""
    backoff = kaldi.scratch / "backoff.int"
    backoff.write_text("".join(f"{n}\n" for n, word in read_symbols(words).items() if word == "#0"))
    kaldi.run(
        ["fstrmsymbols", backoff, kaldi.plain(grammar)],
        ["fstarcsort", "--sort_type=ilabel"],
        stdout=target,
    )


def rescoring_commands(kaldi: Kaldi, old: Path, new: Path, out: str) -> list[Command]:
    """The pipeline that swaps LM scores in lattices, from stdin to the specifier `out`."""
    return [
        ["lattice-lmrescore", "--lm-scale=-1", "ark:-", kaldi.plain(old), "ark,f:-"],
        ["lattice-lmrescore-const-arpa", "ark:-", kaldi.plain(new), out],
    ]


def rescore(kaldi: Kaldi, lattices: Path, old: Path, new: Path, target: Path) -> None:
    kaldi.run(*rescoring_commands(kaldi, old, new, f"ark:{target}"), stdin=lattices)
