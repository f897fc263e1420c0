"""The names of the forms that data takes on its way from the user to a family."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

# X or y before any check: a frame of any library, an array, a list, a sparse matrix or pictures. No type covers those.
UserData: TypeAlias = Any
# What `as_table` returns: a pandas frame, a two-dimensional array or a CSR matrix.
Table: TypeAlias = Any
# What an encoding makes. It has a `shape` whose first number counts the rows, and only its family knows more.
Encoded: TypeAlias = Any
Matrix: TypeAlias = np.ndarray | sparse.csr_array


class NamedMatrix(sparse.csr_array):
    """A sparse matrix that is matched to a model by its columns' names, as a frame is. Only rows are taken from it."""

    names: tuple[str, ...] | None = None

    def __getitem__(self, rows: np.ndarray | slice) -> NamedMatrix:
        part: NamedMatrix = super().__getitem__(rows)
        part.names = self.names
        return part


def names_of(table: Table) -> tuple[str, ...] | None:
    if isinstance(table, pd.DataFrame):
        return tuple(map(str, table))
    return table.names if isinstance(table, NamedMatrix) else None


def is_sparse_frame(frame: pd.DataFrame) -> bool:
    """Whether a file gave it as sparse columns, and perhaps their labels after them."""
    return bool(frame.shape[1]) and isinstance(frame.iloc[:, 0].dtype, pd.SparseDtype)


def unmasked(values: UserData) -> UserData:
    """A masked array's hidden cells are gaps. NumPy would hand over whatever lies under the mask."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if not np.ma.is_masked(values):
        return values.data
    if values.dtype.kind == "f":
        return values.filled(np.nan)
    return np.where(values.mask, np.nan, values.data.astype(float if values.dtype.kind in "iu" else object))


def are_strings(X: UserData) -> bool:
    """Whether it is one string for each row, and no table."""
    if not isinstance(X, list | pd.Series | np.ndarray) or getattr(X, "ndim", 1) != 1:
        return False
    return pd.api.types.infer_dtype(X) == "string"
