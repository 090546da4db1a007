"""The cells of Excel's and LibreOffice's workbooks, as they are shown.

calamine reads the values of all formats, but not how they look. That is asked of each format.
"""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import date, time, timedelta
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from werflow.common.errors import WerflowError
from werflow.corpus.number_formats import elapsed_seconds, general, shown_moment, shown_number

WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")
NOT_CALCULATED = "#NO VALUE"
"""Stands for a formula whose result was not saved, as when a program wrote the workbook."""
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"

Looks = Iterator[tuple[tuple[str, int, int], str]]
"""The text that is shown, by sheet, row and column, for cells that hold no plain text."""


class SheetCell(NamedTuple):
    """A workbook's cell, as text."""

    shown: str
    time: str
    """What it says in a column of times, where a format must not round it."""


def _formatted(value: object, code: str) -> str:
    if isinstance(value, date | time | timedelta):
        return shown_moment(value, code)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return shown_number(value, code)
    return str(value).upper()  # TRUE, or an error such as #N/A


def _xlsx_looks(path: Path) -> Looks:
    from openpyxl import load_workbook

    with (
        warnings.catch_warnings(action="ignore"),  # about features that it would not save
        closing(load_workbook(path, read_only=True, data_only=True)) as results,
        closing(load_workbook(path, read_only=True)) as formulas,
    ):
        for sheet, written in zip(results.worksheets, formulas.worksheets, strict=True):
            sheet.reset_dimensions()  # some programs state them wrongly
            written.reset_dimensions()
            for row, pair in enumerate(zip(sheet.rows, written.rows, strict=True)):
                for column, (cell, source) in enumerate(zip(*pair, strict=True)):
                    place = (sheet.title, row, column)
                    if cell.value is not None and cell.data_type != "s":
                        yield place, _formatted(cell.value, cell.number_format)
                    elif (cell.data_type, source.data_type) == ("n", "f"):
                        yield place, NOT_CALCULATED


def _xls_looks(path: Path) -> Looks:
    import xlrd

    with xlrd.open_workbook(path, formatting_info=True, logfile=io.StringIO()) as book:
        for sheet in book.sheets():
            for row, column in product(range(sheet.nrows), range(sheet.ncols)):
                cell, place = sheet.cell(row, column), (sheet.name, row, column)
                code = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
                if cell.ctype == xlrd.XL_CELL_ERROR:
                    yield place, xlrd.error_text_from_code[cell.value]
                elif cell.ctype == xlrd.XL_CELL_NUMBER:
                    yield place, shown_number(cell.value, code or "General")
                elif cell.ctype == xlrd.XL_CELL_DATE:
                    moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
                    yield place, shown_moment(moment, code)


def _repeated(elements: Any, attribute: str) -> Iterator[tuple[range, ElementTree.Element]]:
    """Each row or cell of an ODS file, with the positions that it stands for."""
    position = 0
    for element in elements:
        count = int(element.get(f"{_TABLE}number-{attribute}-repeated", 1))
        yield range(position, position := position + count), element


def _ods_looks(path: Path) -> Looks:
    """An ODS file holds each cell's text as it was shown."""
    with zipfile.ZipFile(path) as archive:
        content = ElementTree.fromstring(archive.read("content.xml"))
    for table in content.iter(f"{_TABLE}table"):
        for rows, row in _repeated(table.iter(f"{_TABLE}table-row"), "rows"):
            for columns, cell in _repeated(row, "columns"):
                kind, formula = cell.get(f"{_OFFICE}value-type"), cell.get(f"{_TABLE}formula")
                lines = ["".join(line.itertext()) for line in cell.iterfind("{*}p")]
                if (formula and (lines or not kind)) or (lines and kind not in (None, "string")):
                    shown = " ".join(lines) if lines else NOT_CALCULATED
                    places = product([table.get(f"{_TABLE}name", "")], rows, columns)
                    yield from ((place, shown) for place in places)


def _cell(value: object, shown: str | None) -> SheetCell:
    plain = general(value) if isinstance(value, float) else str(value)
    shown = " ".join((plain if shown is None else shown).split())
    if isinstance(value, time | timedelta):
        # Whoever types 1:02 means a minute and two seconds, though it is stored as an hour.
        seconds = elapsed_seconds(value)
        typed = shown.count(":") == 1 and not seconds % 60 and seconds // 3600 == _lead(shown)
        return SheetCell(shown, shown if typed else f"0:{seconds:f}")
    return SheetCell(shown, plain if isinstance(value, float) else shown)


def _lead(clock: str) -> int | None:
    """The number before a clock's first colon."""
    first = clock.partition(":")[0]
    return int(first) if first.isdecimal() else None


def _sheet(sheet: Any, looks: dict[tuple[str, int, int], str]) -> list[list[SheetCell]]:
    values = sheet.to_python(skip_empty_area=False)
    # calamine's grid ends at the last value, and a formula without one may lie beyond it.
    width = max([len(values[0]) if values else 0, *(c + 1 for s, _, c in looks if s == sheet.name)])
    rows = [
        [
            _cell(value, looks.get((sheet.name, row, column)))
            for column, value in enumerate([*cells, *[""] * (width - len(cells))])
        ]
        for row, cells in enumerate(values)
    ]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for cells in rows[top + 1 : bottom + 1] if left < width else ():
            cells[left] = rows[top][left]  # such as one speaker beside several rows
    return rows


def read_workbook(path: Path) -> dict[str, list[list[SheetCell]]]:
    """Each visible sheet's rows, by its name."""
    import python_calamine as calamine

    read_looks = {".ods": _ods_looks, ".xls": _xls_looks}.get(path.suffix.lower(), _xlsx_looks)
    try:
        with calamine.CalamineWorkbook.from_path(str(path)) as book:
            looks = dict(read_looks(path))
            return {
                sheet.name: _sheet(book.get_sheet_by_name(sheet.name), looks)
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
            }
    except Exception as error:  # four parsers, each with errors of its own for a damaged file
        raise WerflowError(
            f"{path}: not readable as a workbook ({error}). Save it again, without a password."
        ) from None
