"""Find the rows within a table that are not data: repeats of its header, notes below it, totals and means."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopewise.data import spelling
from slopewise.data.cells import AmbiguityError, Cells
from slopewise.data.conventions import Conventions

MOST_NOTES = 60
MOST_LEADING = 2  # rows of totals and means above the data
MOST_TRAILING = 3
LEAST_BODY = 4
PARSED_ROWS = 50_000  # in a longer table, only the columns that are numbers already are added up
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?")
_NOTE = re.compile(r"```|#\s|//|\*|©|_{3}|(source|note|footnote)s?\b.*[:.]", re.IGNORECASE)


def filled_cells(frame: pd.DataFrame) -> np.ndarray:
    filled = frame.notna().to_numpy(bool, copy=True)
    for at, dtype in enumerate(frame.dtypes):
        if pd.api.types.is_object_dtype(dtype) or isinstance(dtype, pd.StringDtype):
            column = frame.iloc[:, at]
            blanks = [cell for cell in column.dropna().unique().tolist() if isinstance(cell, str) and not cell.strip()]
            filled[:, at] &= ~column.isin(blanks).to_numpy(bool)
    return filled


def empty_rows(frame: pd.DataFrame) -> np.ndarray:
    """Their positions. A column at a time, so that one full column ends the search."""
    rows = np.arange(len(frame))
    for at in range(frame.shape[1]):
        if len(rows):
            rows = rows[~filled_cells(frame.iloc[rows, [at]])[:, 0]]
    return rows


def repeated_headers(frame: pd.DataFrame) -> np.ndarray:
    """The positions of rows that say the columns' names again, as files that were joined end to end do."""
    names = [name for number, name in enumerate(frame, 1) if name != f"column_{number}"]
    if len(names) < 2 or any(pd.api.types.is_numeric_dtype(frame[name]) for name in names):
        return np.empty(0, int)
    rows = np.flatnonzero(frame[names[-1]].astype(object).isin([names[-1]]))
    return rows[[[spelling.tidy(cell) for cell in frame[names].iloc[row]] == names for row in rows]]


def count_notes(frame: pd.DataFrame) -> int:
    """Of the last rows, how many are notes, with the empty rows above and among them."""
    if frame.shape[1] < 2:
        return 0
    tail = frame.tail(MOST_NOTES)
    filled = filled_cells(tail)
    count = 0
    has_note = False
    for row in range(len(tail) - 1, -1, -1):
        if filled[row, 1:].any() and not _is_split_note(tail.iloc[row, 0], filled[row]):
            break
        if filled[row, 0]:
            if not _is_note(spelling.tidy(tail.iloc[row, 0]), frame.iloc[:200, 0]):
                break
            has_note = True
        count += 1
    return max(count if has_note else 0, _count_under_heading(tail, filled))


def _count_under_heading(tail: pd.DataFrame, filled: np.ndarray) -> int:
    """From a line such as "Notes:" on, if nothing below it reaches the table's third column."""
    count = 0
    for row in range(len(tail) - 1, -1, -1):
        if filled.shape[1] < 4 or filled[row, 2:].any():
            break
        text = spelling.tidy(tail.iloc[row, 0])
        if text.endswith(":") and _NOTE.match(text) and not filled[row, 1]:
            count = len(tail) - row
    return count


def _is_split_note(first: object, filled: np.ndarray) -> bool:
    """A note's own commas cut it into cells. It then begins like a note, and ends within half of the columns."""
    count = int(filled.sum())
    return 2 * count <= len(filled) and bool(filled[:count].all()) and bool(_NOTE.match(spelling.tidy(first)))


def _is_note(text: str, column: pd.Series) -> bool:
    """It stands alone in the first column, and is wordier than that column's cells."""
    usual = np.median([len(str(cell).split()) for cell in column.dropna()] or [0])
    if text == "```":
        return True
    if _NOTE.match(text):
        return usual < 3 and sum(bool(_NOTE.match(str(cell))) for cell in column) < len(column) / 2
    return len(text.split()) >= 2 * usual + 2


