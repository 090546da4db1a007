"""The pdfs that a monophone or left-biphone tree gives, as a table."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from werflow.kaldi.programs import Kaldi

Grid = NDArray[np.integer]
PDF_CLASS = -1  # the key that a question has beside the positions in the context


def _evaluate(tokens: Iterator[str], events: Mapping[int, Grid]) -> Grid:
    """The answers of the event map that comes next in a tree's text, for a grid of events."""
    kind = next(tokens)
    if kind in ("CE", "NULL"):
        return np.array(int(next(tokens)) if kind == "CE" else 0)
    values = events[int(next(tokens))]
    if kind == "SE":
        _, *members = takewhile("]".__ne__, tokens)
        choices, count = np.where(np.isin(values, list(map(int, members))), 0, 1), 2
    else:
        choices, count = values, int(next(tokens))
    answers, _opening = np.array(0), next(tokens)
    for choice in range(count):
        answers = np.where(choices == choice, _evaluate(tokens, events), answers)
    _closing = next(tokens)
    return answers


def biphone_pdfs(kaldi: Kaldi, tree: Path, phones: int) -> Grid:
    """`pdfs[previous, phone, pdf_class]`, for a topology with two classes."""
    text = kaldi.run(["copy-tree", "--binary=false", kaldi.plain(tree), "-"])
    _, _width, centre, _, *tokens = text.split()
    previous, phone, pdf_class = np.ogrid[: phones + 1, : phones + 1, :2]
    events = {0: previous, int(centre): phone, PDF_CLASS: pdf_class}
    return np.broadcast_to(_evaluate(iter(tokens), events), (phones + 1, phones + 1, 2))
