"""The rows of a manifest, by role: from CSV, TSV, a workbook or JSON, under any toolkit's names."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from werflow.common.errors import Problems, WerflowError
from werflow.common.files import read_lines
from werflow.corpus import lhotse
from werflow.corpus.workbooks import WORKBOOK_ENDINGS, read_workbook

COLUMNS = {
    "path": (
        *("path", "wav_filename", "audio", "audio_filepath", "file", "filename", "wav"),
        *("file_name", "audio_path", "audio_file", "wav_path", "file_path", "filepath"),
        *("audio_filename", "audio_file_name", "wav_file", "sound_file", "recording", "clip"),
    ),
    "text": (
        *("text", "transcript", "sentence", "transcription"),
        *("wrd", "words", "normalized_text"),
        *("reference", "ref", "ref_text", "reference_text", "ground_truth", "target_text"),
    ),
    "prediction": (  # a recogniser's text, which only `werflow score` reads
        *("pred_text", "pred", "prediction", "predictions", "predicted", "predicted_text"),
        *("pred_str", "hyp", "hyp_text", "hypothesis", "asr", "asr_text", "asr_output"),
    ),
    "speaker": (
        *("speaker", "client_id", "speaker_id", "spk_id", "speaker_name", "spk"),
        *("participant", "participant_id", "talker", "reader"),
    ),
    "id": ("id", "utterance", "utt_id"),
    "start": ("start", "start_time", "begin", "begin_time", "offset"),
    "end": ("end", "end_time"),
    "stop": ("stop",),
    "duration": ("duration",),
    "channel": ("channel",),
}
_NEEDED = ("path", "text", "speaker", "id")  # a row may end before its other cells
TITLE_LINES = 20
_SECONDS = re.compile(r"\s*[(\[](s|secs?|seconds)[)\]]$")

Row = dict[str, str]
"""Cells by their role, which is a key of `COLUMNS`."""


def _roles(names: Iterable[str]) -> dict[str, int]:
    """The index of the column that plays each role."""
    bare = (_SECONDS.sub("", name.strip(' "\xa0').lower()) for name in names)
    plain = [re.sub(r"[\s-]+", "_", name) for name in bare]
    return {
        role: plain.index(found[0])
        for role, aliases in COLUMNS.items()
        if (found := [alias for alias in aliases if alias in plain])
    }


def _header(lines: list[str], path: Path, needed: str) -> tuple[int, str]:
    """The header's index and the delimiter. A title may stand above it."""
    candidates = [
        (len(roles), -index, delimiter)
        for index, line in enumerate(lines[:TITLE_LINES])
        for delimiter in "\t,;|"
        if needed in (roles := _roles(line.split(delimiter)))
    ]
    if not candidates:
        raise WerflowError(
            f"{path}:1: expected a header with a column named {' or '.join(COLUMNS[needed][:2])}, "
            + ("and optionally text and speaker." if needed == "path" else "and one named id.")
        )
    _, index, delimiter = max(candidates, key=lambda candidate: candidate[:2])
    return -index, delimiter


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


def _table(
    lines: list[str], path: Path, problems: Problems, needed: str
) -> Iterator[tuple[str, Row]]:
    skipped, delimiter = _header(lines, path, needed)
    names = lines[skipped].split(delimiter)
    roles, file = _roles(names), str(path)
    rows = _cells(lines[skipped + 1 :], delimiter, skipped + 2, path)
    filled = [(number, cells) for number, cells in rows if "".join(cells).strip()]
    # An empty cell too many is harmless if every row has it, or if no cell can have been pushed.
    even = len(filled) > 1 and len({len(cells) for _, cells in filled}) == 1
    harmless = even or roles.get("text", len(names) - 1) == len(names) - 1
    least = 1 + max(roles.get(role, 0) for role in _NEEDED)
    for number, cells in filled:
        extra = cells[len(names) :]
        if len(cells) < least or (extra and (not harmless or "".join(extra).strip())):
            problems.error(
                f"{file}:{number}: this row has {len(cells)} cells, and the header {len(names)}. "
                f"Put a cell that holds {delimiter!r} in double quotes, and keep a TSV row on "
                "one line.",
                f"{file} cells",
            )
        else:
            cells += [""] * (len(names) - len(cells))
            yield f"{file}:{number}", {role: cells[n].strip() for role, n in roles.items()}


def _json_values(lines: list[str], path: Path) -> Iterator[tuple[int, Any]]:
    """Each value in the file with its line, however they are laid out."""
    text, decoder, blanks = "\n".join(lines), json.JSONDecoder(strict=False), re.compile(r"\s*")
    start, end, number = 0, 0, 1
    while (match := blanks.match(text, end)) and match.end() < len(text):
        number, start = number + text.count("\n", start, match.end()), match.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            line, cause = getattr(error, "lineno", number), getattr(error, "msg", "too large")
            raise WerflowError(f"{path}:{line}: not valid JSON: {cause}.") from None
        yield number, value


def _records(lines: list[str], path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    for number, value in _json_values(lines, path):
        place = f"{path}:{number}"
        if isinstance(value, dict) and all(isinstance(x, dict) for x in value.values()):
            value = [{"id": key} | record for key, record in value.items()]  # SpeechBrain's
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise WerflowError(f"{place}: expected an object for each utterance.")
            yield place, record


def _objects(lines: list[str], path: Path) -> Iterator[tuple[str, Row]]:
    records = _records(lines, path)
    if not (first := next(records, None)):
        return
    records = chain([first], records)
    if lhotse.recognises(first[1]):
        yield from lhotse.rows(records, path, lambda other: _records(_lines(other), other))
        return
    known: dict[tuple[str, ...], dict[str, int]] = {}
    for place, record in records:
        # Hugging Face and SpeechBrain may put the path, and a span, in an object of its own.
        inner = next((x for key in ("audio", "wav") if isinstance(x := record.get(key), dict)), {})
        flat = {k: v for k, v in (record | inner).items() if isinstance(v, str | int | float)}
        roles = known.get(names := tuple(flat)) or known.setdefault(names, _roles(names))
        yield (
            place,
            {"path": ""}
            | {role: str(flat[names[n]]).strip("\0 \t\r\n") for role, n in roles.items()},
        )


def _lines(path: Path) -> list[str]:
    return [line for _, line in read_lines(path)]


def _sheets(path: Path, problems: Problems, needed: str) -> Iterator[tuple[str, Row]]:
    """Those of a workbook that have the header. Others hold notes."""
    sheets = read_workbook(path)
    headed = {
        name: lines
        for name, lines in sheets.items()
        if any(needed in _roles(line.split("\t")) for line in lines[:TITLE_LINES])
    }
    for name, lines in (headed or {"": []}).items():
        yield from _table(
            lines, Path(f"{path}[{name}]") if headed.keys() - {name} else path, problems, needed
        )


def read_rows(path: Path, problems: Problems, needed: str = "path") -> list[tuple[str, Row]]:
    """Each row with its `file:line`. The header is the line that names the `needed` role."""
    if path.suffix.lower() in WORKBOOK_ENDINGS:
        return list(_sheets(path, problems, needed))
    lines = _lines(path)
    start = next((line.strip() for line in lines if line.strip()), "")
    is_json = re.match(r'\[?\s*(\{\s*("|\}|$)|\]|$)', start) and start
    return list(_objects(lines, path) if is_json else _table(lines, path, problems, needed))
