"""Read what is said of each row besides its inputs and its target: its weight, its exposure and its segments."""

from __future__ import annotations

from collections.abc import Hashable
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopewise.assessment.segments import Segmenting
from slopewise.data.cells import Cells
from slopewise.data.conventions import Conventions
from slopewise.data.forms import UserData
from slopewise.data.names import find_column
from slopewise.data.schema.columns import Column
from slopewise.data.schema.inference import holds_numbers, holds_padded_codes
from slopewise.data.schema.kinds import DateColumn, NumberColumn
from slopewise.data.spelling import name_key
from slopewise.errors import counted, quietly
from slopewise.workflows.sources import Source


class RowAmounts(NamedTuple):
    """Weights or exposures."""

    values: np.ndarray
    column: NumberColumn | None = None  # how to read them from another table, unless they were given as numbers

    def take(self, rows: np.ndarray) -> RowAmounts:
        return self._replace(values=self.values[rows])


def is_name(given: object) -> bool:
    return isinstance(given, str | Integral)


def column_or_level(frame: pd.DataFrame, name: Hashable, source: str) -> pd.Series:
    if name in frame.index.names and name not in frame:
        return frame.index.get_level_values(name).to_series(pd.RangeIndex(len(frame)))
    return frame[find_column(frame, name, source)]


def named_cells(option: str, name: Hashable, frame: pd.DataFrame, source: Source, rows: np.ndarray) -> Cells:
    if source.arrays is not None:
        raise ValueError(f"{option} names a column, but X has no names. Give a frame, or the path of a file.")
    return Cells(column_or_level(frame, name, source.name)[rows], Conventions.of(frame))


def has_column(frame: pd.DataFrame, column: Column) -> bool:
    return name_key(column.name) in map(name_key, frame)


def _amounts(
    option: str, given: UserData, frame: pd.DataFrame, source: Source, rows: np.ndarray
) -> tuple[RowAmounts, Cells]:
    """`given` is a column's name, a column that a model remembers, or the numbers themselves."""
    if isinstance(given, NumberColumn):
        column = given
        cells = given.cells_in(frame[find_column(frame, given.name)][rows], Conventions.of(frame))
    elif is_name(given):
        cells = named_cells(option, given, frame, source, rows)
        column = NumberColumn.fit(cells, is_target=True)
    else:
        numbers = np.asarray(given, np.float64)
        if numbers.shape != (len(frame),):
            raise ValueError(f"{option} must be a column's name, or a number for each of the {len(frame):,} rows.")
        cells = Cells(pd.Series(numbers, frame.index, name=option.strip("-"))[rows], Conventions.of(frame))
        return RowAmounts(numbers[rows]), cells
    values, strays = column.parse(cells)
    if len(strays):
        raise ValueError(f"{cells.describe(strays, 'numbers')} {option} needs them.")
    return RowAmounts(values, column), cells


def _refuse(option: str, wanted: str, values: np.ndarray, is_bad: np.ndarray, cells: Cells) -> None:
    places = np.flatnonzero(is_bad | np.isinf(values))
    if not len(places):
        return
    found = "a gap" if np.isnan(values[places[0]]) else f"{values[places[0]]:g}"
    message = f"{option} needs {wanted}, but {cells.name!r} has {found} in row {cells.row_number(places[0])}"
    if len(places) > 1:
        message += f", and is unfit in {counted(len(places) - 1, 'other row')}"
    raise ValueError(f"{message}. Correct or remove such rows.")


def read_weights(given: UserData, frame: pd.DataFrame, source: Source, rows: np.ndarray) -> RowAmounts:
    """`rows` is a mask."""
    weights, cells = _amounts("--sample-weight", given, frame, source, rows)
    _refuse("--sample-weight", "numbers from 0 up", weights.values, ~(weights.values >= 0), cells)
    if not weights.values.any():
        raise ValueError(f"--sample-weight: {cells.name!r} is 0 in every row.")
    return weights


def read_exposure(given: UserData, frame: pd.DataFrame, source: Source, rows: np.ndarray) -> RowAmounts:
    """Of rows that have targets."""
    exposure, cells = _amounts("--exposure", given, frame, source, rows)
    _refuse("--exposure", "numbers above 0", exposure.values, ~(exposure.values > 0), cells)
    return exposure


def read_new_exposure(given: UserData, frame: pd.DataFrame, source: Source) -> np.ndarray:
    """Of rows to predict, where it may be 0 or a gap."""
    exposure, cells = _amounts("--exposure", given, frame, source, np.ones(len(frame), bool))
    _refuse("--exposure", "numbers from 0 up", exposure.values, exposure.values < 0, cells)
    return exposure.values


def read_segmenting(cells: Cells, is_words: bool) -> Segmenting:
    """`is_words` says that the user has called the column a category."""
    column = Column(str(cells.name), cells.missing)
    with quietly():
        if not (is_words or isinstance(cells.series.dtype, pd.CategoricalDtype) or holds_padded_codes(cells)):
            if cells.is_datetime or cells.shares()[1] > 0.5:
                column = DateColumn.fit(cells)
            elif holds_numbers(cells) and not pd.api.types.is_bool_dtype(cells.series):
                column = NumberColumn.fit(cells)
        return Segmenting(column, column.values(cells))
