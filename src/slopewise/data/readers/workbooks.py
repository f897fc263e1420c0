"""Read a sheet of a workbook."""

from __future__ import annotations

import io
from pathlib import Path

import pandas as pd

from slopewise.data.conventions import Conventions
from slopewise.data.readers import skipped
from slopewise.data.readers.header import SAMPLE_ROWS, column_names, find_heading
from slopewise.data.readers.options import TableOptions
from slopewise.data.readers.sheet_layouts import Merge, survey, unopened
from slopewise.data.spelling import fold, tidy
from slopewise.errors import notify, suggestion

SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
Cells = list[list[object]]


def read_workbook(path: Path, options: TableOptions) -> pd.DataFrame:
    grid, merges = _chosen_sheet(path, options.sheet)
    above = options.skip_rows or 0
    rows = [[tidy(cell) for cell in row] for row in grid[above : above + SAMPLE_ROWS]]
    if not any(map(any, rows)):
        raise ValueError("it has no rows below those that are skipped.")
    header = options.has_header(next(filter(any, rows)))
    heading = find_heading(rows, header, is_at_top=options.skip_rows is not None)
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

    merges = survey(path)
    content = io.BytesIO(path.read_bytes())
    try:
        book = python_calamine.CalamineWorkbook.from_filelike(content)
        if sheet is None:  # the library fails on a sheet that is a chart, in a binary workbook
            names = [each.name for each in book.sheets_metadata if each.typ == python_calamine.SheetTypeEnum.WorkSheet]
        else:
            names = [_find_sheet(book.sheet_names, sheet)]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=name not in merges) for name in names}
        grids = {name: each.to_python(skip_empty_area=False) for name, each in sheets.items()}
    except BaseException as error:
        # A panic in calamine's Rust comes as a class that cannot be imported, and is no Exception.
        is_panic = type(error).__name__ == "PanicException"
        if not is_panic and not isinstance(error, python_calamine.CalamineError | OSError):
            raise
        raise unopened(error) from error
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
    if chosen not in merges:
        merges[chosen] = sheets[chosen].merged_cell_ranges
    return [list(row) for row in grids[chosen]], merges[chosen]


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
