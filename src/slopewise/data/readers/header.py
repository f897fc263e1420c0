"""Find the table in a sheet of cells: where it starts, and which rows name its columns."""

from __future__ import annotations

import itertools
import math
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from slopewise.data import spelling
from slopewise.data.dates import looks_like_date

MOST_COLUMNS = 100_000
SAMPLE_ROWS = 1000
JUDGED_CELLS = 20_000  # of the body, to learn what its columns hold
MOST_PREAMBLE_ROWS = 60
MOST_EXTRA_ROWS = 4
LEAST_FACTS = 3
Row = Sequence[str]


class Heading(NamedTuple):
    """Positions count from the sheet's first row."""

    names: list[str]  # as they were typed; none if the table has no header
    start: int  # of the table, below any title
    first: int  # of the data
    extra: list[int]  # rows between the names and the data, such as units

    @property
    def has_header(self) -> bool:
        return self.first > self.start


def is_value(cell: str) -> bool:
    """Whether the cell is a number or a date, rather than a word or a gap."""
    return _is_number(cell) or looks_like_date(cell)


def _is_number(cell: str) -> bool:
    readings = (spelling.read_number(cell, mark) for mark in ".,")
    return any(number is not None and not math.isnan(number) for number in readings)


def _is_date(cell: str) -> bool:
    return looks_like_date(cell) and not _is_number(cell)


def _is_filled(cell: str) -> bool:
    return spelling.fold(cell) not in spelling.GAPS_AMONG_NUMBERS


