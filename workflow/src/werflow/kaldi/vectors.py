"""Archives of integer vectors (alignments, word sequences), symbol tables and counts."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from werflow.common.errors import WerflowError
from werflow.common.files import nfc, read_lines, read_text, reading

Vector = NDArray[np.int32]

_KEY = re.compile(rb"\s*(\S+)[ \t]?")
_SIZED_INT = np.dtype([("size", "i1"), ("value", "<i4")])


def _binary_vector(data: bytes, start: int) -> tuple[Vector, int]:
    count = int(np.frombuffer(data, _SIZED_INT, 1, start)["value"][0])
    if count < 0:
        raise ValueError
    cells = np.frombuffer(data, _SIZED_INT, count + 1, start)
    if (cells["size"] != 4).any():
        raise ValueError
    return cells["value"][1:].astype(np.int32), start + cells.nbytes


def parse_vectors(data: bytes, source: str | Path) -> Iterator[tuple[str, Vector]]:
    position = 3 if data.startswith(b"\xef\xbb\xbf") else 0
    while match := _KEY.match(data, position):
        key, start = nfc(match[1].decode(errors="replace")), match.end()
        try:
            if data[start : start + 2] == b"\0B":
                vector, position = _binary_vector(data, start + 2)
            else:
                end = data.find(b"\n", start)
                position = end if end >= 0 else len(data)
                vector = np.array(data[start:position].split(), np.int32)
        except (ValueError, OverflowError):
            raise WerflowError(
                f"{source}: the entry of {key!r:.80} is cut short or is not a vector of integers. "
                "Make the alignments again."
            ) from None
        yield key, vector


def read_vectors(path: str | Path) -> Iterator[tuple[str, Vector]]:
    """Each key and vector of an archive: binary or text, gzipped or not."""
    with reading(path) as stream:
        data = stream.read()
    return parse_vectors(data, path)


def format_vector(key: str, vector: Vector) -> bytes:
    cells = np.full(len(vector) + 1, 4, _SIZED_INT)
    cells["value"] = [len(vector), *vector.tolist()]
    return f"{key} \0B".encode() + cells.tobytes()


def read_symbols(path: str | Path) -> dict[int, str]:
    """A symbol table such as `words.txt`, by number."""
    symbols = {}
    for number, line in read_lines(path):
        if match := re.fullmatch(r"[ \t]*([^ \t]+)[ \t]+([0-9]+)[ \t]*", line):
            symbols[int(match[2])] = nfc(match[1])
        elif line.strip():
            raise WerflowError(f"{path}:{number}: expected a symbol and its number.")
    return symbols


def write_symbols(path: Path, symbols: Sequence[str]) -> None:
    path.write_text("".join(f"{s} {n}\n" for n, s in enumerate(symbols)), encoding="utf-8")


def read_counts(path: str | Path) -> NDArray[np.float64]:
    """The text vector that `analyze-counts --binary=false` writes."""
    try:
        counts = np.array(read_text(path).strip().strip("[]").split(), np.float64)
    except ValueError:
        counts = np.empty(0)
    if not (len(counts) and np.isfinite(counts).all() and (counts > 0).all()):
        raise WerflowError(f"{path}: expected positive counts such as `[ 12.5 3.5 ]`.")
    return counts
