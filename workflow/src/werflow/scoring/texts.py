"""Transcripts by utterance, from the files that recognisers and corpora keep them in."""

import re
from collections.abc import Iterator
from pathlib import Path

from werflow.common.errors import Problems, WerflowError
from werflow.common.files import nfc, read_lines, read_text
from werflow.common.tables import read_list
from werflow.corpus.datasets import read_dataset
from werflow.corpus.manifest import as_id, read_manifest
from werflow.corpus.sheets import read_rows
from werflow.corpus.text import single_spaced

SHEETS = (".csv", ".tsv", ".xlsx", ".json", ".jsonl")
_TRN = re.compile(r"(.*)\(([^()\s]+)(?: -?[0-9]+)?\)\s*")  # Sphinx adds a score to the id

Entries = Iterator[tuple[str, str, str]]
"""The place, the id and the text of each."""


def _kaldi_text(path: Path) -> Entries:
    for number, line in read_list(path):
        if fields := line.split(None, 1):
            yield f"{path}:{number}", fields[0], "".join(fields[1:])


def _trn(path: Path) -> Entries:
    for number, line in read_lines(path):
        if match := _TRN.fullmatch(line):
            yield f"{path}:{number}", match[2], match[1]
        elif line.strip():
            raise WerflowError(f"{path}:{number}: expected words, and then an id in parentheses.")


def _ctm(path: Path) -> Entries:
    recordings: dict[str, list[tuple[float, str]]] = {}
    for number, line in read_list(path):
        if line.strip() and not line.startswith(";;"):
            try:
                name, _, start, _, word, *_ = line.split()
                recordings.setdefault(name, []).append((float(start), word))
            except ValueError:
                raise WerflowError(
                    f"{path}:{number}: expected a recording, a channel, a start, a duration and "
                    "a word."
                ) from None
    for name, words in recordings.items():
        yield str(path), name, " ".join(word for _, word in sorted(words, key=lambda w: w[0]))


def _sheet(path: Path, problems: Problems) -> Entries:
    rows = read_rows(path, problems, needed="text")
    if rows and all(row.get("path") for _, row in rows):  # for the ids that the workflow gives
        yield from ((u.place, u.id, u.text or "") for u in read_manifest(path, problems))
        return
    for place, row in rows:
        if not row.get("id") or "text" not in row:
            raise WerflowError(f"{place}: expected an id or a path, and a text.")
        yield place, as_id(row["id"]), row["text"]


def _folder(path: Path, problems: Problems) -> Entries:
    files = [f for f in sorted(path.rglob("[!.]*")) if f.suffix.lower() in (".txt", ".lab")]
    if (path / "text").is_file():
        yield from _kaldi_text(path / "text")
    elif any(file.name.endswith(".trans.txt") for file in files):
        yield from ((u.place, u.id, u.text or "") for u in read_dataset(str(path), problems))
    else:
        yield from ((str(file), as_id(file.stem), read_text(file)) for file in files)


def _entries(path: Path, problems: Problems) -> Entries:
    if path.is_dir():
        return _folder(path, problems)
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    if ending in SHEETS:
        return _sheet(path, problems)
    return {".trn": _trn, ".ctm": _ctm}.get(ending, _kaldi_text)(path)


def read_texts(path: Path, problems: Problems) -> dict[str, str]:
    """A file's ending says what it is. Any unknown one is Kaldi's `text`."""
    texts, places = {}, dict[str, str]()
    for place, written, text in _entries(path, problems):
        if (key := nfc(written)) in places:
            problems.error(f"{place}: {key!r} is already at {places[key]}. Keep one.", str(path))
        texts[key], places[key] = single_spaced(text), place
    return texts
