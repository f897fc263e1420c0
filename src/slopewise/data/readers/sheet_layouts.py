"""Find where the cells of a zipped workbook lie, before it is read.

The library that reads a sheet makes room for all of its rectangle, and ends the process if there is none.
"""

from __future__ import annotations

import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase
from typing import IO
from xml.etree import ElementTree

from slopewise.host.memory import check_memory

FREE_AREA = 2_000_000  # cells that any sheet may span, however empty
MOST_EMPTINESS = 50  # past that, how many it may span for each that it has
BYTES_PER_CELL = 100
_CURE = "Save the table as CSV or Parquet."
_REFERENCE = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')  # of a cell that has content
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_ROW_RECORD = 0  # kinds of record in a binary sheet. Each of these begins with its row or its column.
_FILLED_CELL_RECORDS = range(2, 12)
Place = tuple[int, int]  # row and column, from 0
Merge = tuple[Place, Place]  # the first and the last cell


@dataclass
class _Layout:
    cells: int = 0
    lowest: Place = (0, 0)
    rightmost: Place = (0, 0)
    merges: list[Merge] = field(default_factory=list)

    def reach(self, row: int, column: int) -> None:
        if row > self.lowest[0]:
            self.lowest = row, column
        if column > self.rightmost[1]:
            self.rightmost = row, column

    def check(self) -> None:
        area = (self.lowest[0] + 1) * (self.rightmost[1] + 1)
        if area > max(FREE_AREA, MOST_EMPTINESS * self.cells):
            far = " and ".join(dict.fromkeys(map(_reference, (self.lowest, self.rightmost))))
            raise ValueError(f"a sheet has {self.cells:,} cells, but reaches to {far}. Delete what lies so far out.")
        check_memory(BYTES_PER_CELL * area, "its cells", _CURE)


def survey(path: Path) -> dict[str, list[Merge]]:
    """Refuses a sheet that spans too much. Returns an OpenDocument's merges by sheet, as the library gives none."""
    merges: dict[str, list[Merge]] = {}
    if not zipfile.is_zipfile(path):  # a sheet of the old .xls format has 256 columns at most
        return merges
    try:
        with zipfile.ZipFile(path) as archive:
            check_memory(2 * sum(entry.file_size for entry in archive.infolist()), "unpacking it", _CURE)
            for part in archive.namelist():
                if part.startswith("xl/worksheets/") and part.endswith(".xml"):
                    _xml_layout(archive.read(part)).check()
                elif part.startswith("xl/worksheets/sheet") and part.endswith(".bin"):
                    _binary_layout(archive.read(part)).check()
                elif part == "content.xml":
                    with archive.open(part) as content:
                        for name, layout in _open_document_layouts(content):
                            layout.check()
                            merges[name] = layout.merges
    except (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, struct.error) as error:
        raise unopened(error) from error
    return merges


def unopened(error: BaseException) -> ValueError:
    return ValueError(f"it is not a workbook that can be opened ({error}). If it has a password, save it without one.")


def _reference(place: Place) -> str:
    row, column = place
    letters = ""
    while column >= 0:
        letters = ascii_uppercase[column % 26] + letters
        column = column // 26 - 1
    return f"{letters}{row + 1}"


def _xml_layout(sheet: bytes) -> _Layout:
    cells = _REFERENCE.findall(sheet)
    layout = _Layout(len(cells))
    if not cells:
        return layout
    lowest = max(cells, key=lambda cell: int(cell[1]))
    rightmost = max(cells, key=lambda cell: (len(cell[0]), cell[0]))
    for letters, row in (lowest, rightmost):
        column = 0
        for letter in letters:
            column = 26 * column + letter - ord("A") + 1
        layout.reach(int(row) - 1, column - 1)
    return layout


def _binary_layout(sheet: bytes) -> _Layout:
    """A record is its kind, its length and its content."""
    layout = _Layout()
    row = 0
    at = 0
    while at < len(sheet):
        kind, at = _short_number(sheet, at)
        length, at = _short_number(sheet, at)
        if kind == _ROW_RECORD:
            row = struct.unpack_from("<I", sheet, at)[0]
        elif kind in _FILLED_CELL_RECORDS:
            layout.cells += 1
            layout.reach(row, struct.unpack_from("<I", sheet, at)[0])
        at += length
    return layout


def _short_number(sheet: bytes, start: int) -> tuple[int, int]:
    """The number, and where it ends. Each byte gives seven bits, and its eighth says that another follows."""
    number = 0
    for count, byte in enumerate(sheet[start : start + 4]):
        number |= (byte & 0x7F) << (7 * count)
        if byte < 0x80:
            return number, start + count + 1
    raise struct.error("a record is cut short")


def _open_document_layouts(content: IO[bytes]) -> Iterator[tuple[str, _Layout]]:
    layout = _Layout()
    row = 0
    for _, element in ElementTree.iterparse(content):
        if element.tag == f"{_TABLE}table-row":
            row += _add_row(layout, element, row)
            element.clear()
        elif element.tag == f"{_TABLE}table":
            yield element.get(f"{_TABLE}name", ""), layout
            layout = _Layout()
            row = 0


def _add_row(layout: _Layout, element: ElementTree.Element, row: int) -> int:
    """Equal neighbours are written once, with their number. Returns how many rows this one stands for."""
    rows = int(element.get(f"{_TABLE}number-rows-repeated", 1))
    column = 0
    for cell in element:
        columns = int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        if _VALUE_TYPE in cell.attrib:
            layout.cells += rows * columns
            layout.reach(row + rows - 1, column + columns - 1)
            height = int(cell.get(f"{_TABLE}number-rows-spanned", 1))
            width = int(cell.get(f"{_TABLE}number-columns-spanned", 1))
            if height > 1 or width > 1:
                layout.merges.append(((row, column), (row + height - 1, column + width - 1)))
        column += columns
    return rows
