"""Excel's and LibreOffice's workbooks, as the TSV files that they would export."""

from pathlib import Path

from werflow.common.errors import WerflowError

WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")


def _cell(value: object) -> str:
    """
    >>> _cell(12.0), _cell('a "b"\\nc')
    ('"12"', '"a ""b"" c"')
    """
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    return '"{}"'.format(" ".join(text.split()).replace('"', '""'))


def read_workbook(path: Path) -> dict[str, list[str]]:
    """Each visible sheet's lines by its name, a line for each row."""
    import python_calamine as calamine

    try:
        with calamine.CalamineWorkbook.from_path(str(path)) as book:
            sheets = {
                sheet.name: book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
                for sheet in book.sheets_metadata
                if sheet.visible == calamine.SheetVisibleEnum.Visible
            }
    except (calamine.CalamineError, OSError) as error:
        raise WerflowError(
            f"{path}: not readable as a workbook ({error}). Save it again, without a password."
        ) from None
    return {name: ["\t".join(map(_cell, row)) for row in rows] for name, rows in sheets.items()}
