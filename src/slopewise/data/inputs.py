"""Check a user's X, whichever form it has, and take rows of it."""

from __future__ import annotations

import numpy as np
import pandas as pd

from slopewise.data.encoding.pixels import as_images
from slopewise.data.forms import UserData
from slopewise.data.readers.streams import Stream
from slopewise.data.schema.parts import as_table, is_sparse
from slopewise.data.views import FramePart
from slopewise.errors import notify


def as_inputs(X: UserData) -> UserData:
    """A stream, a list of pictures, an array of images with four axes, or a table."""
    if isinstance(X, Stream | FramePart):
        return X
    images = as_images(X)
    if images is None:
        return as_table(X)
    return images


def count_rows(inputs: UserData) -> int:
    if isinstance(inputs, list):
        return len(inputs)
    return int(inputs.shape[0])


def are_images(inputs: UserData) -> bool:
    return isinstance(inputs, list) or inputs.ndim > 2


def take_rows(inputs: UserData, rows: np.ndarray) -> UserData:
    if isinstance(inputs, list):
        return [inputs[at] for at in rows]
    if isinstance(inputs, pd.DataFrame):
        return inputs.iloc[rows]
    return inputs[rows]


def view_rows(inputs: UserData, rows: np.ndarray) -> UserData:
    """Like `take_rows`, but a long frame is not copied. Only `fit_rows` may be given the result."""
    if isinstance(inputs, FramePart):
        return FramePart.of(inputs.frame, inputs.rows[rows])
    if isinstance(inputs, pd.DataFrame) and not is_sparse(inputs):
        return FramePart.of(inputs, rows)
    return take_rows(inputs, rows)


def notify_of_unlike_indexes(X: UserData, y: UserData) -> None:
    """Rows are matched by position. Two indexes with the same labels in another order suggest that one was sorted."""
    if not isinstance(X, pd.DataFrame | pd.Series) or not isinstance(y, pd.DataFrame | pd.Series):
        return
    if len(X) != len(y) or X.index.equals(y.index) or not X.index.isin(y.index).all():
        return
    moved = int((X.index.to_numpy() != y.index.to_numpy()).sum())
    notify(
        f"X and y have the same index in another order: {moved:,} rows differ. They are matched by position. To match "
        "them by index, give y.loc[X.index]."
    )
