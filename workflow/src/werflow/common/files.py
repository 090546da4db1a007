"""Reading text files as people have them, and writing files whole or not at all."""

import codecs
import gzip
import io
import json
import os
import shutil
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import platformdirs

from werflow.common.errors import WerflowError
from werflow_runtime.files import replacing as replacing

BLOCK = 2**16  # characters that are looked at together
MAX_LINE = 64 * 2**20  # characters; spk2utt puts all of a speaker's utterances on one line
_UNDECODED = "\udcff"  # no text holds it, whereas U+FFFD is common in text from the web

codecs.register_error(__name__, lambda error: (_UNDECODED, error.end))


def nfc(text: str) -> str:
    """The text in Unicode's composed form, so that an accented letter has one spelling."""
    return unicodedata.normalize("NFC", text)


@contextmanager
def gzipping(path: Path, level: int) -> Iterator[gzip.GzipFile]:
    """Open a gzip file for writing, with no name or time, so equal contents give equal bytes."""
    with open(path, "wb") as stream, gzip.GzipFile("", "wb", level, stream, mtime=0) as packed:
        yield packed


@contextmanager
def reading(path: str | Path) -> Iterator[IO[bytes]]:
    """Open a file, gzipped or not. What goes wrong while it is read becomes a user's error."""
    try:
        with open(path, "rb") as stream:
            if stream.peek(2)[:2] == b"\x1f\x8b":
                yield io.BufferedReader(gzip.GzipFile(fileobj=stream))
            else:
                yield stream
    except FileNotFoundError:
        raise WerflowError(
            f"{path}: no such file. Relative paths start at the working folder."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise WerflowError(
            f"{path}: the gzip data is cut short or damaged. Copy it again."
        ) from None
    except OSError as error:
        raise WerflowError(f"{path}: cannot be read ({error.strerror}).") from None


def _decoded(stream: IO[bytes], errors: str) -> io.TextIOWrapper:
    """The stream as text: UTF-8, -16 or -32, told apart by the standard library."""
    encoding = json.detect_encoding(stream.read(4))
    stream.seek(0)
    return io.TextIOWrapper(stream, encoding, errors)


def _cleaned(block: str, path: str | Path, first: int) -> str:
    if "\0" in block or _UNDECODED in block:
        index = min(block.index(mark) for mark in ("\0", _UNDECODED) if mark in block)
        number = first + block.count("\n", 0, index)
        raise WerflowError(
            f"{path}:{number}: this is binary data, not text. Export it as UTF-8 text or CSV."
            if "\0" in block
            else f"{path}:{number}: this is not UTF-8 text. Save it as UTF-8, for example with "
            "`iconv -f windows-1252 -t utf-8`."
        )
    # Files joined with `cat` have a byte-order mark, or DOS's end mark, on inner lines too.
    return block.replace("\ufeff", "").replace("\x1a", "")


def read_lines(path: str | Path, verbatim: bool = False) -> Iterator[tuple[int, str]]:
    """Numbered lines, without their ends, of Unicode text with any line ending.

    `verbatim` is for what a program made of unclean text: every character stays, and a byte that
    is none is spelt out, as in `caf\\xe9`.
    """
    with reading(path) as stream:
        text, first = _decoded(stream, "backslashreplace" if verbatim else __name__), 1
        while block := text.read(BLOCK):
            rest = text.readline(MAX_LINE)
            block = block + rest if verbatim else _cleaned(block + rest, path, first)
            lines = block.removesuffix("\n").split("\n")
            if len(rest) == MAX_LINE:
                number = first + len(lines) - 1
                raise WerflowError(f"{path}:{number}: a line of over {MAX_LINE:,} characters.")
            yield from enumerate(lines, first)
            first += len(lines)


def read_text(path: str | Path) -> str:
    return "".join(f"{line}\n" for _, line in read_lines(path))


def write_text(path: str | Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: str | Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_json(path: str | Path) -> Any:
    return json.loads(Path(path).read_bytes())


def unzip(archive: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(folder)
    except zipfile.BadZipFile:
        raise WerflowError(f"{archive}: cut short or damaged. Copy it again.") from None


def cache_folder() -> Path:
    """Where Kaldi and downloads are kept, for all of a user's working folders."""
    return Path(
        os.environ.get("WERFLOW_CACHE") or platformdirs.user_cache_dir("werflow")
    ).absolute()


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Hard-link a file, or else copy it. For files that are never changed in place."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
