"""G from a language model, and LG: the part of a decoding graph that needs no acoustic model."""

import shutil
from collections import Counter
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from werflow.common.files import read_json
from werflow.corpus.arpa import Ngram, read_ngrams
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import write_symbols
from werflow.lang import lexicon_fst
from werflow.lang.phones import Phones
from werflow.lang.pronunciations import with_probabilities
from werflow.lang.words import Lexicon, Vocabulary


class GrammarFiles(NamedTuple):
    """The files that `build_grammar` writes."""

    grammar: Path
    """LG: the lexicon composed with the language model."""
    words: Path
    lm: Path
    """G: the language model alone."""
    lexicon: Path
    """Pronunciations as numbers, which word times need."""


def rewrite_arpa(
    lm: Path, known: Mapping[str, str], target: Path, added: Mapping[str, float]
) -> None:
    """A plain ARPA file of the n-grams of `known` words, respelt, and some `added` unigrams."""
    extra: list[Ngram] = [([word], probability, None) for word, probability in added.items()]
    ours = (
        ([known[word] for word in words], probability, backoff)
        for words, probability, backoff in read_ngrams(lm)
        if all(word in known for word in words)
    )
    counts: Counter[int] = Counter()
    with open(target.with_suffix(".body"), "w+", encoding="utf-8") as body:
        for words, probability, backoff in chain(extra, ours):
            if not counts[len(words)]:
                body.write(f"\n\\{len(words)}-grams:\n")
            counts[len(words)] += 1
            weight = "" if backoff is None else f"\t{backoff}"
            body.write(f"{probability}\t{' '.join(words)}{weight}\n")
        body.seek(0)
        with open(target, "w", encoding="utf-8") as whole:
            whole.write("\\data\\\n")
            whole.writelines(f"ngram {order}={counts[order]}\n" for order in counts)
            shutil.copyfileobj(body, whole)
            whole.write("\n\\end\\\n")


def compile_lm(
    kaldi: Kaldi, lm: Path, spellings: Mapping[str, str], words: Path, fst: Path
) -> None:
    """Compile an ARPA file to G.fst, in the lexicon's `spellings` of its words."""
    arpa = kaldi.scratch / "lm.arpa"
    known = {"<s>": "<s>", "</s>": "</s>", "<S>": "<s>", "</S>": "</s>", **spellings}
    rewrite_arpa(lm, known, arpa, {})
    kaldi.run(["arpa2fst", "--disambig-symbol=#0", f"--read-symbol-table={words}", arpa, fst])


def write_words(lexicon: Lexicon, phones: Phones, words_txt: Path, pronunciations: Path) -> None:
    """The word table, and the lexicon that `lattice-align-words-lexicon` reads."""
    words, entries = lexicon_fst.number(lexicon, phones)
    write_symbols(words_txt, [*words, "#0", "<s>", "</s>"])
    rows = [
        (0, 0, *phones.spell([phones.silence])),
        *dict.fromkeys((e.word, e.word, *e.phones) for e in entries),
    ]
    pronunciations.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


def compose_grammar(kaldi: Kaldi, lexicon: Lexicon, phones: Phones, lm: Path, target: Path) -> None:
    """Compose L with G, and determinise and minimise the result."""
    words, entries = lexicon_fst.number(lexicon, phones)
    marked = lexicon_fst.disambiguate(entries, phones)
    fst = lexicon_fst.compile_lexicon(kaldi, marked, phones, backoff_word=len(words))
    kaldi.run(
        ["fsttablecompose", fst, lm],
        ["fstdeterminizestar", "--use-log=true"],
        ["fstminimizeencoded"],
        ["fstpushspecial"],
        stdout=target,
    )


def build_grammar(
    kaldi: Kaldi,
    phones: Phones,
    vocabulary: Vocabulary,
    arpa: Path,
    counts: Path | None,
    out: GrammarFiles,
) -> None:
    """Write the word table, G and LG. Any `counts` weight the pronunciations and the pauses."""
    lexicon: Lexicon = vocabulary.lexicon
    if counts:
        lexicon = with_probabilities(lexicon, read_json(counts))
    write_words(lexicon, phones, out.words, out.lexicon)
    compile_lm(kaldi, arpa, vocabulary.spellings, out.words, out.lm)
    compose_grammar(kaldi, lexicon, phones, out.lm, out.grammar)
