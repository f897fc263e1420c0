"""A table taken apart into numbers, categories and words, which each family of models then encodes in its own way."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from slopewise.data.cells import Cells
from slopewise.data.forms import NamedMatrix, Table, UserData, are_strings, unmasked
from slopewise.data.readers.pictures import is_picture
from slopewise.data.schema.columns import NumericColumn
from slopewise.data.schema.kinds import CategoryColumn, TextColumn
from slopewise.data.schema.kinds.encoded import Encoders, PictureColumn
from slopewise.data.schema.schema import Kinds, Schema, as_frame
from slopewise.data.spelling import name_key
from slopewise.data.views import FramePart, Numbers, SideBySide, column_of
from slopewise.errors import quietly
from slopewise.host.filters import filters_lock, one_at_a_time

MANY_LEVELS = 40
ONE_RECORD = "Give a frame, or a list of records. For one row, that is frame.iloc[[0]], or [record] for a dict."


class Wording(NamedTuple):
    """A column of words, as it was typed."""

    column: CategoryColumn | TextColumn
    cells: Cells
    rows: np.ndarray | None

    def texts(self) -> tuple[list[str], np.ndarray]:
        """The different texts, and each row's position among them."""
        return self.column.texts(self.cells), self.places()

    def places(self) -> np.ndarray:
        """Each row's position among the distinct cells, or -1 for a gap."""
        return self.of_rows(self.cells.spread(np.arange(len(self.cells.distinct)), -1, np.int32))

    def of_rows(self, values: np.ndarray) -> np.ndarray:
        return values if self.rows is None else values[self.rows]


class Parts(NamedTuple):
    numbers: Numbers  # with NaN for gaps
    names: list[str] | None = None  # of the column that each number came from
    categories: tuple[tuple[np.ndarray, tuple[float, ...]], ...] = ()  # level numbers, and each level's share
    texts: tuple[sparse.csr_array, ...] = ()
    wordings: tuple[Wording, ...] = ()  # of the texts, and of the categories that have many levels

    def wording_of(self, name: str) -> Wording:
        return next(each for each in self.wordings if each.column.name == name)


def as_table(X: UserData) -> Table:
    """A frame or a part of one, a CSR matrix or a two-dimensional array of numbers. It is not empty."""
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind == "f":
        return X  # checking takes longer than a small network takes for a row
    if isinstance(X, FramePart | NamedMatrix):
        return X
    return _checked_table(X)


@one_at_a_time
def _checked_table(X: UserData) -> Table:
    if _is_one_record(X):
        raise ValueError(ONE_RECORD)
    X = unmasked(X)
    frame = as_frame(X)
    if frame is None and not sparse.issparse(X):
        array = np.asarray(X)
        if array.dtype.kind in "OUS" and array.ndim == 2:
            frame = pd.DataFrame(np.array(X, object)).infer_objects()
    if frame is None:
        return check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
    if frame.empty:
        raise ValueError(f"The table is empty: it has {len(frame)} rows and {frame.shape[1]} columns.")
    return frame


def _is_one_record(X: UserData) -> bool:
    if isinstance(X, pd.Series):
        return X.dtype == object and all(isinstance(name, str) for name in X.index)
    return isinstance(X, Mapping) and not sparse.issparse(X)


def is_sparse(table: Table) -> bool:
    if isinstance(table, pd.DataFrame):
        with filters_lock:
            return all(isinstance(dtype, pd.SparseDtype) for dtype in table.dtypes)
    return bool(sparse.issparse(table))


def blame(parts: Parts, first_row: int, scaled: np.ndarray) -> str:
    infinite = np.argwhere(np.isinf(parts.numbers[:]))
    row, column = infinite[0] if len(infinite) else np.argwhere(~np.isfinite(scaled))[0] + (first_row, 0)
    where = f"Column {parts.names[column]!r}" if parts.names and column < len(parts.names) else f"Column {column} of X"
    if len(infinite):
        return f"{where} has an infinite value (inf) at index {row}. Use a number, or NaN for a gap."
    return (
        f"{where} has {column_of(parts.numbers, column)[row]:g} at index {row}, which is too large for {scaled.dtype}."
    )


def check_width(table: Table, width: int, owner: str) -> None:
    if table.shape[1] != width:
        raise ValueError(f"X has {table.shape[1]} features, but {owner} is expecting {width} features as input.")


