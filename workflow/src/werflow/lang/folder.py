"""The files with which Kaldi's own tools read werflow's lattices and alignments."""

import shutil
from pathlib import Path
from typing import NamedTuple

from werflow.kaldi.vectors import write_symbols
from werflow.lang.phones import Phones
from werflow.lang.words import Lexicon


class LangFiles(NamedTuple):
    words: Path
    phones: Path
    lexicon: Path
    model: Path
    tree: Path


def write_lang(
    phones: Phones, lexicon: Lexicon, words: Path, model: Path, tree: Path, out: LangFiles
) -> None:
    """Write a lang folder. Its lexicon has no position marks, so that `lexicon:` can name it."""
    for source, target in ((words, out.words), (model, out.model), (tree, out.tree)):
        shutil.copyfile(source, target)
    write_symbols(out.phones, phones.symbols())
    lines = (
        f"{word} {' '.join(way.phones)}\n" for word in sorted(lexicon) for way in lexicon[word]
    )
    out.lexicon.write_text("".join(lines), encoding="utf-8")