def _count(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _cell(row: Row, at: int) -> str:
    return row[at].strip() if at < len(row) else ""


class Body:
    """What the later rows of a sample show of each column."""

    def __init__(self, rows: Sequence[Row]) -> None:
        rows = [row for row in rows if _count(row)]
        rows = rows[min(len(rows) // 2, MOST_PREAMBLE_ROWS) :]
        self.width = max(map(len, rows), default=0)
        rows = rows[: max(3, JUDGED_CELLS // (self.width or 1))]
        self.usual = statistics.median_high(map(_count, rows)) if rows else 0  # filled cells in a row
        self.measured = []  # the columns of numbers or dates
        for at in range(self.width if len(rows) > 1 else 0):
            cells = [cell for row in rows[:100] if _is_filled(cell := _cell(row, at))]
            if cells and sum(map(is_value, cells)) >= 0.8 * len(cells):
                self.measured.append(at)

    def holds(self, row: Row) -> bool:
        """Whether the row has values where the body has."""
        cells = [cell for at in self.measured if _is_filled(cell := _cell(row, at))]
        return bool(cells) and 2 * sum(map(is_value, cells)) >= len(cells) and _count(row) <= self.width

    def is_named_by(self, row: Row) -> bool:
        """Whether the row is as full as a header. One column, such as an index, may lack its name."""
        return max(self.usual - 1, min(self.usual, 2)) <= sum(map(_is_filled, row)) and _count(row) <= self.width


def find_heading(rows: Sequence[Row], header: bool | None, is_at_top: bool = False) -> Heading:
    """`header` overrules the guess of whether there is one. With `is_at_top`, the user has skipped all above it."""
    start = 0 if is_at_top else find_start(rows)
    body = Body(rows[start:])
    stacked = None
    if header is not False:
        described = _above_descriptions(rows, body) or _above_import_codes(rows, start)
        if described and (described.start == 0 or not is_at_top):
            return described
        stacked = _stacked(rows, body, start, is_at_top)
    if stacked:
        start, names = stacked
        first = start + 2
    else:
        if not is_at_top and header is not False:
            start = _below_preamble(rows, body, start)
        if not (has_header(rows[start:]) if header is None else header):
            return Heading([], start, start, [])
        names = list(rows[start])
        first = start + 1
    extra: list[int] = []
    while len(extra) < MOST_EXTRA_ROWS and first < len(rows) and _is_extra(rows[first], rows[first + 1 :], body):
        extra.append(first)
        first += 1
    return Heading(names, start, first, extra)


def find_start(rows: Sequence[Row]) -> int:
    """The position of the table's first row. Titles and notes above it fill fewer cells than its rows do."""
    filled = [_count(row) for row in rows]
    if not any(filled):
        return 0
    first = next(at for at, count in enumerate(filled) if count)
    least = 2 if max(filled) > 1 else 1
    usual = statistics.median_high([count for count in filled if count >= least])
    start = next(at for at, count in enumerate(filled) if count >= usual)
    # A header may leave a name out, and a first row may have gaps.
    while start > first and 2 * filled[start - 1] > max(usual, 2) and any(map(is_value, rows[start])):
        start -= 1
    return start


def _first_data_row(rows: Sequence[Row], body: Body, start: int) -> int | None:
    return next((at for at in range(start, min(len(rows), start + MOST_PREAMBLE_ROWS)) if body.holds(rows[at])), None)


def _below_preamble(rows: Sequence[Row], body: Body, start: int) -> int:
    """Prose, or a logger's banner, may fill as many cells as the header does, or more."""
    first = _first_data_row(rows, body, start)
    if first is None:
        return start
    candidates = [at for at in range(start, first) if body.is_named_by(rows[at])]
    # Names go on down to the data, with no empty line between; and a sentence ends in a full stop.
    gap = max((at for at in range(start, first) if not _count(rows[at])), default=-1)
    candidates = [at for at in candidates if at > gap] or candidates
    candidates = [at for at in candidates if not rows[at][-1].endswith((".", ":"))] or candidates
    return candidates[0] if candidates else start


def _above_descriptions(rows: Sequence[Row], body: Body) -> Heading | None:
    """Series by date may have a block of facts under their names, each with its label among the dates."""
    if 0 not in body.measured:
        return None
    first = next((at for at, row in enumerate(rows[:MOST_PREAMBLE_ROWS]) if is_value(_cell(row, 0))), 0)
    start = first
    while start and body.is_named_by(rows[start - 1]) and (start == first or _is_filled(_cell(rows[start], 0))):
        start -= 1
    facts = list(range(start + 1, first))
    if len(facts) < LEAST_FACTS or not _is_date(_cell(rows[first], 0)) or body.holds(rows[start]):
        return None
    if len(facts) <= MOST_EXTRA_ROWS and not any(body.holds(rows[at]) for at in facts):
        return None
    return Heading(list(rows[start]), start, first, facts)


def _above_import_codes(rows: Sequence[Row], start: int) -> Heading | None:
    """A survey's export has its questions and then a JSON object under each name, however few the answers are."""
    codes = rows[start + 2] if start + 3 < len(rows) else ()
    if codes and all(cell.startswith('{"') for cell in codes) and not _cell(rows[start + 1], 0).startswith("{"):
        return Heading(list(rows[start]), start, start + 3, [start + 1, start + 2])
    return None


def _stacked(rows: Sequence[Row], body: Body, start: int, is_at_top: bool) -> tuple[int, list[str]] | None:
    """Two rows that name the columns only together, as "People" above "men" and "women" does."""
    first = _first_data_row(rows, body, start)
    above = [at for at in range(first or 0) if _count(rows[at])][-2:]
    if len(above) < 2 or above[0] + 1 != above[1] or (is_at_top and above[0] != 0):
        return None
    pairs = [(_cell(rows[above[0]], at), _cell(rows[above[1]], at)) for at in range(body.width)]
    only_upper = sum(bool(upper and not lower) for upper, lower in pairs)
    only_lower = sum(bool(lower and not upper) for upper, lower in pairs)
    together = sum(bool(upper or lower) for upper, lower in pairs)
    needs_both = only_upper and only_lower and together >= body.usual
    if _count(rows[above[0]]) < 2 or not (needs_both or (above[0] < start and _completes(pairs, body))):
        return None
    names = []
    group = ""
    for upper, lower in pairs:
        group = upper or (group if lower else "")
        names.append(f"{group} {lower}".strip())
        if not lower:
            group = ""
    return above[0], names


def _completes(pairs: list[tuple[str, str]], body: Body) -> bool:
    """Whether the upper row is more than a title, though the lower has a cell over each column of numbers.

    It leaves the first columns to the lower, whose cells repeat or are as few as its own.
    """
    lowers = [lower for _, lower in pairs if lower]
    if pairs[0][0] or not all(pairs[at][1] for at in body.measured if at) or any(is_value(x) for x, _ in pairs):
        return False
    is_alike = all(bool(upper) == bool(lower) for upper, lower in pairs)
    return len(set(lowers)) < len(lowers) or (is_alike and len(lowers) < body.usual - 1)


def _is_extra(row: Row, below: Sequence[Row], body: Body) -> bool:
    """Whether a row under the names is more header: units, or a survey's questions. It is unlike every row below."""
    if len(below) < 3:
        return False
    words = 0
    for at in body.measured:
        cell = _cell(row, at)
        if is_value(cell):
            return False
        if _is_filled(cell) and not cell[0].isdigit():
            words += 1
    strangers = 0
    others = 0
    for at in set(range(len(row))) - set(body.measured):
        cell = spelling.fold(row[at])
        if not _is_filled(cell):
            continue
        levels = Counter(spelling.fold(_cell(each, at)) for each in below)
        if cell in levels:
            return False
        if 4 * len(levels) <= len(below):
            strangers += 1
        elif not cell.startswith(("(", "[")):
            others += 1
    # One word among numbers may be a slip in a row of data, if the row has a name or some text of its own.
    return words + strangers >= 2 or (words == 1 and not others)


def has_header(rows: Sequence[Row]) -> bool:
    """Whether the first row is unlike those below it."""
    first = rows[0]
    if len(rows) == 1:
        return not any(map(is_value, first))
    if names_a_measure(rows) or _names_periods(rows):
        return True
    like = 0
    unlike = 0
    for at, cell in enumerate(first):
        below = _filled_below(rows, at)
        if not _is_filled(cell) or not below:
            continue
        if _are_values(below) or any(spelling.fold(_cell(row, at)) == spelling.fold(cell) for row in rows[1:]):
            like += 1
        elif 2 * len(set(below)) <= len(below):
            unlike += 1
    # Numbered columns, as pandas writes them, and columns of years.
    whole = [int(cell) for cell in map(str.strip, first) if cell.isdecimal() and len(cell) < 9]
    is_counted = len(whole) >= max(3, len(first) - 2) and all(b == a + 1 for a, b in itertools.pairwise(whole))
    return is_counted or like <= unlike


def _names_periods(rows: Sequence[Row]) -> bool:
    """Whether the first row has dates above plain numbers, or years in a row above numbers that are none."""
    dates = [at for at, cell in enumerate(rows[0]) if _is_date(cell)][:10]
    columns = [_filled_below(rows, at) for at in dates]
    if len(dates) > 1 and any(columns) and all(_is_number(cell) for column in columns for cell in column[:5]):
        return True
    years = [at for at, cell in enumerate(rows[0]) if _is_year(cell)]
    steps = {int(rows[0][after]) - int(rows[0][at]) for at, after in itertools.pairwise(years)}
    below = [cell for at in years for cell in _filled_below(rows, at)]
    if len(years) < 2 or len(steps) > 1 or abs(min(steps)) not in (1, 5, 10) or not _are_values(below):
        return False
    return 10 * sum(map(_is_year, below)) < len(below) and not any(map(is_value, rows[0][years[-1] + 1 :]))


def _is_year(cell: str) -> bool:
    return len(cell) == 4 and cell.isascii() and cell.isdecimal() and 1800 <= int(cell) <= 2100


def names_a_measure(rows: Sequence[Row]) -> bool:
    """Whether the first row has a word above a column of numbers or dates."""
    words = (at for at, cell in enumerate(rows[0]) if _is_filled(cell) and not is_value(cell))
    return any(_are_values(_filled_below(rows, at)) for at in words)


def _filled_below(rows: Sequence[Row], at: int) -> list[str]:
    return [spelling.fold(row[at]) for row in rows[1:100] if at < len(row) and _is_filled(row[at])]


def _are_values(cells: list[str]) -> bool:
    return 2 * sum(map(is_value, cells)) > len(cells)


def column_names(header: Sequence[object], count: int) -> list[str]:
    """Tidy, distinct names. A column without one is called after its position, from 1."""
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for number, cell in itertools.zip_longest(range(1, count + 1), header[:count], fillvalue=""):
        base = spelling.tidy(cell) or f"column_{number}"
        name = base
        while name in names:
            copies[base] += 1
            name = f"{base} ({copies[base] + 1})"
        names[name] = None
    return list(names)


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise ValueError(f"it has {count:,} columns, and the limit is {MOST_COLUMNS:,}. Is it lying on its side?")
