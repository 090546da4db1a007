"""Lists with blanks between their fields, also after a spreadsheet has saved them."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from werflow.common.files import read_lines

SAMPLE = 200  # lines that show how a file is delimited
_CELL = re.compile(r'(?<![^\t])"((?:[^"]|"")*)"(?![^\t])')


def unquoted(line: str) -> str:
    """Without the quotes that a spreadsheet put around the cells of a tab-separated line.

    Unless told to quote all cells, it quotes only those with a comma, a semicolon or a quote.

    >>> unquoted('u1\\t"well, ""no"" then"').split()
    ['u1', 'well,', '"no"', 'then']
    """
    if "\t" not in line or not (_CELL.match(line) or re.search(r'\t"[^\t]*([,;]|"")', line)):
        return line
    return _CELL.sub(lambda cell: cell[1].replace('""', '"'), line)


def _delimiter(lines: list[str]) -> str | None:
    """A comma or semicolon, if it ends the first field of nearly every line."""
    filled = [line for line in lines if line.strip(" \t,;")]
    for delimiter in ",;":
        ended = re.compile(rf'("[^"]+"|[^\s{delimiter}]+){delimiter}')
        if sum(bool(ended.match(line)) for line in filled) > 0.8 * len(filled):
            return delimiter
    return None


def read_list(path: str | Path) -> Iterator[tuple[int, str]]:
    """Numbered lines, in which a spreadsheet's cells have become fields between tabs."""
    lines = read_lines(path)
    sample = list(islice(lines, SAMPLE))
    delimiter = _delimiter([line for _, line in sample])
    for number, line in chain(sample, lines):
        if delimiter and len(line) < csv.field_size_limit():
            yield number, "\t".join(next(csv.reader([line], delimiter=delimiter)))
        else:
            yield number, unquoted(line) if '"' in line else line