def _parts(schema: Schema | None, table: Table, is_new: bool) -> Parts:
    if schema is None:
        return Parts(table)
    rows = None
    if isinstance(table, FramePart):
        rows = table.rows
        table = table.frame
    numbers = [np.empty((len(table), 0))]
    names = []
    categories = []
    texts = []
    wordings = []
    for column, cells in schema.match(table):
        if isinstance(column, CategoryColumn):
            found = column.read(cells)
            categories.append((found if rows is None else found[rows], column.shares))
            if len(column.levels) >= MANY_LEVELS:
                wordings.append(Wording(column, cells, rows))
        elif isinstance(column, TextColumn):
            found = column.read(cells)
            texts.append(found if rows is None else found[rows])
            wordings.append(Wording(column, cells, rows))
        elif isinstance(column, NumericColumn):
            found = column.read(cells)
            numbers.append(found)
            names += [column.name] * found.shape[1]
        if is_new:
            column.report_surprises(cells, found)
    return Parts(SideBySide.of(numbers, rows), names, tuple(categories), tuple(texts), tuple(wordings))


@one_at_a_time
def fit_parts(
    table: Table, kinds: Kinds | None, counted: np.ndarray | None = None, encoders: Encoders | None = None
) -> tuple[Schema | None, Parts]:
    """The schema of a result of `as_table`, or None for an array of numbers; and its parts.

    The schema is fitted on the `counted` rows, if they are given.
    """
    if kinds and isinstance(table, np.ndarray):
        table = pd.DataFrame(table)
    schema = None
    if isinstance(table, FramePart):
        schema = Schema.fit(
            table.frame, kinds, rows=table.rows if counted is None else table.rows[counted], encoders=encoders
        )
    elif isinstance(table, pd.DataFrame):
        schema = Schema.fit(table, kinds, rows=counted, encoders=encoders)
    return schema, _parts(schema, table, is_new=False)


@one_at_a_time
def parts_again(schema: Schema | None, numbers: int, X: UserData) -> Parts:
    """Those of rows that have been read already, and whose notices have been given."""
    with quietly():
        if isinstance(X, FramePart):
            return _parts(schema, X, is_new=False)
        return read_parts(schema, numbers, X, "")


def _with_gaps_beside_pictures(schema: Schema, X: UserData) -> UserData:
    """Bare pictures, or a table with no other column that the model reads, become a whole table."""
    if is_picture(X):
        return schema.around_pictures([X])
    if isinstance(X, list | tuple | pd.Series | np.ndarray) and len(X):
        first = next(iter(X))
        if is_picture(first) or np.ndim(first) > 1:
            return schema.around_pictures(list(X))
    if isinstance(X, pd.DataFrame) and len(schema.used) > 1:
        keys = {name_key(column.name) for column in schema.used}
        present = [name for name in X if name_key(name) in keys]
        if list(map(name_key, present)) == [name_key(schema.of_kind(PictureColumn)[0].name)]:
            return schema.around_pictures(X[present[0]].tolist())
    return X


def read_parts(schema: Schema | None, numbers: int, X: UserData, owner: str) -> Parts:
    """The parts of new rows. Columns without names are taken in the order of training."""
    if schema and schema.of_kind(PictureColumn):
        X = _with_gaps_beside_pictures(schema, X)
    elif schema and len(schema.columns) == 1 and are_strings(X):
        X = pd.DataFrame({schema.columns[0].name: list(X)})
    table = as_table(X.whole() if isinstance(X, FramePart) else X)
    if schema is None and type(table) is np.ndarray and table.shape[1] == numbers:
        return Parts(table)
    return _matched_parts(schema, numbers, table, owner)


@one_at_a_time
def _matched_parts(schema: Schema | None, numbers: int, table: Table, owner: str) -> Parts:
    if schema is None or not isinstance(table, pd.DataFrame) or isinstance(table.columns, pd.RangeIndex):
        check_width(table, len(schema.columns) if schema else numbers, owner)
        table = table.toarray() if sparse.issparse(table) else table
        if schema:
            table = pd.DataFrame(table).set_axis(list(schema.kinds), axis=1)
        elif isinstance(table, pd.DataFrame):
            table = check_array(table, ensure_all_finite=False)
    return _parts(schema, table, is_new=True)
