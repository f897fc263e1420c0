"""Read a table file into a pandas frame."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from slopewise.data import spelling
from slopewise.data.cells import Cells
from slopewise.data.conventions import Conventions
from slopewise.data.forms import NamedMatrix, is_sparse_frame
from slopewise.data.names import find_column
from slopewise.data.readers import remarks, skipped
from slopewise.data.readers.formats import open_chunks, open_matrix
from slopewise.data.readers.joining import join_chunks
from slopewise.data.readers.options import Spellings, TableOptions
from slopewise.data.readers.packing import PipeCopy, is_pipe
from slopewise.data.readers.plain_types import typed_table
from slopewise.docstrings.composing import documented
from slopewise.docstrings.workflows import READER
from slopewise.errors import counted, notify
from slopewise.host.filters import each_under_lock, one_at_a_time
from slopewise.host.memory import check_memory
from slopewise.host.writing import PathLike

__all__ = ["Spellings", "find_column", "read_cells", "read_chunks", "read_matrix", "read_table", "typed_table"]

BYTES_PER_TEXT = 20  # for a cell that is no number, besides its place in the frame


@documented(READER)
def read_table(
    path: PathLike,
    *,
    sheet: str | int | None = None,
    header: bool | None = None,
    decimal: str | Mapping[str, str] | None = None,
    date_format: str | Mapping[str, str] | None = None,
    missing: object = None,
    not_missing: object = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
) -> pd.DataFrame:
    r"""Read separated text (compressed too), a workbook, Parquet, JSON, ARFF or LIBSVM.

    A column becomes numbers or dates where all of its cells clearly are; otherwise it stays text, for a model's
    schema to decide. The options are for what a file cannot show.

    Args:
        path: The file, or a pipe.
        header: ... Without one they are `column_1`, `column_2` and so on.

    Returns:
        A pandas frame, without the file's titles, notes and totals.

    Examples:
        >>> import slopewise as sw
        >>> from pathlib import Path
        >>> _ = Path("air.csv").write_text("site;ozone\nnorth;1,5\nsouth;-200\neast;2,25\n")
        >>> sw.read_table("air.csv", missing=-200)["ozone"].tolist()
        [1.5, nan, 2.25]
    """
    spellings = Spellings(decimal, date_format, missing, not_missing)
    options = TableOptions(spellings=spellings, sheet=sheet, header=header, encoding=encoding, skip_rows=skip_rows)
    return typed_table(read_cells(path, options))


def read_cells(path: PathLike, options: TableOptions | None = None) -> pd.DataFrame:
    """Like `read_table`, but cells stay as they were typed, unless their column holds plain numbers."""
    return next(read_chunks(path, options or TableOptions(), at_once=True))


def read_chunks(path: PathLike, options: TableOptions, at_once: bool = False) -> Iterator[pd.DataFrame]:
    """`read_cells`, some rows at a time. The index keeps each row's place in the file."""
    return each_under_lock(_chunks(Path(path).expanduser(), options, at_once))


def _chunks(path: Path, options: TableOptions, at_once: bool) -> Iterator[pd.DataFrame]:
    if not path.exists() or path.is_dir():
        raise FileNotFoundError(f"{path} is a folder, not a table." if path.exists() else f"There is no file {path}.")
    copy = PipeCopy(path) if is_pipe(path) else None
    cleaner = None
    rows = 0
    for frame, is_last in _with_ends(_opened(copy.path if copy else path, options, at_once)):
        if cleaner is None:
            cleaner = _Cleaner(frame, options, path.name, is_whole=is_last)
        cleaned = cleaner.clean(frame, is_last)
        rows += len(cleaned)
        if len(cleaned) and cleaned.shape[1]:
            yield cleaned
    if not rows or cleaner is None or not cleaner.names:
        raise ValueError(f"{path.name} has no rows below its header.")


def _opened(path: Path, options: TableOptions, at_once: bool) -> Iterator[pd.DataFrame]:
    with _naming(path):
        chunks = open_chunks(path, options, at_once)
        if not at_once:
            yield from chunks
            return
        chunks = _within_memory(chunks)
        first = next(chunks, None)
        if first is not None:
            yield join_chunks(chain([first], chunks))


@one_at_a_time
def read_matrix(path: Path, options: TableOptions) -> tuple[NamedMatrix, pd.DataFrame] | None:
    """A sparse file's inputs and labels, far sooner than as one frame; or None for any other file."""
    with _naming(path):
        return open_matrix(path, options)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {path.name}: {error}") from error


