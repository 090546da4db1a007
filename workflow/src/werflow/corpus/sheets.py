"""The rows of a manifest, by role: from CSV, TSV, a workbook or JSON, under any toolkit's names."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from werflow.common.errors import Message, Problems, WerflowError
from werflow.common.files import read_lines
from werflow.corpus import lhotse
from werflow.corpus.columns import ALIASES, TIME_ALIASES, Column, find_columns
from werflow.corpus.subsets import usual_name
from werflow.corpus.workbooks import NOT_CALCULATED, WORKBOOK_ENDINGS, read_workbook

_NEEDED = ("path", "text", "speaker", "id")  # a row may end before its other cells
TITLE_LINES = 20
OTHER = "column "
_NUMERIC = re.compile(r"[0-9][0-9:.,]*(\s*(-+>?|\u2013)\s*[0-9][0-9:.,]*)?")
_BARE_NUMBER = re.compile(r"[0-9.,+-]+")
_FORMULA_ERRORS = {"#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#ERROR!"}

Row = dict[str, str]
"""Cells by their role, as `find_columns` names it. A time has its column's unit, as in `20 ms`.

A number in a column without a role may be a time too, and is under `OTHER` and the column's name.
"""


def _row(names: Sequence[str], columns: dict[str, Column], cells: Sequence[str]) -> Row:
    row = {}
    for role, (position, unit) in columns.items():
        cell = cells[position].strip("\0").strip()
        row[role] = f"{cell} {unit}" if unit and _BARE_NUMBER.fullmatch(cell) else cell
    if "start" not in columns or columns.keys().isdisjoint({"end", "stop", "duration"}):
        known = {column.position for column in columns.values()}
        for position, (name, cell) in enumerate(zip(names, cells, strict=False)):
            if position not in known and _NUMERIC.fullmatch(cell := cell.strip()):
                row[OTHER + (name.strip() or str(position + 1))] = cell
    return row


def _names(line: str, delimiter: str) -> list[str]:
    """The cells of a line that may be the header."""
    if len(line) > csv.field_size_limit():
        return []
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _no_header(path: Path, needed: str) -> Message:
    return (
        f"{path}:1: expected a header with a column named {' or '.join(ALIASES[needed][:2])}, "
        + ("and optionally text and speaker." if needed == "path" else "and one named id.")
    )


def _header(lines: list[str], path: Path, needed: str) -> tuple[int, str]:
    """The header's index and the delimiter. A title may stand above it."""
    candidates = [
        (len(roles), -index, delimiter)
        for index, line in enumerate(lines[:TITLE_LINES])
        for delimiter in "\t,;|"
        if needed in (roles := find_columns(_names(line, delimiter)))
    ]
    if not candidates:
        raise WerflowError(_no_header(path, needed))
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
    names: list[str], rows: Iterable[tuple[int, list[str]]], file: str, problems: Problems
) -> Iterator[tuple[str, Row]]:
    """The rows under a header, each with its `file:line`."""
    columns = find_columns(names)
    roles = {role: column.position for role, column in columns.items()}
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
                "Put a cell that holds the separator in double quotes, and keep a TSV row on "
                "one line.",
                f"{file} cells",
            )
            continue
        row = _row(names, columns, cells + [""] * (len(names) - len(cells)))
        if failed := [r for r in row if row[r] in _FORMULA_ERRORS or row[r] == NOT_CALCULATED]:
            problems.error(_no_result(f"{file}:{number}", failed[0], row), f"{file} formulas")
        elif cells[: len(names)] != names:  # the header again, where sheets were joined
            yield f"{file}:{number}", row


def _no_result(place: str, role: str, row: Row) -> Message:
    if row[role] == NOT_CALCULATED:
        return (
            f"{place}: the {role} is a formula whose result was not saved. Open the workbook in "
            "Excel or LibreOffice, and save it."
        )
    return f"{place}: the {role} is {row[role]}, a formula's error. Mend it, or type the value."


def _text_table(
    lines: list[str], path: Path, problems: Problems, needed: str
) -> Iterator[tuple[str, Row]]:
    skipped, delimiter = _header(lines, path, needed)
    rows = _cells(lines[skipped + 1 :], delimiter, skipped + 2, path)
    return _table(_names(lines[skipped], delimiter), rows, str(path), problems)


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
    known: dict[tuple[str, ...], dict[str, Column]] = {}
    for place, record in records:
        # Hugging Face and SpeechBrain may put the path, and a span, in an object of its own.
        inner = next((x for key in ("audio", "wav") if isinstance(x := record.get(key), dict)), {})
        flat = {k: v for k, v in (record | inner).items() if isinstance(v, str | int | float)}
        columns = known.get(names := tuple(flat)) or known.setdefault(names, find_columns(names))
        yield place, {"path": ""} | _row(names, columns, list(map(str, flat.values())))


def _lines(path: Path) -> list[str]:
    return [line for _, line in read_lines(path)]


def _sheets(path: Path, problems: Problems, needed: str) -> Iterator[tuple[str, Row]]:
    """The rows of a workbook's sheets that have the header. Others hold notes."""
    sheets, headers = read_workbook(path), {}
    for title, rows in sheets.items():
        roles = [find_columns(cell.shown for cell in cells) for cells in rows[:TITLE_LINES]]
        if candidates := [columns for columns in roles if needed in columns]:
            headers[title] = roles.index(columns := max(candidates, key=len)), columns
    if not headers:
        raise WerflowError(_no_header(path, needed))
    for title, (skipped, columns) in headers.items():
        times = {column.position for role, column in columns.items() if role in TIME_ALIASES}
        names, *body = (
            [cell.time if position in times else cell.shown for position, cell in enumerate(cells)]
            for cells in sheets[title][skipped:]
        )
        file = f"{path}[{title}]" if len(headers) > 1 else str(path)
        subset = {"subset": title} if usual_name(title) else {}  # a sheet for each part
        for place, row in _table(names, enumerate(body, skipped + 2), file, problems):
            yield place, subset | row


def read_rows(path: Path, problems: Problems, needed: str = "path") -> list[tuple[str, Row]]:
    """Each row with its `file:line`. The header is the line that names the `needed` role."""
    if path.suffix.lower() in WORKBOOK_ENDINGS:
        return list(_sheets(path, problems, needed))
    lines = _lines(path)
    start = next((line.strip() for line in lines if line.strip()), "")
    is_json = re.match(r'\[?\s*(\{\s*("|\}|$)|\]|$)', start) and start
    return list(_objects(lines, path) if is_json else _text_table(lines, path, problems, needed))
