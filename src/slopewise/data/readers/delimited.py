"""Find how separated text is laid out, and read its rows."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slopewise.data import spelling
from slopewise.data.conventions import Conventions
from slopewise.data.readers import skipped
from slopewise.data.readers.blocks import Splitter
from slopewise.data.readers.header import (
    SAMPLE_ROWS,
    Row,
    check_columns,
    column_names,
    find_heading,
    is_value,
    names_a_measure,
)
from slopewise.data.readers.options import TableOptions
from slopewise.data.readers.plain_lines import holds_only_the_input, is_prose, place_of_name
from slopewise.data.readers.separators import NO_SEPARATOR, find_quoting, find_separator, is_flagged, split_lines
from slopewise.data.readers.text_files import TextFile
from slopewise.errors import notify

SAMPLE_CHARACTERS = 2**22
# With no zero in front and few enough digits, nothing is lost by reading it as a number at once.
_PLAIN = re.compile(r"(-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d+)?)?")
_COMMENT = re.compile(r"[ \t]*(#|%|//)")
_DECLARED = re.compile(r"sep=(.)\n")  # Excel's way of naming the separator


@dataclass(frozen=True)
class Layout:
    """How a file's rows are written."""

    file: TextFile
    start: int  # the lines above the first row of data
    separator: str
    quoting: int
    names: list[str]
    texts: set[str]  # the columns that stay as they were typed
    conventions: Conventions

    @property
    def first_row(self) -> int:
        return self.conventions.first_row or 1

    def read(self, cells: int, is_frugal: bool) -> Iterator[pd.DataFrame]:
        """About so many cells at a time. The index counts the rows from the first, blank lines among them."""
        head = self.file.head
        rows = max(100, cells // len(self.names))
        size = rows * len(head) // max(head.count("\n"), 1)
        splitter = Splitter(self.separator, self.quoting, self.names, self.texts, self.first_row, is_frugal)
        blanks = _BlankLines(self)
        is_suspect = True
        with self.file.opened(self.start, newline="") as stream:
            for frame, has_breaks in splitter.blocks(stream, size):
                if is_suspect and has_breaks and self._notify_of_swallowed_rows(frame):
                    is_suspect = False
                yield blanks.dropped_from(frame)

    def _notify_of_swallowed_rows(self, frame: pd.DataFrame) -> bool:
        """Two stray quotes make one cell of all between them. It then has a row's separators for each of its lines."""
        between = len(self.names) - 1
        for name, column in frame.select_dtypes([object, "string"]).items():
            for at, cell in enumerate(column.tolist()):
                if not isinstance(cell, str) or "\n" not in cell:
                    continue
                breaks = cell.count("\n")
                if breaks * between >= 2 and cell.count(self.separator) == breaks * between:
                    notify(
                        f"In row {self.first_row + frame.index[at]}, a quote in the column {name!r} runs over "
                        f"{breaks + 1} lines that look like rows, and they are read as one. If they are rows, double "
                        'that quote and its partner ("") inside quotes, or remove them.'
                    )
                    return True
        return False


class _BlankLines:
    """A blank line is no row, but a line of separators is a row of gaps. pandas gives the same for both."""

    def __init__(self, layout: Layout) -> None:
        self._is_blank = self._find(layout)
        self._passed = 0

    @staticmethod
    def _find(layout: Layout) -> Iterator[bool]:
        """It reads the file a second time, but only if it is asked, and only as far."""
        with layout.file.opened(layout.start) as stream:
            waiting = 0
            for row in split_lines(stream, layout.separator, layout.quoting):
                if len(layout.names) > 1:
                    yield len(row) <= 1 and not "".join(row).strip()
                elif row:
                    # With one column, a blank line is how a spreadsheet writes a gap, if a row comes after it.
                    yield from itertools.repeat(False, waiting + 1)
                    waiting = 0
                else:
                    waiting += 1
            yield from itertools.repeat(True, waiting)

    def dropped_from(self, frame: pd.DataFrame) -> pd.DataFrame:
        suspects = np.flatnonzero(frame.iloc[:, -1].isna().to_numpy() & frame.iloc[:, 0].isna().to_numpy())
        blank = []
        for row in frame.index[suspects[frame.iloc[suspects].isna().all(axis=1).to_numpy()]]:
            if next(itertools.islice(self._is_blank, row - self._passed, None), False):
                blank.append(row)
            self._passed = row + 1
        return frame.drop(index=blank) if blank else frame


def find_layout(file: TextFile, options: TableOptions) -> Layout:
    """Cells stay text; but columns of plain numbers become numbers, which is far faster, unless the options say no."""
    lines = io.StringIO(file.head).readlines(SAMPLE_CHARACTERS)
    declared = _DECLARED.fullmatch(lines[0])
    above = max(options.skip_rows or 0, 1 if declared else 0)
    if not "".join(lines[above:]).strip():
        raise ValueError("it has no rows below those that are skipped.")
    comments = 0 if options.skip_rows is not None else _count_comments(lines[above:])
    if declared:
        separator = declared[1]
    else:
        separator, comments = _separator_below(lines[above:], comments, options)
    quoting = find_quoting(file, separator)
    above += comments
    rows, ends = _sample(lines[above:], separator, quoting)
    check_columns(max(map(len, rows)))
    has_header = options.has_header(next(filter(any, rows), []))
    may_be_commented = comments and has_header is not False and separator != NO_SEPARATOR
    commented = _commented_names(lines[above - 1], rows, separator) if may_be_commented else []
    if commented:
        above -= 1
        rows.insert(0, commented)
        ends = [1, *(end + 1 for end in ends)]
    heading = find_heading(rows, has_header, is_at_top=bool(commented) or options.skip_rows is not None)
    body = rows[heading.first :]
    header = heading.names
    if _has_row_names(header, body):
        header = ["", *header]
    if heading.has_header:
        _check_widths(header, body, above + heading.first + 1, separator)
    names = column_names(header, max(map(len, [header, *body])))
    columns = dict(zip(names, itertools.zip_longest(*body, fillvalue=""), strict=False))
    texts = {name for name in names if name not in columns or options.keeps_text(name) or not _is_plain(columns[name])}
    conventions = Conventions(
        usual_decimal=None if separator == ";" else ".",
        first_row=above + heading.first + 1,
        has_header=heading.has_header,
        skipped=skipped.above_data(lines[:above], rows, heading),
    )
    start = above + (ends[heading.first - 1] if heading.first else 0)
    return Layout(file, start, separator, quoting, names, texts, conventions)


def _separator_below(lines: list[str], comments: int, options: TableOptions) -> tuple[str, int]:
    """And how many lines are passed over. Among plain lines, one that begins with # is no comment."""
    named = place_of_name(lines, options)
    if named is not None:
        return NO_SEPARATOR, named
    if holds_only_the_input(lines[comments:], options):
        return NO_SEPARATOR, 0
    separator = find_separator(lines[comments:])
    if is_prose(lines[comments:], separator):
        return NO_SEPARATOR, 0
    return separator, comments


def _sample(lines: list[str], separator: str, quoting: int) -> tuple[list[list[str]], list[int]]:
    """The first rows, and how many lines have been used up after each."""
    used = itertools.count(1)
    ends = [0]

    def counted() -> Iterator[str]:
        for line in lines:
            ends[-1] = next(used)
            yield line

    rows = []
    for row in itertools.islice(split_lines(counted(), separator, quoting), SAMPLE_ROWS):
        rows.append(row)
        ends.append(0)
    return rows, ends[:-1]


def _count_comments(lines: list[str]) -> int:
    """At the top, with any blank lines among them. Where every line begins so, they are data, such as colours."""
    count = 0
    for at, line in enumerate(lines):
        if _COMMENT.match(line):
            count = at + 1
        elif line.strip():
            return count
    return 0


def _commented_names(line: str, rows: list[list[str]], separator: str) -> list[str]:
    """The last comment's cells, if they name the columns, as NumPy's do; or if a name only begins like a comment."""
    below = [row for row in rows if row]
    cells = next(split_lines([line], separator, csv.QUOTE_MINIMAL))
    counts_rows = [row[0] for row in below[:2]] in (["0", "1"], ["1", "2"])  # so that # may be its name
    if separator == " " and _COMMENT.fullmatch(cells[0]) and (len(cells) > len(below[0]) or not counts_rows):
        cells = cells[1:]
    if len(cells) != len(below[0]) or names_a_measure(below):
        return []
    return cells


def _has_row_names(header: Row, body: list[list[str]]) -> bool:
    """R leaves their column out of the header. They are all different; and if they are numbers, they rise."""
    rows = [row for row in body if row]
    if not header or not rows or any(len(row) != len(header) + 1 for row in rows) or not any(x[-1] for x in rows):
        return False
    names = [row[0] for row in rows]
    if all(name.isdecimal() and len(name) < 10 for name in names):
        return all(int(name) < int(after) for name, after in itertools.pairwise(names)) and int(names[0]) <= len(names)
    return len(set(names)) == len(names) > 2 and not any(map(is_value, names))


def _is_plain(cells: tuple[str, ...]) -> bool:
    if not all(map(_PLAIN.fullmatch, cells)) or spelling.merges_codes(Counter(cells)):
        return False
    points, _, either = spelling.decimal_votes(cells[:50])
    return either is None or points > 0


def _check_widths(header: Row, rows: list[list[str]], first_number: int, separator: str) -> None:
    """A few rows that run past the header have a stray separator, and their cells are in the wrong columns."""
    for number, row in enumerate(rows, first_number):
        if any(map(str.strip, row[len(header) :])) and not (separator == " " and is_flagged(row, len(header))):
            raise ValueError(
                f"row {number} has {len(row)} cells, but the header has {len(header)}. Name every column, and put "
                f"quotes around any value that holds {separator!r}. If the header is lower down, give --skip-rows."
            )