def is_called_total(frame: pd.DataFrame) -> bool:
    """Whether the last row says that it is one, as no other row does."""
    last = frame.iloc[-1].dropna()
    if len(frame) < 6 or frame.shape[1] < 2 or last.empty:
        return False
    opening = spelling.fold(last.iloc[0])
    is_sparser = 2 * len(last) <= frame.iloc[:200].count(axis=1).median() + 1
    if not (_TOTAL.fullmatch(opening) or (is_sparser and _TOTAL.fullmatch(opening.rpartition(" ")[2]))):
        return False
    return opening not in map(spelling.fold, frame[last.index[0]].iloc[:-1].unique())


class _Amounts(NamedTuple):
    """A column of numbers: its first and last few, and what those between come to."""

    edges: np.ndarray
    total: float
    filled: int
    largest: float


def summary_rows(frame: pd.DataFrame, conventions: Conventions) -> list[int]:
    """The positions of the first and last rows whose numbers are the sums, or the means, of all the others."""
    if len(frame) <= LEAST_BODY:
        return []
    edges = [*range(MOST_LEADING), *range(len(frame) - MOST_TRAILING, len(frame))]
    columns = {name: _amounts(frame[name], conventions, edges) for name in frame}
    amounts = [each for each in columns.values() if each]
    words = frame[[name for name, each in columns.items() if each is None]]
    for leading in range(MOST_LEADING, -1, -1):
        for trailing in range(MOST_TRAILING, -1, -1):
            places = sorted({*range(leading), *range(len(edges) - trailing, len(edges))})
            if not places or len(frame) - len(places) < LEAST_BODY:
                continue
            kinds = [_summary_kind(amounts, place, places) for place in places]
            rows = [edges[place] for place in places]
            if all(kinds) and ("sum" in kinds or all(_stands_out(words, row) for row in rows)):
                return rows
    return []


def _amounts(column: pd.Series, conventions: Conventions, edges: list[int]) -> _Amounts | None:
    cells = Cells(column, conventions)
    if cells.is_datetime or pd.api.types.is_bool_dtype(column):
        return None
    if not cells.is_numeric and (len(column) > PARSED_ROWS or Cells(column.head(50), conventions).shares()[0] < 0.7):
        return None
    try:
        values = cells.numbers(cells.decimal())[0]
    except AmbiguityError:
        return None
    inner = np.delete(values, edges)
    inner = inner[np.isfinite(inner)]
    with np.errstate(over="ignore"):
        return _Amounts(values[edges], float(inner.sum()), len(inner), float(np.abs(inner).max(initial=0)))


def _summary_kind(amounts: list[_Amounts], place: int, left_out: list[int]) -> str | None:
    """Whether at least half of this edge row's numbers are a "sum" or a "mean", in a way that is no coincidence."""
    found = {"sum": 0, "mean": 0}
    filled = 0
    for column in amounts:
        value = column.edges[place]
        if not np.isfinite(value):
            continue
        filled += 1
        others = np.delete(column.edges, left_out)
        others = others[np.isfinite(others)]
        total = column.total + others.sum()
        count = column.filled + len(others)
        largest = max(column.largest, np.abs(others).max(initial=0))
        slack = _rounding_of(value) + 1e-9 * abs(value)
        if count >= LEAST_BODY and abs(value - total) <= slack and abs(total) > 1.5 * largest:
            found["sum"] += 1
        elif count >= LEAST_BODY and abs(value - total / count) <= slack and largest - abs(value) > 10 * slack:
            found["mean"] += 1
    if not filled or 2 * sum(found.values()) < filled:
        return None
    if found["sum"]:
        return "sum"
    return "mean" if found["mean"] == filled else None


def _rounding_of(value: float) -> float:
    """Half a unit in its last place, as it would be typed."""
    places = next((digits for digits in range(10) if round(value, digits) == value), 10)
    return 0.5 * 10.0**-places


def _stands_out(words: pd.DataFrame, row: int) -> bool:
    """A row of data may happen to be the mean. A summary also has a word of its own in a column of repeated ones."""
    for _, column in words.items():
        others = column.drop(index=column.index[row]).head(1000)
        if 2 * others.nunique() <= len(others) and not others.isin([column.iloc[row]]).any():
            return True
    return False
