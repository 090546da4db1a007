"""A workbook's cells are read as it shows them."""

import zipfile
from datetime import date, time, timedelta

import openpyxl
import pytest
import xlwt

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.inputs import read_inputs

SHOWN = [
    (0.5, "0%", "50%"),
    (0.125, "0.0%", "12.5%"),
    (7, "000", "007"),
    (2.5, "0.00", "2.50"),
    (2.5, "0", "3"),
    (1984, "General", "1984"),
    (0.1 + 0.2, "General", "0.3"),
    (1200, "#,##0", "1,200"),
    (5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "$5.00"),
    (5, "0\\ [$€-407]", "5 €"),
    (5551234, "000-0000", "555-1234"),
    (time(9, 30), "h:mm", "9:30"),
    (time(21, 5), "h:mm AM/PM", "9:05 PM"),
    (date(2024, 5, 3), "d mmmm yyyy", "3 May 2024"),
    (date(2024, 5, 3), "dd/mm/yy", "03/05/24"),
]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, rows, merged=None):
    """A cell is text, or a value with its number format."""
    cells = [
        (row, column, *(cell if isinstance(cell, tuple) else (cell, "General")))
        for row, line in enumerate(rows)
        for column, cell in enumerate(line)
    ]
    if name.endswith(".xls"):
        sheet = (book := xlwt.Workbook()).add_sheet("Sheet")
        for row, column, value, code in cells:
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
    else:
        sheet = (book := openpyxl.Workbook()).active
        for row, column, value, code in cells:
            sheet.cell(row + 1, column + 1, value).number_format = code
        if merged:
            sheet.merge_cells(merged)
    book.save(name)
    return name


def read(name):
    sets = read_inputs([name], problems := Problems())
    problems.raise_errors()
    return sets[0].segments


@pytest.mark.parametrize("name", ["a.xlsx", "a.XLSM", "a.xls"])
def test_numbers_and_dates(name):
    rows = [[f"{n:02}.wav", (7, "000"), (value, code)] for n, (value, code, _) in enumerate(SHOWN)]
    segments = read(save(name, [["file", "speaker", "text"], *rows]))
    assert [(s.speaker, s.text) for s in segments] == [("007", shown) for _, _, shown in SHOWN]


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ((time(1, 2), "h:mm"), 62),
        ((time(0, 2), "h:mm"), 2),
        ((timedelta(hours=25, minutes=30), "[h]:mm"), 1530),
        ((time(0, 1, 2), "h:mm"), 62),
        ((time(0, 1, 2, 500000), "mm:ss"), 62.5),
        ((time(0, 2), "mm:ss"), 120),
        ((time(1, 2), "h:mm:ss"), 3720),
        ((1.234, "0.0"), 1.234),
    ],
)
def test_times_are_those_shown_and_are_not_rounded(cell, seconds):
    (segment,) = read(save("a.xlsx", [["file", "start", "duration"], ["a.wav", cell, 0.5]]))
    assert segment.span == pytest.approx((seconds, seconds + 0.5))


@pytest.mark.parametrize(
    ("text", "expected"),
    [("=LOWER(A2)", "the text is a formula whose result was not saved"), ("#N/A", "is #N/A")],
)
def test_a_formula_without_a_result(text, expected):
    with pytest.raises(WerflowError, match=f"a.xlsx:2: .*{expected}"):
        read(save("a.xlsx", [["file", "text"], ["a.wav", text]]))
    assert read(save("a.xlsx", [["file", "notes"], ["a.wav", text]]))[0].id == "a"


def test_a_merged_cell_counts_for_each_of_its_rows():
    rows = [["speaker", "file"], ["Ann", "a.wav"], [None, "b.wav"], ["Bob", "c.wav"]]
    assert [s.speaker for s in read(save("a.xlsx", rows, "A2:A3"))] == ["Ann", "Ann", "Bob"]


def test_a_sheet_for_each_part():
    book = openpyxl.Workbook()
    for title in ("Train", "Test"):
        sheet = book.create_sheet(title)
        sheet.append(["file"])
        sheet.append([f"{title}.wav"])
    book.save("a.xlsx")
    assert [(s.id, s.subset) for s in read("a.xlsx")] == [("Test", "Test"), ("Train", "Train")]


def test_an_ods_file():
    def cell(shown, stored='office:value-type="string"'):
        return f"<table:table-cell {stored}><text:p>{shown}</text:p></table:table-cell>"

    gap = '<table:table-cell table:number-columns-repeated="2"/>'
    rows = [
        gap + "".join(map(cell, ["file", "speaker", "text", "start", "end"])),
        gap
        + cell("a.wav")
        + cell("007", 'office:value-type="float" office:value="7"')
        + cell("50%", 'office:value-type="percentage" office:value="0.5"')
        + cell("01:02", 'office:value-type="time" office:time-value="PT01H02M00S"')
        + cell("63,3", 'office:value-type="float" office:value="63.25"'),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )
    body = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    body += "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile("a.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", f"<manifest:manifest {spaces}/>")
        file.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Sheet1">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert [(s.speaker, s.text, s.span) for s in read("a.ods")] == [("007", "50%", (62, 63.25))]
