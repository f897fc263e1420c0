"""Decide each column's kind from its name and its cells."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopewise.data import amounts, dates, durations, spelling
from slopewise.data.cells import SAMPLE, Cells
from slopewise.data.schema.columns import UNREPEATED, Column, IgnoredColumn, are_few
from slopewise.data.schema.kinds import KINDS, CategoryColumn, TextColumn
from slopewise.data.schema.kinds.text import count_words
from slopewise.errors import notify

LEAST_IDENTIFIED_ROWS = 12  # among fewer, distinct values say nothing
UNUSED_KINDS = "ignored", "identifier", "constant", "empty"
LEAST_AMOUNTS = 6  # different ones; fewer, such as "36 months" and "60 months", do as well as levels
_IDENTIFIER_NAME = re.compile(
    r"(.* )?(id|uid|uuid|guid|key|index|idx|no|nr|number)|(id|unnamed|row)( .*)?|.*(user|customer)id"
)
_QUANTITY_NAME = re.compile(r"(.* )?(x\d*|t|year|month|week|day|hour|time|step|age|rank|period|size|count)s?( .*)?")
_PADDED = re.compile(r"0\d+")


class Guess(NamedTuple):
    kind: str  # or "identifier", "constant" or "empty", which are all ignored
    why: str


def fit_column(cells: Cells, kind: str | None = None) -> Column:
    """A fitted column of the given kind, or else of the kind that the cells suggest."""
    kind = kind or guess_kind(cells).kind
    if kind in UNUSED_KINDS:
        return IgnoredColumn(str(cells.name), reason="asked" if kind == "ignored" else kind)
    column = KINDS[kind].fit(cells)
    if isinstance(column, CategoryColumn | TextColumn) and not column.output_names():
        return IgnoredColumn(column.name, reason=UNREPEATED)
    return column


def holds_numbers(cells: Cells) -> bool:
    """Whether the cells are numbers, but for gaps and a few slips."""
    if cells.is_numeric:
        return True
    filled = int(cells.counts[:SAMPLE] @ cells.is_filled[:SAMPLE])
    return filled > 0 and are_few(round((1 - cells.shares()[0]) * filled), filled)


def holds_padded_codes(cells: Cells) -> bool:
    """Whether the cells repeat, and have zeros that an amount would not: 00611, or 310.10 beside 310.1."""
    if cells.is_numeric or 2 * len(cells.distinct) > cells.counts.sum():
        return False
    texts = [spelling.tidy(cell) for cell in cells.distinct]
    if spelling.merges_codes(dict(zip(texts, cells.counts, strict=True))):
        return True
    is_quantity = _QUANTITY_NAME.fullmatch(spelling.words_of_name(cells.name))
    return not is_quantity and any(map(_PADDED.fullmatch, texts))


def guess_kind(cells: Cells) -> Guess:
    for kind, column in KINDS.items():
        if column.recognises(cells):
            return Guess(kind, "its kind recognises it")
    if cells.is_datetime:
        return Guess("date", "its type") if len(cells.distinct) > 1 else _without_variety(len(cells.distinct))
    if spelling.name_key(cells.name) in cells.conventions.date_format:
        return Guess("date", "it has a format")
    if isinstance(cells.series.dtype, pd.CategoricalDtype):
        if cells.series.nunique(dropna=False) <= 1:
            return _without_variety(1)
        return _as_text(cells) or Guess("category", "its type")
    if holds_numbers(cells):
        return _guess_of_numbers(cells)
    codes = cells.codes(spelling.case_matters(cells.distinct))
    distinct = set(codes) - {""}
    filled = _count_filled(cells, codes)
    if not distinct or (len(distinct) == 1 and filled == len(cells.series)):
        return _without_variety(len(distinct))
    return _as_amounts(cells, distinct) or _as_dates(cells, filled) or _guess_of_words(cells, len(distinct), filled)


def _without_variety(distinct: int) -> Guess:
    return Guess("constant", "one value") if distinct else Guess("empty", "no values")


def _count_filled(cells: Cells, codes: list[str]) -> int:
    return int(cells.counts @ [code != "" for code in codes])


def _as_amounts(cells: Cells, distinct: set[str]) -> Guess | None:
    if distinct <= {*amounts.BOOLEANS, "0", "1"}:
        return Guess("number", "true and false are 1 and 0")
    if durations.are_durations(cells.name, cells.distinct):
        return Guess("number", "lengths of time")
    unit = amounts.common_unit(cells)
    if unit and len(distinct) >= LEAST_AMOUNTS:
        return Guess("number", f"numbers followed by {unit!r}")
    return None


def _as_dates(cells: Cells, filled: int) -> Guess | None:
    if dates.are_versions(cells.name, cells.distinct) and not cells.conventions.date_format_of(cells.name):
        if cells.shares()[1] > 0.9:
            notify(
                f"Column {cells.name!r} has cells such as {spelling.tidy(cells.distinct[0])!r}, which are taken for "
                "versions. If they are dates, give their --date-format, such as %d.%m.%y."
            )
        return Guess("category", "versions")
    share = max(cells.shares()[1], _share(cells, dates.is_month_and_year))
    if share and are_few(round((1 - share) * filled), filled):
        return Guess("date", "its cells are dates")
    if _share(cells, dates.is_foreign_date) > 0.8:
        example = next(cell for cell in cells.distinct if dates.is_foreign_date(cell))
        notify(
            f"Column {cells.name!r} seems to hold {filled:,} dates such as {example!r}, but only English names of "
            "months are known, so it is not read as dates. Write them as 2024-05-18."
        )
    return None


def _share(cells: Cells, test: Callable[[object], bool]) -> float:
    """Of the filled cells."""
    weights = cells.counts[:SAMPLE] * cells.is_filled[:SAMPLE]
    return float(weights @ [test(cell) for cell in cells.distinct[:SAMPLE]] / max(weights.sum(), 1))


def _as_text(cells: Cells) -> Guess | None:
    codes = cells.codes()
    distinct = len(set(codes) - {""})
    if distinct < LEAST_IDENTIFIED_ROWS:
        return None
    words = np.mean([count_words(code) for code in codes[:SAMPLE]])
    if (words >= 3 and distinct > 0.3 * _count_filled(cells, codes)) or (words >= 6 and distinct > 100):
        return Guess("text", f"varied cells of about {words:.0f} words")
    return None


def _guess_of_words(cells: Cells, distinct: int, filled: int) -> Guess:
    text = _as_text(cells)
    if text:
        return text
    if cells.shares()[0] > 0.5:
        return _mixed(cells, cells.numbers(".")[1])
    _notify_of_several_units(cells, distinct)
    if distinct >= LEAST_IDENTIFIED_ROWS and distinct > 0.95 * filled:
        return Guess("identifier", "nearly every cell differs")
    return Guess("category", "repeated words")


def _notify_of_several_units(cells: Cells, distinct: int) -> None:
    counts = amounts.count_units(cells)
    units = [unit for unit, _ in counts.most_common() if unit]
    if 1 < len(units) <= 4 and counts[None] <= 0.1 * counts.total() and distinct >= 4 * LEAST_AMOUNTS:
        notify(
            f"Column {cells.name!r} has numbers in several units ({', '.join(units)}), so it is not read as amounts. "
            "Convert them to one."
        )


def _mixed(cells: Cells, strays: np.ndarray) -> Guess:
    notify(f"{cells.describe(strays, 'only numbers or only categories')} It is read as categories; see --kind.")
    return Guess("category", "numbers mixed with words")


def _guess_of_numbers(cells: Cells) -> Guess:
    if holds_padded_codes(cells) and len(set(cells.codes())) > 1:
        return Guess("category", "codes, by their zeros")
    values, strays = cells.numbers(cells.decimal())
    known = values[~np.isnan(values)]
    if not len(known):
        return _without_variety(0)
    if known.min() == known.max() and len(known) == len(values) and np.isfinite(known[0]):
        return _without_variety(1)
    if len(strays) > 2 and len(np.unique(known)) <= 12:
        return _mixed(cells, strays)
    if dates.is_date_name(cells.name) and _are_day_numbers(known):
        notify(
            f"Column {cells.name!r} has {len(known):,} numbers such as {spelling.tidy(known[0])}, which are read as "
            "dates because of its name. If they are amounts, give its --kind as number."
        )
        return Guess("date", "its name, and numbers that are days")
    if len(known) == len(values) >= LEAST_IDENTIFIED_ROWS and _are_whole(known):
        name = spelling.words_of_name(cells.name)
        distinct = len(pd.unique(known))
        if _IDENTIFIER_NAME.fullmatch(name) and distinct > 0.95 * len(known):
            return Guess("identifier", "its name, and distinct whole numbers")
        # Measurements that were packed so closely would repeat.
        is_counter = distinct == len(known) and np.ptp(known) < len(known) * min(10, 1 + len(known) / 50)
        if is_counter and not _QUANTITY_NAME.fullmatch(name):
            return Guess("identifier", "it counts the rows")
    return Guess("number", "its cells are numbers")


def _are_whole(values: np.ndarray) -> bool:
    return bool(np.isfinite(values).all() and np.all(values == np.round(values)))


def _are_day_numbers(values: np.ndarray) -> bool:
    """A spreadsheet's serial numbers from 1941 to 2064, or dates written as 20240518."""
    if values.min() >= 15_000 and values.max() <= 60_000:
        return True
    if not _are_whole(values) or values.min() < 19_000_101 or values.max() > 20_991_231:
        return False
    return bool(np.isin(values // 100 % 100, range(1, 13)).all() and np.isin(values % 100, range(1, 32)).all())


def likely_sentinel(values: np.ndarray) -> tuple[float, int] | None:
    """A repeated extreme that stands apart from the other numbers, as -200 or 999 do when they mean "missing"."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) < 10:
        return None
    for end, neighbour, rest in ((0, 1, levels[1:]), (-1, -2, levels[:-1])):
        value = levels[end]
        distance = abs(levels[end] - levels[neighbour]) / np.ptp(rest)
        nines = set(f"{abs(value):.0f}") == {"9"}
        stands_apart = distance > (0.3 if nines else 2) or (value < 0 <= rest[0] and value <= -1)
        if value and value == round(value) and counts[end] >= 3 and stands_apart:
            return float(value), int(counts[end])
    return None
