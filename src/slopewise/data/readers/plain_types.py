"""The conversions of `read_table`. A saved model must get from them what it got before, so none is ever added.

Where one would be wrong, or would merge distinct cells, the text is left for a schema to read.
"""

from __future__ import annotations

import copy
import re

import numpy as np
import pandas as pd

from slopewise.data import dates, durations, spelling
from slopewise.data.cells import AmbiguityError, Cells
from slopewise.data.conventions import Conventions
from slopewise.data.forms import is_sparse_frame
from slopewise.data.views import LONG_ROWS
from slopewise.errors import notify
from slopewise.host.filters import one_at_a_time

_CODE = re.compile(r"0\d+|\d{16,}")  # a number would not keep such a cell as it was typed


@one_at_a_time
def typed_table(frame: pd.DataFrame) -> pd.DataFrame:
    """How each column was spelled is noted in the frame's conventions, for a schema to keep."""
    conventions = copy.deepcopy(Conventions.of(frame))
    if is_sparse_frame(frame) and not conventions.missing:
        return frame.reset_index(drop=True)
    columns = {name: _typed(Cells(frame[name], conventions)) for name in frame}
    # A copy joins the columns, which pandas works faster with. A long table has no room for that.
    typed = pd.DataFrame(columns, index=frame.index, copy=len(frame) < LONG_ROWS)
    typed.index = pd.RangeIndex(len(typed))
    return conventions.attach(typed)


def _typed(cells: Cells) -> np.ndarray | pd.Series | pd.DatetimeIndex:
    series = cells.series
    if cells.is_datetime or isinstance(series.dtype, pd.CategoricalDtype) or (cells.is_numeric and not cells.missing):
        return series
    number_share, date_share = cells.shares()
    has_format = spelling.name_key(cells.name) in cells.conventions.date_format
    typed = None
    try:
        if (date_share == 1 and not _is_no_plain_date(cells)) or (has_format and len(cells.distinct)):
            typed = _as_dates(cells)
        elif number_share == 1 and not _holds_codes(cells):
            typed = _as_numbers(cells)
    except AmbiguityError as error:
        notify(f"{error} It is left as text, which a fitted model reads as it did in training.")
    return pd.Series(cells.labels(), series.index).infer_objects() if typed is None else typed


def _is_no_plain_date(cells: Cells) -> bool:
    if cells.conventions.date_format_of(cells.name):
        return False
    if durations.are_durations(cells.name, cells.distinct) or dates.are_versions(cells.name, cells.distinct):
        return True
    return dates.has_doubtful_years(cells.distinct)


def _holds_codes(cells: Cells) -> bool:
    if cells.is_numeric:
        return False
    texts = [str(cell).strip() for cell in cells.distinct]
    return any(map(_CODE.fullmatch, texts)) or spelling.merges_codes(dict(zip(texts, cells.counts, strict=True)))


def _as_dates(cells: Cells) -> pd.DatetimeIndex | None:
    date_format = cells.date_format()
    seconds, strays = cells.seconds(date_format)
    if len(strays):
        return None
    key = spelling.name_key(cells.name)
    if date_format:
        cells.conventions.date_format[key] = date_format
    if any(map(dates.has_zone, cells.distinct[:100])):
        cells.conventions.zoned.append(key)
    if all(re.fullmatch(r"\d\d?:\d\d", spelling.tidy(cell)) for cell in cells.distinct[:100]):
        cells.conventions.short_clocks.append(key)
    return pd.to_datetime(np.round(seconds * 1e6), unit="us")


def _as_numbers(cells: Cells) -> np.ndarray | None:
    decimal = cells.decimal()
    values, strays = cells.numbers(decimal)
    signs = {"%" in str(cell) for cell, is_filled in zip(cells.distinct, cells.is_filled, strict=True) if is_filled}
    if len(strays) or len(signs) > 1:  # 20% and 20 are not the same
        return None
    key = spelling.name_key(cells.name)
    if decimal:
        cells.conventions.decimal[key] = decimal
    if signs == {True}:
        cells.conventions.percent.append(key)
    if np.all((values == np.round(values)) & (abs(values) < 2**53)):
        return values.astype(np.int64)
    return values
