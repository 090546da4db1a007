"""A decoded set, and its references and hypotheses as they are compared."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from werflow.config.recognition import ScoreSettings
from werflow.corpus.normalise import Spelling
from werflow.corpus.segment_files import join_parts
from werflow.corpus.text import Reference
from werflow.decoding.nbest import spoken
from werflow.decoding.paths import Weights, chosen_paths
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import read_symbols
from werflow.scoring.tokens import Tokenizer, read_map

Sentences = dict[str, list[str]]


class DecodedSet(NamedTuple):
    """A set's lattices, with what it takes to score them."""

    lattices: Sequence[Sequence[Path]]
    """Each system's, by chunk. Several systems are combined."""
    words: Path
    references: Sequence[Reference]
    parts: Mapping[str, Sequence[str]]
    """The keys of the lattices of each utterance that was segmented."""


def tokenizer(
    options: ScoreSettings, mapping: Path | None, spelling: Spelling | None = None
) -> Tokenizer:
    """The tokenizer that the config's `score` section and spelling ask for."""
    mapped = read_map(mapping) if mapping else {}
    return Tokenizer(
        options.ignore, mapped, options.unit == "character", options.fold_case, spelling
    )


def reference_tokens(references: Sequence[Reference], tokens: Tokenizer) -> Sentences:
    """The scored tokens of each utterance that has a transcript."""
    return {key: tokens(text.split()) for key, _, text in references if text is not None}


def hypotheses_at(
    kaldi: Kaldi, decoded: DecodedSet, options: ScoreSettings, grid: Sequence[Weights]
) -> list[Sentences]:
    """Each utterance's words, at each LM weight and penalty of `grid`."""
    words, ignored = read_symbols(decoded.words), set(options.ignore)
    ids = [reference.id for reference in decoded.references]
    return [
        join_parts(
            {k: spoken(words, ignored, path) for k, path in paths.items()}, decoded.parts, ids
        )
        for paths in chosen_paths(kaldi, decoded.lattices, grid, options.mbr)
    ]
