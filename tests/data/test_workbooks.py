"""Workbooks in the formats that openpyxl does not write."""

import struct
import warnings
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import slopewise as sw

OFFICE = "urn:oasis:names:tc:opendocument:xmlns"
EMPTY = "<table:table-cell/>"
COVERED = "<table:covered-table-cell/>"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cell(kind, value, repeats=1, height=1):
    attribute = {"float": "value", "date": "date-value", "string": "string-value"}[kind]
    return (
        f'<table:table-cell office:value-type="{kind}" office:{attribute}="{value}" '
        f'table:number-columns-repeated="{repeats}" table:number-rows-spanned="{height}">'
        f"<text:p>{value}</text:p></table:table-cell>"
    )


def gaps(count):
    return f'<table:table-cell table:number-columns-repeated="{count}"/>'


def row(*cells, repeats=1):
    return f'<table:table-row table:number-rows-repeated="{repeats}">{"".join(cells)}</table:table-row>'


def open_document(path, **sheets):
    spaces = " ".join(f'xmlns:{name}="{OFFICE}:{name}:1.0"' for name in ("office", "table", "text"))
    tables = "".join(f'<table:table table:name="{name}">{"".join(rows)}</table:table>' for name, rows in sheets.items())
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", f'<manifest:manifest xmlns:manifest="{OFFICE}:manifest:1.0"/>')
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>{tables}"
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


def record(kind, content=b""):
    head = b""
    for number in (kind, len(content)):
        head += bytes([number]) if number < 128 else bytes([number % 128 + 128, number // 128])
    return head + content


def wide(text):
    return struct.pack("<I", len(text)) + text.encode("utf-16-le")


def binary_workbook(path, rows, cut=None):
    """A sheet, whose `rows` hold cells by column, and a chart. The records are those of Microsoft's [MS-XLSB]."""
    sheet = record(129) + record(148, struct.pack("<4I", 0, 1, 0, 1)) + record(145)
    for number, cells in rows.items():
        sheet += record(0, struct.pack("<I13x", number))
        for column, value in cells.items():
            place = struct.pack("<II", column, 0)
            if value is None:
                sheet += record(1, place)
            elif isinstance(value, str):
                sheet += record(6, place + wide(value))
            else:
                sheet += record(5, place + struct.pack("<d", value))
    sheet += record(146) + record(130)
    listed = record(143) + record(156, struct.pack("<II", 0, 1) + wide("rId1") + wide("Towns"))
    listed += record(156, struct.pack("<II", 0, 2) + wide("rId2") + wide("Chart")) + record(144)
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("xl/workbook.bin", record(131) + listed + record(132))
        book.writestr(
            "xl/_rels/workbook.bin.rels",
            f'<Relationships><Relationship Id="rId1" Target="worksheets/sheet1.bin" Type="{kinds}/worksheet"/>'
            f'<Relationship Id="rId2" Target="chartsheets/sheet1.bin" Type="{kinds}/chartsheet"/></Relationships>',
        )
        book.writestr("xl/worksheets/sheet1.bin", sheet[:cut])
        book.writestr("xl/chartsheets/sheet1.bin", record(129) + record(130))
    return path


def assert_reads_as(path, text, **options):
    Path("clean.csv").write_text(text, "utf-8")
    pd.testing.assert_frame_equal(sw.read_table(path, **options), sw.read_table("clean.csv"))


def test_an_open_document_sheet_reads_as_its_csv_does():
    """LibreOffice writes equal neighbours, and the empty rest of a sheet, as one repeated cell or row."""
    rows = [
        row(*(cell("string", name) for name in ("town", "low", "high", "day")), gaps(1020)),
        row(cell("string", "Łódź"), cell("float", 2.5, repeats=2), cell("date", "2024-03-04"), gaps(1020)),
        row(cell("string", "Bern"), EMPTY, cell("float", 7), cell("date", "2024-12-31"), gaps(1020)),
        row(gaps(1020), repeats=1048573),
    ]
    clean = "town,low,high,day\nŁódź,2.5,2.5,2024-03-04\nBern,,7,2024-12-31\n"
    assert_reads_as(open_document("towns.ods", Towns=rows), clean)


@pytest.mark.parametrize("name", ["sites.ods", "misnamed.xlsx"])
def test_a_cell_merged_in_an_open_document_holds_for_each_row(name):
    rows = [
        row(gaps(9), repeats=2),
        row(gaps(2), cell("string", "people"), cell("string", "site")),
        row(gaps(2), cell("float", 1.5), cell("string", "north", height=3)),
        row(gaps(2), cell("float", 2.5), COVERED, repeats=2),
        row(gaps(2), cell("float", 3.5), EMPTY),
        row(gaps(2), cell("float", 4.5), cell("string", "south", height=2)),
        row(gaps(2), cell("float", 5.5), COVERED),
    ]
    open_document(name, Notes=[row(gaps(3), cell("string", "draft", height=20))], Sites=rows)
    clean = "people,site\n1.5,north\n2.5,north\n2.5,north\n3.5,\n4.5,south\n5.5,south\n"
    assert_reads_as(name, clean, sheet="Sites")


def test_a_binary_sheet_reads_as_its_csv_does_whatever_is_only_formatted():
    long = "Llanfair" * 20  # its record's length takes two bytes
    rows = {0: {0: "town", 1: "low"}, 1: {0: "Łódź", 1: 2.5}, 2: {0: long, 1: -7}, 1_000_000: {16_000: None}}
    assert_reads_as(binary_workbook("towns.xlsb", rows), f"town,low\nŁódź,2.5\n{long},-7\n")


@pytest.mark.parametrize(("column", "letters"), [(25, "Z"), (26, "AA"), (90, "CM"), (702, "AAA"), (16_383, "XFD")])
def test_a_cell_far_out_is_refused_in_every_format(column, letters):
    book = openpyxl.Workbook()
    book.active.append([1, 2])
    book.active.cell(1_048_000, column + 1, 3)
    book.save("far.xlsx")
    binary_workbook("far.xlsb", {0: {0: 1, 1: 2}, 1_047_999: {column: 3}})
    rows = [row(cell("float", 1, repeats=2)), row(EMPTY, repeats=1_047_998), row(gaps(column), cell("float", 3))]
    open_document("far.ods", Near=rows[:1], Far=rows)
    for name in ("far.xlsx", "far.xlsb", "far.ods"):
        with pytest.raises(ValueError, match=f"has 3 cells, but reaches to {letters}1048000. Delete"):
            sw.read_table(name)


def test_a_value_repeated_past_the_memory_is_refused():
    open_document("full.ods", Full=[row(cell("float", 1, repeats=16_384), repeats=1_048_576)])
    with pytest.raises(ValueError, match="its cells would need"):
        sw.read_table("full.ods")


def test_a_damaged_sheet_gives_a_message():
    open_document("broken.ods", Broken=["<table:table-row>"])
    names = ["broken.ods"]
    for cut in (-1, -8, -20):
        names.append(binary_workbook(f"cut{cut}.xlsb", {0: {0: 1, 1: 2}}, cut))
    for name in names:
        with pytest.raises(ValueError, match="not a workbook that can be opened"):
            sw.read_table(name)


def test_nothing_that_is_asked_of_the_library_is_deprecated():
    pd.DataFrame({"low": [1.5, 2.5], "high": [3.5, 4.5]}).to_excel("book.xlsx", index=False)
    with warnings.catch_warnings():
        warnings.simplefilter("error", DeprecationWarning)
        assert_reads_as("book.xlsx", "low,high\n1.5,3.5\n2.5,4.5\n")
