"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
import json
from collections.abc import Iterable, Iterator

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _cell(value: object) -> str:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str):
        return f"'{value}" if value.lstrip(" ").startswith(_FORMULA_STARTS) else value
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def read_csv(lines: Iterable[str]) -> Iterator[dict[str, str]]:
    """The rows that `csv_text` wrote under a header, as they were.

    >>> list(read_csv(csv_text([["a", "b"], ["=1", "'tis"]]).splitlines()))
    [{'a': '=1', 'b': "'tis"}]
    """
    csv.field_size_limit(2**31 - 1)  # a cell may hold the transcript of hours
    for row in csv.DictReader(lines, restval=""):
        yield {name: cell[1:] if _cell(cell[1:]) == cell else cell for name, cell in row.items()}
