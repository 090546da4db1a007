"""CSV and TSV manifests, with DeepSpeech's, Common Voice's or plain column names."""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from werflow.corpus.utterance import Utterance, single_spaced
from werflow.errors import Problems, WerflowError
from werflow.files import read_lines

COLUMNS = {
    "path": ("path", "wav_filename", "audio", "audio_filepath", "file", "filename", "wav"),
    "text": ("text", "transcript", "sentence", "transcription"),
    "speaker": ("speaker", "client_id", "speaker_id"),
    "id": ("id", "utterance", "utt_id"),
}
TITLE_LINES = 20

Row = dict[str, str]


def _header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    """The header's index, the delimiter and the column names. A title may stand above it."""
    for index, line in enumerate(lines[:TITLE_LINES]):
        for delimiter in "\t,;|":
            names = [re.sub(r"[ -]", "_", n.strip(' "\xa0').lower()) for n in line.split(delimiter)]
            if set(names) & set(COLUMNS["path"]):
                return index, delimiter, names
    raise WerflowError(
        f"{path}:1: expected a header with a column named {' or '.join(COLUMNS['path'][:2])}, "
        "and optionally text and speaker."
    )


def _split_tabs(line: str) -> list[str]:
    if '"' not in line:
        return line.split("\t")
    # Common Voice leaves quotes unescaped and unbalanced, so only a wholly quoted cell is unquoted.
    cells = re.findall(r'(?:"((?:[^"]|"")*)"|([^\t]*))\t', f"{line}\t")
    return [quoted.replace('""', '"') or plain for quoted, plain in cells]


def _cells(
    lines: list[str], delimiter: str, first: int, path: Path
) -> Iterator[tuple[int, list[str]]]:
    """Rows, each with the number of its line, where `lines` starts at line `first`."""
    if delimiter == "\t":
        yield from enumerate(map(_split_tabs, lines), first)
        return
    reader = csv.reader(
        (f"{x}\n" for x in lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    start = first
    try:
        for cells in reader:
            yield start, cells
            start = first + reader.line_num
    except csv.Error:
        raise WerflowError(
            f"{path}:{start}: a stray double quote. Close it, or double it."
        ) from None


def _rows(path: Path, problems: Problems) -> Iterator[tuple[str, Row]]:
    lines = [line for _, line in read_lines(path)]
    skipped, delimiter, names = _header(lines, path)
    wanted = {
        role: names.index(found[0])
        for role, aliases in COLUMNS.items()
        if (found := [alias for alias in aliases if alias in names])
    }
    for number, cells in _cells(lines[skipped + 1 :], delimiter, skipped + 2, path):
        place = f"{path}:{number}"
        if not "".join(cells).strip():
            continue
        if len(cells) <= max(wanted.values()) or "".join(cells[len(names) :]).strip():
            problems.error(
                f"{place}: this row does not have the header's {len(names)} cells. Put a cell "
                f"that holds {delimiter!r} in double quotes, and keep a TSV row on one line.",
                f"{path} cells",
            )
        else:
            yield place, {role: cells[index].strip() for role, index in wanted.items()}


def _find(audio: str, folders: list[str]) -> str:
    for folder in folders:
        if os.path.exists(candidate := os.path.join(folder, audio)):
            return candidate
    return audio


def as_id(text: str) -> str:
    return single_spaced(text).replace(" ", "_")


def ids_for(paths: list[str]) -> list[str]:
    """File names without their endings, or whole paths where those would collide."""
    stems = [as_id(Path(path).stem) for path in paths]
    taken = Counter(stems)
    return [
        stem if taken[stem] == 1 else as_id(path.replace("/", " "))
        for stem, path in zip(stems, paths, strict=True)
    ]


def read_manifest(path: Path, problems: Problems) -> list[Utterance]:
    rows = list(_rows(path, problems))
    # Manifests name audio from their own folder, from its `clips`, or from the working folder.
    folders = [str(path.parent), str(path.parent / "clips")]
    utterances: dict[str, Utterance] = {}
    for (place, row), name in zip(rows, ids_for([row["path"] for _, row in rows]), strict=True):
        key = as_id(row.get("id", "")) or name
        if not row["path"] or row["path"].endswith("|"):
            problems.error(f"{place}: expected the path of an audio file.", f"{path} paths")
        elif key in utterances:
            problems.error(
                f"{place}: {key!r} is already at {utterances[key].place}. Keep one.",
                f"{path} duplicates",
            )
        else:
            text = single_spaced(row["text"]) if "text" in row else None
            speaker = as_id(row.get("speaker", "")) or key
            utterances[key] = Utterance(
                key, speaker, text, _find(row["path"], folders), None, place
            )
    return list(utterances.values())