def _within_memory(chunks: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Short cells take more room as numbers than as text. Their encoding takes as much again."""
    size = 0
    for frame in chunks:
        if not is_sparse_frame(frame):
            texts = frame.shape[1] - frame.select_dtypes("number").shape[1]
            size += len(frame) * (8 * frame.shape[1] + BYTES_PER_TEXT * texts)
            check_memory(2 * size, "its cells", "Train a network on it with --out-of-core, or take a part of it.")
        yield frame


def _with_ends(chunks: Iterator[pd.DataFrame]) -> Iterator[tuple[pd.DataFrame, bool]]:
    """Each with whether it is the last. A very short last one joins the one before, so that notes stay together."""
    frame = next(chunks, None)
    while frame is not None:
        following = next(chunks, None)
        if following is not None and len(following) <= remarks.MOST_NOTES and not is_sparse_frame(frame):
            frame = join_chunks([frame, following])
            continue
        yield frame, following is None
        frame = following


class _Cleaner:
    """Takes out of each chunk what is not data. The first chunk settles the columns and the conventions."""

    def __init__(self, first: pd.DataFrame, options: TableOptions, source: str, is_whole: bool) -> None:
        found = Conventions.of(first)
        self.every_row = options.every_row
        self.is_whole = is_whole
        self.is_sparse = is_sparse_frame(first)
        self.empty_rows = 0
        self.has_begun = False
        self.names = {name: name for name in first} if self.is_sparse else _used_columns(first, found.has_header)
        sample = first if self.is_sparse else self._renamed(first.head(200))
        self.conventions = options.spellings.added_to(found, sample, source)
        if not self.is_sparse:
            self.conventions = _with_usual_decimal(sample, self.conventions)

    def _renamed(self, frame: pd.DataFrame) -> pd.DataFrame:
        if len(self.names) == frame.shape[1] and list(self.names.values()) == list(frame):
            return frame
        return frame[list(self.names)].set_axis(list(self.names.values()), axis=1)

    def clean(self, frame: pd.DataFrame, is_last: bool) -> pd.DataFrame:
        if self.is_sparse:
            return self.conventions.attach(frame)
        frame = self._renamed(frame)
        if self.conventions.has_header:
            cure = " The rows below are read as more of the same table. If they are another, split the file."
            frame = self._without(frame, remarks.repeated_headers(frame).tolist(), "the header again", cure)
        if is_last:
            notes = list(range(len(frame) - remarks.count_notes(frame), len(frame)))
            frame = self._without(frame, notes, "a remark")
        if not self.every_row:
            frame = self._without_empty_rows(frame, is_last)
            if is_last and len(frame):
                frame = self._without(frame, self._summaries(frame), "totals or means")
        return self.conventions.attach(frame)

    def _summaries(self, frame: pd.DataFrame) -> list[int]:
        rows = remarks.summary_rows(frame, self.conventions) if self.is_whole else []
        if not rows and remarks.is_called_total(frame):
            return [len(frame) - 1]
        return rows

    def _without(self, frame: pd.DataFrame, rows: list[int], what: str, cure: str = "") -> pd.DataFrame:
        if not rows:
            return frame
        said = [row for row in rows if frame.iloc[row].notna().any()]
        numbers = [self.conventions.row_number(frame.iloc[:, 0], row) for row in said]
        if len(numbers) == 1:
            notify(f"Row {numbers[0]} seems to hold {what}, and is left out.{cure}")
        else:
            notify(f"{len(numbers):,} rows, from row {numbers[0]} on, seem to hold {what}, and are left out.{cure}")
        cells = (frame.iloc[row].dropna().map(spelling.tidy).tolist() for row in said[:5])
        lines = [skipped.described(number, number, what, each) for number, each in zip(numbers, cells, strict=False)]
        self.conventions = replace(self.conventions, skipped=[*self.conventions.skipped, *lines][:20])
        return frame.drop(index=frame.index[rows])

    def _without_empty_rows(self, frame: pd.DataFrame, is_last: bool) -> pd.DataFrame:
        """Those at either end only set the table off, or are what a spreadsheet leaves behind, and are not counted."""
        rows = remarks.empty_rows(frame)
        at_end = int((rows == np.arange(len(frame) - len(rows), len(frame))).sum()) if is_last else 0
        at_start = 0 if self.has_begun else int((rows == np.arange(len(rows))).sum())
        self.has_begun = self.has_begun or at_start < len(frame)
        self.empty_rows += max(len(rows) - at_start - at_end, 0)
        if is_last and self.empty_rows:
            notify(f"Left out {counted(self.empty_rows, 'row')} of nothing but gaps.")
        return frame.drop(index=frame.index[rows]) if len(rows) else frame


def _used_columns(frame: pd.DataFrame, has_header: bool) -> dict[Hashable, Hashable]:
    """All but the empty columns that have no name, each with the name that it is to have."""
    unnamed = [name for number, name in enumerate(frame, 1) if name == f"column_{number}"]
    filled = remarks.filled_cells(frame[unnamed])
    is_filled = {name: filled[:, at].any() for at, name in enumerate(unnamed)}
    if has_header or all(is_filled.values()):
        return {name: name for name in frame if is_filled.get(name, True)}
    # In a short file an inner column may be empty by chance, and positions must hold.
    used = np.flatnonzero(list(is_filled.values()))
    names = frame.columns[used[0] : used[-1] + 1] if len(used) else ()
    return {name: f"column_{at + 1}" for at, name in enumerate(names)}


def _with_usual_decimal(frame: pd.DataFrame, conventions: Conventions) -> Conventions:
    """Columns that show their decimal mark settle it for those that do not."""
    marks = set()
    for _, column in frame.items():
        if pd.api.types.is_float_dtype(column):
            if conventions.usual_decimal is None and (column.dropna() % 1).any():
                marks.add(".")
        elif not pd.api.types.is_numeric_dtype(column) and Cells(column, conventions).shares()[0] > 0.8:
            points, commas, _ = spelling.decimal_votes(column.tolist())
            if points or commas:
                marks.add("." if points >= commas else ",")
    if len(marks) != 1:
        return conventions
    return replace(conventions, usual_decimal=marks.pop(), sure_of_decimal=True)
