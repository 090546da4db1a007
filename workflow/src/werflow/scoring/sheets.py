"""Reading a sheet or a manifest, which may hold a system's text beside the reference's."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from werflow.common.errors import Problems, WerflowError
from werflow.common.files import read_text
from werflow.corpus.manifest import as_id, read_manifest
from werflow.corpus.sheets import Row, read_rows
from werflow.corpus.workbooks import WORKBOOK_ENDINGS
from werflow.scoring.entries import TextEntry, Texts

_JSON = re.compile(r'\s*\[?\s*\{\s*"')
_HEADER = re.compile(r"\b(id|path|file|audio)\b.*[,;|\t].*\b(text|transcript|sentence)\b", re.I)


def is_sheet(text: str) -> bool:
    """Whether a file's text opens as JSON or as a sheet does, whatever the file is named."""
    first = text.lstrip().partition("\n")[0]
    return bool(_JSON.match(text) or (len(first.split(" ")) == 1 and _HEADER.search(first)))


def _has_other_text(path: Path, rows: Sequence[tuple[str, Row]]) -> bool:
    """Whether a quarter of the words of the text column stand in some other column too."""
    if path.suffix.lower() in WORKBOOK_ENDINGS:
        return False
    everywhere, in_text = (
        Counter(re.findall(r"[\w./-]+", text.casefold()))
        for text in (read_text(path), " ".join(row.get("text", "") for _, row in rows))
    )
    return 4 * ((everywhere - in_text) & in_text).total() > in_text.total()


def read_sheet(path: Path, name: str, is_output: bool, problems: Problems) -> Texts:
    """A sheet's utterances, under the ids that the workflow gives them.

    A system's text is that of a column such as NeMo's `pred_text`, if there is one. Rows with
    neither ids nor paths are lines of the recording `name`.
    """
    try:
        rows = read_rows(path, problems, needed="text")
    except WerflowError as error:
        try:
            rows = read_rows(path, problems, needed="prediction")
        except WerflowError:
            raise error from None
    predicts = any("prediction" in row for _, row in rows)
    has_other_text = is_output and not predicts and _has_other_text(path, rows)
    if is_output and predicts:
        rows = [(place, row | {"text": row.get("prediction", "")}) for place, row in rows]
    if rows and not any("text" in row for _, row in rows):
        raise WerflowError(f"{rows[0][0]}: expected a column named text.")
    if any(row.get("path") for _, row in rows):
        entries = list(map(TextEntry.of, read_manifest(path, problems, rows=rows)))
        return Texts(path, entries, has_other_text=has_other_text)
    if not any(row.get("id") for _, row in rows):
        lines = [TextEntry(place, row.get("text", ""), name) for place, row in rows]
        return Texts(path, lines, unnamed=True, has_other_text=has_other_text)
    for place in (place for place, row in rows if not row.get("id") or "text" not in row):
        raise WerflowError(f"{place}: expected an id or a path, and a text.")
    keyed = ((place, row["text"], as_id(row["id"])) for place, row in rows)
    entries = [TextEntry(place, text, key, key) for place, text, key in keyed]
    return Texts(path, entries, has_other_text=has_other_text)
