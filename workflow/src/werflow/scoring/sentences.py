"""References and hypotheses as they are scored."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from werflow.kaldi.lattices import Weights, best_paths, least_risk_paths
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import read_symbols
from werflow.scoring.tokens import Tokenizer, read_map

Sentences = dict[str, list[str]]


def tokenizer(
    ignore: Collection[str], map_file: str | Path | None, unit: str, fold_case: bool
) -> Tokenizer:
    return Tokenizer(ignore, read_map(map_file) if map_file else {}, unit == "character", fold_case)


def references(texts: Mapping[str, str | None], tokens: Tokenizer) -> Sentences:
    """The tokens of each utterance that has a transcript."""
    return {key: tokens(text.split()) for key, text in texts.items() if text is not None}


def hypotheses(
    kaldi: Kaldi,
    systems: Sequence[Sequence[str | Path]],
    words: str | Path,
    grid: Sequence[Weights],
    *,
    mbr: bool,
    ignore: Collection[str],
) -> list[Sentences]:
    """The words at each point of a grid. `systems` has each system's lattices; MBR pools them."""
    symbols, ignored = read_symbols(words), set(ignore)
    found = least_risk_paths(kaldi, systems, grid) if mbr else best_paths(kaldi, systems[0], grid)
    return [
        {key: [symbols[n] for n in ids if symbols[n] not in ignored] for key, ids in paths.items()}
        for paths in found
    ]
