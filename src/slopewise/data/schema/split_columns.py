"""Read the columns that say how a table's rows are to be split."""

from __future__ import annotations

import numpy as np
import pandas as pd

from slopewise.data import dates
from slopewise.data.cells import Cells
from slopewise.data.conventions import Conventions
from slopewise.data.forms import UserData
from slopewise.data.schema.inference import holds_numbers
from slopewise.errors import notify
from slopewise.host.filters import one_at_a_time


def read_times(cells: Cells) -> np.ndarray:
    """Dates as seconds, or numbers as they are."""
    is_number = not cells.is_datetime and holds_numbers(cells) and not cells.conventions.date_format_of(cells.name)
    values, strays = cells.numbers(cells.decimal()) if is_number else _seconds(cells)
    if len(strays):
        raise ValueError(f"{cells.describe(strays, 'dates or numbers')} --time needs them, to put the rows in order.")
    if np.isnan(values).any():
        row = cells.conventions.row_number(cells.series, int(np.isnan(values).argmax()))
        raise ValueError(f"Column {cells.name!r} has a gap in row {row}, so that row's place in time is unknown.")
    return values


@one_at_a_time
def read_given_times(times: UserData) -> UserData:
    """The `times` of `fit`, in a form that sorts rightly. Text is read as a file's column would be."""
    if isinstance(getattr(times, "dtype", None), pd.CategoricalDtype) and times.dtype.ordered:
        codes = pd.Categorical(times).codes
        return np.where(codes < 0, np.nan, codes)
    series = pd.Series(np.asarray(times).ravel(), name="times")
    if pd.api.types.infer_dtype(series) != "string" or series.isna().any():
        return times
    cells = Cells(series, Conventions.of(times) if isinstance(times, pd.Series) else Conventions())
    if max(cells.shares()) > 0.5 or all(map(dates.is_month_and_year, cells.distinct)):
        try:
            return read_times(cells)
        except ValueError as error:
            cause = str(error).partition(" Say which")[0].partition(" --time")[0]
            raise ValueError(f"{cause} Convert the times first, as with pandas.to_datetime(format=).") from None
    notify(
        f"The times are text such as {series[0]!r}, so they are put in alphabetical order. If that is not their order "
        "in time, give dates or numbers."
    )
    return times


def _seconds(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    return cells.seconds(cells.date_format(), None if cells.is_datetime else dates.last_year_for(cells.distinct))


def read_groups(cells: Cells) -> np.ndarray:
    """A number for each group. A row with a gap is a group of its own."""
    numbers, distinct = pd.factorize(cells.words())
    return np.where(numbers < 0, len(distinct) + np.arange(len(numbers)), numbers)
