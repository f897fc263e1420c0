"""Read a sheet of a workbook."""

from __future__ import annotations

import io
import re
import zipfile
from pathlib import Path

import pandas as pd

from slopewise.data.conventions import Conventions
from slopewise.data.readers import skipped
from slopewise.data.readers.header import SAMPLE_ROWS, column_names, find_heading
from slopewise.data.readers.options import TableOptions
from slopewise.data.spelling import fold, tidy
from slopewise.errors import notify, suggestion
from slopewise.host.memory import check_memory

SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
FREE_AREA = 2_000_000  # cells that any sheet may span, however empty
MOST_EMPTINESS = 50  # past that, how many it may span for each that it has
BYTES_PER_CELL = 100
_REFERENCE = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')  # of a cell that has content
Cells = list[list[object]]
Merge = tuple[tuple[int, int], tuple[int, int]]  # the first and the last cell, as row and column


def read_workbook(path: Path, options: TableOptions) -> pd.DataFrame:
    if zipfile.is_zipfile(path):
        _check_extent(path)
    grid, merges = _chosen_sheet(path, options.sheet)
    above = options.skip_rows or 0
    rows = [[tidy(cell) for cell in row] for row in grid[above : above + SAMPLE_ROWS]]
    if not any(map(any, rows)):
        raise ValueError("it has no rows below those that are skipped.")
    heading = find_heading(rows, options.header, is_at_top=options.skip_rows is not None)
    first = above + heading.first
    _fill_down(grid, merges, first)
    left = min(next(at for at, cell in enumerate(row) if cell) for row in rows[heading.start :] if any(row))
    names = column_names(heading.names[left:], len(grid[0]) - left)
    body = [[None if cell == "" else cell for cell in row[left:]] for row in grid[first:]]
    lines = [" ".join(map(tidy, row)) for row in grid[:above]]
    conventions = Conventions(
        first_row=first + 1, has_header=heading.has_header, skipped=skipped.above_data(lines, rows, heading)
    )
    return conventions.attach(pd.DataFrame(body, columns=names).infer_objects())


def _chosen_sheet(path: Path, sheet: str | int | None) -> tuple[Cells, list[Merge]]:
    import python_calamine

    try:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        names = book.sheet_names if sheet is None else [_find_sheet(book.sheet_names, sheet)]
        sheets = {name: book.get_sheet_by_name(name) for name in names}
        grids = {name: each.to_python(skip_empty_area=False) for name, each in sheets.items()}
    except BaseException as error:
        # A panic in calamine's Rust comes as a class that cannot be imported, and is no Exception.
        if not isinstance(error, python_calamine.CalamineError) and type(error).__name__ != "PanicException":
            raise
        raise ValueError(f"it is not a workbook that can be opened ({error}).") from error
    sizes = {name: sum(cell != "" for row in grid for cell in row) for name, grid in grids.items()}
    filled = [name for name, size in sizes.items() if size]
    if not filled:
        raise ValueError("it is empty.")
    shown = {each.name for each in book.sheets_metadata if each.visible == python_calamine.SheetVisibleEnum.Visible}
    filled = [name for name in filled if name in shown] or filled
    chosen = max(filled, key=sizes.__getitem__)
    if len(filled) > 1:
        notify(
            f"{path.name} has the sheets {', '.join(map(repr, filled))}. "
            f"The fullest, {chosen!r}, is read; --sheet names another."
        )
    return [list(row) for row in grids[chosen]], sheets[chosen].merged_cell_ranges or []


def _find_sheet(names: list[str], sheet: str | int) -> str:
    for name in names:
        if fold(name) == fold(sheet):
            return name
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise ValueError(f"it has no sheet {sheet!r}. {suggestion(sheet, names)}")


def _fill_down(grid: Cells, merges: list[Merge], first: int) -> None:
    """A cell that is merged over several rows of data holds for each of them."""
    for (top, left), (bottom, _) in merges:
        if first <= top < len(grid) and left < len(grid[top]):
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]


def _check_extent(path: Path) -> None:
    """The library that reads a sheet makes room for all of its rectangle, and ends the process if there is none."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            check_memory(2 * size, "unpacking it", "Save the table as CSV or Parquet.")
            for name in archive.namelist():
                if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                    _check_sheet(_REFERENCE.findall(archive.read(name)))
    except zipfile.BadZipFile as error:
        raise ValueError(f"it is not a workbook that can be opened ({error}).") from error


def _check_sheet(cells: list[tuple[bytes, bytes]]) -> None:
    if not cells:
        return
    rightmost = max(cells, key=lambda cell: (len(cell[0]), cell[0]))
    lowest = max(cells, key=lambda cell: int(cell[1]))
    columns = 0
    for letter in rightmost[0]:
        columns = 26 * columns + letter - ord("A") + 1
    area = columns * int(lowest[1])
    if area > max(FREE_AREA, MOST_EMPTINESS * len(cells)):
        far = " and ".join(dict.fromkeys(b"".join(cell).decode() for cell in (lowest, rightmost)))
        raise ValueError(f"a sheet has {len(cells):,} cells, but reaches to {far}. Delete what lies so far out.")
    check_memory(BYTES_PER_CELL * area, "its cells", "Save the table as CSV or Parquet.")
