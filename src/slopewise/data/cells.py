"""One column of a frame, read as numbers, dates or words. Each distinct cell is parsed once."""

from __future__ import annotations

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from slopewise.data import dates, spelling
from slopewise.data.conventions import Conventions
from slopewise.errors import counted, notify
from slopewise.host.forks import cached_property

SAMPLE = 2000  # distinct cells that are enough to tell what a column holds


class AmbiguityError(ValueError):
    """A column can be read in two ways, and only the user knows which is meant."""


class Cells:
    """`missing` lists values that stand for a gap, and `not_missing` words that do not, besides the conventions'."""

    def __init__(
        self, series: pd.Series, conventions: Conventions, missing: Sequence[str] = (), not_missing: Sequence[str] = ()
    ) -> None:
        self.series = series
        self.name = series.name
        self.conventions = conventions
        self.missing = tuple(dict.fromkeys([*missing, *conventions.missing_of(self.name)]))
        self.not_missing = tuple(dict.fromkeys([*not_missing, *conventions.not_missing_of(self.name)]))
        if pd.api.types.is_complex_dtype(series):
            raise ValueError(f"Complex data not supported: column {self.name!r} holds complex numbers.")
        self.is_numeric = pd.api.types.is_numeric_dtype(series) or pd.api.types.is_timedelta64_dtype(series)
        self.is_datetime = pd.api.types.is_datetime64_any_dtype(series)

    @cached_property
    def _factorized(self) -> tuple[np.ndarray, list[object]]:
        try:
            codes, distinct = pd.factorize(self.series)
        except TypeError as error:
            raise TypeError(
                f"Column {self.name!r} holds lists or other containers: the argument must be a string or a number."
            ) from error
        cells = distinct.tolist()
        if self.missing:
            keys = set(map(spelling.key_of, self.missing))
            numbers = self._missing_numbers()
            kept = np.array(
                [spelling.key_of(x) not in keys and spelling.read_number(x, ",") not in numbers for x in cells], bool
            )
            codes = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[codes]
            cells = [cell for cell, keep in zip(cells, kept, strict=True) if keep]
        return codes, cells

    @property
    def distinct(self) -> list[object]:
        """The different cells, in order of appearance, without those known to be gaps."""
        return self._factorized[1]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self._factorized[0] + 1, minlength=len(self.distinct) + 1)[1:]

    def spread(self, values: Sequence[object] | np.ndarray, gap: object, dtype: type) -> np.ndarray:
        """One value per row, from one per distinct cell."""
        table: np.ndarray = np.empty(len(values) + 1, dtype)
        table[:-1] = values
        table[-1] = gap
        return table[self._factorized[0]]

    def _missing_numbers(self) -> set[float]:
        return {number for value in self.missing if (number := spelling.read_number(value)) is not None}

    @cached_property
    def is_filled(self) -> np.ndarray:
        """For each distinct cell, whether it is more than a spelling of a gap among numbers."""
        return np.array([spelling.fold(cell) not in spelling.GAPS_AMONG_NUMBERS for cell in self.distinct], bool)

    def shares(self) -> tuple[float, float]:
        """The shares of the filled cells that could be numbers, and dates."""
        cells = self.distinct[:SAMPLE]
        weights = self.counts[:SAMPLE] * [spelling.fold(cell) not in spelling.GAPS_AMONG_NUMBERS for cell in cells]
        numbers = [spelling.read_number(x, ".") is not None or spelling.read_number(x, ",") is not None for x in cells]
        moments = [not number and dates.looks_like_date(x) for x, number in zip(cells, numbers, strict=True)]
        total = max(weights.sum(), 1)
        return float(weights @ numbers / total), float(weights @ moments / total)

    def decimal(self, learned: str | None = None) -> str | None:
        """The decimal mark, or None if no cell has one. `learned` is the mark that the column had in training."""
        conventions = self.conventions
        if given := conventions.decimal_of(self.name):
            return given
        points, commas, either = (0, 0, None) if self.is_numeric else spelling.decimal_votes(self.distinct[:SAMPLE])
        if points or commas:
            return "." if points >= commas else ","
        if either is None or learned:
            return learned
        if conventions.usual_decimal and (conventions.sure_of_decimal or "," not in either):
            return conventions.usual_decimal
        raise AmbiguityError(
            f"In column {self.name!r}, {either.strip()!r} could be {spelling.read_number(either, '.'):g} or "
            f"{spelling.read_number(either, ','):g}. Name the decimal mark: --decimal . or --decimal , "
            "(decimal= in read_table)."
        )

    def date_format(self, learned: str | None = None) -> str | None:
        """A format that says whether the day or the month leads, or None if no cell needs one."""
        if given := self.conventions.date_format_of(self.name):
            return given
        day, month, either = (None, None, None) if self.is_datetime else dates.order_votes(self.distinct)
        if day and month:
            cause = f"{day!r} has the day first, but {month!r} the month"
        elif day or month:
            order = dates.DAY_FIRST if day else dates.MONTH_FIRST
            return learned if learned and learned not in (dates.DAY_FIRST, dates.MONTH_FIRST) else order
        elif either is None or learned:
            return learned
        else:
            cause = f"dates like {either!r} could have the day or the month first"
        raise AmbiguityError(
            f"In column {self.name!r}, {cause}. Say which: --date-format {dates.DAY_FIRST} or "
            f"--date-format {dates.MONTH_FIRST} (date_format= in read_table)."
        )

    def numbers(self, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's number, with NaN for a gap; and the positions of the cells that are neither."""
        strays = np.empty(0, int)
        if pd.api.types.is_timedelta64_dtype(self.series):
            values = self.series.dt.total_seconds().to_numpy()
        elif self.is_numeric:
            values = self.series.to_numpy(np.float64, na_value=np.nan)
        else:
            parsed = self._plain_numbers() if decimal != "," else None
            parsed = parsed or [spelling.read_number(cell, decimal or ".") for cell in self.distinct]
            values = self.spread([math.nan if number is None else number for number in parsed], np.nan, np.float64)
            strays = np.flatnonzero(self.spread([number is None for number in parsed], False, bool))
        return self.without_declared_gaps(values), strays

    def without_declared_gaps(self, values: np.ndarray) -> np.ndarray:
        if not self.missing:
            return values
        return np.where(np.isin(values, list(self._missing_numbers())), np.nan, values)

    def _plain_numbers(self) -> list[float | None] | None:
        with contextlib.suppress(ValueError, TypeError, OverflowError):
            if not any("_" in cell for cell in self.distinct if isinstance(cell, str)):  # Python reads 1_2 as 12
                return [float(cell) for cell in self.distinct]  # type: ignore[arg-type]
        return None

    def seconds(self, date_format: str | None, last_year: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's seconds since 1970, with NaN for a gap; and the positions of the cells that are neither."""
        if self.is_datetime:
            return dates.seconds_of(self.series), np.empty(0, int)
        seconds = dates.read_dates(self.distinct, date_format, last_year)
        strays = self.spread(np.isnan(seconds) & self.is_filled, False, bool)
        return self.spread(seconds, np.nan, np.float64), np.flatnonzero(strays)

    def keys(self, keep_case: bool = False) -> list[str]:
        """For each distinct cell, what it shares with others of its category; or "" for a gap."""
        keys = [spelling.key_of(cell, keep_case) for cell in self.distinct]
        gaps = spelling.gap_words(keys)
        return ["" if key.casefold() in gaps else key for key in keys]

    def codes(self, keep_case: bool = False) -> list[str]:
        """Like `keys`, but codes such as 071 and 0071 stay distinct."""
        codes = [spelling.code_of(cell, keep_case) for cell in self.distinct]
        gaps = spelling.gap_words(codes) - set(map(spelling.fold, self.not_missing))
        return ["" if code.casefold() in gaps else code for code in codes]

    @cached_property
    def _spellings(self) -> tuple[list[str], list[str | None], dict[str, Counter[str]]]:
        """Each distinct cell's code and its text; and for each code that several have, the rows with each text."""
        codes = self.codes(spelling.case_matters(self.distinct))
        sharers = Counter(codes)
        texts = [spelling.tidy(cell) if code else None for cell, code in zip(self.distinct, codes, strict=True)]
        typed: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for text, code, count in zip(texts, codes, self.counts.tolist(), strict=True):
            if text and sharers[code] > 1:
                typed[code][text] += count
        return codes, texts, typed

    def words(self) -> np.ndarray:
        """Each row's text, in the commonest spelling of its category; or None for a gap."""
        codes, texts, typed = self._spellings
        commonest = {code: max(counts, key=counts.__getitem__) for code, counts in typed.items()}
        return self.spread(list(map(commonest.get, codes, texts)), None, object)

    def labels(self) -> np.ndarray:
        """Like `words`; but where two cases of a word are both in regular use, as in TT and Tt, all stay as typed."""
        codes, texts, typed = self._spellings
        varied = [counts.most_common() for counts in typed.values() if len(counts) > 1]
        varied = [ranked for ranked in varied if ranked[0][0].casefold() == ranked[1][0].casefold()]
        if any(ranked[1][1] >= max(3, 0.4 * ranked[0][1]) for ranked in varied):
            return self.spread(texts, None, object)
        if varied and 2 * len(set(codes) - {""}) <= len(self.series):
            merged = sum(count for ranked in varied for _, count in ranked[1:])
            (usual, _), (rare, _), *_ = varied[0]
            notify(
                f"Column {self.name!r} has words that differ only in case. The commonest stands for the others, in "
                f"{counted(merged, 'cell')}: {usual!r} for {rare!r}. If they are not the same, rename them."
            )
        return self.words()

    def row_number(self, position: int) -> int:
        """The row as the user would count it."""
        return self.conventions.row_number(self.series, position)

    def describe(self, strays: np.ndarray, wanted: str) -> str:
        """A sentence that names the first of the cells that are not what is `wanted`."""
        row = self.conventions.row_number(self.series, strays[0])
        cell = spelling.tidy(self.series.iloc[strays[0]])
        others = f"{len(strays):,} cells do not: " if len(strays) > 1 else ""
        sentence = f"Column {self.name!r} should hold {wanted}, but {others}row {row} has {cell[:40]!r}."
        if wanted == "dates" and dates.has_named_zone(cell):
            return f"{sentence} A zone's name can stand for several zones, so write its offset, as in -06:00."
        return sentence
