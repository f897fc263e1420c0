"""The columns that tell the user which rows some predictions are for."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from slopewise.assessment.sheets import Columns
from slopewise.data.readers.joining import join_chunks
from slopewise.data.readers.tables import find_column
from slopewise.data.spelling import name_key
from slopewise.validation.predictor import Predictor
from slopewise.workflows.datasets import Dataset
from slopewise.workflows.model_inputs import chunks_for
from slopewise.workflows.sources import Name


def identifiers_of(model: Predictor) -> list[str]:
    return model.schema_.identifiers if model.schema_ else []


def copied_from(
    frame: pd.DataFrame, model: Predictor, keep: Sequence[Name], source: str, listed: Hashable = None
) -> Columns:
    """The identifiers, any column that lists pictures, and the columns to keep."""
    keys = set(map(name_key, identifiers_of(model)))
    names = [name for name in frame if name_key(name) in keys or name == listed]
    names += [find_column(frame, name, source) for name in keep]
    return [(name, frame[name]) for name in dict.fromkeys(names)]


def copied_columns(
    dataset: Dataset, rows: np.ndarray, model: Predictor, keep: Sequence[Name], as_typed: bool = False
) -> Columns:
    """Those that `predict` would put first. To have them `as_typed`, or a column that is no input, it reads again."""
    if dataset.paths is not None:
        return [("path", pd.Series(dataset.paths[rows]).map(str))]
    names = [*identifiers_of(model), *keep]
    frame = dataset.inputs
    source = dataset.source
    if not names or not isinstance(frame, pd.DataFrame):
        return []
    if source.path is None:
        if source.frame is None or source.arrays is not None:
            return []
        places = rows if dataset.positions is None else dataset.positions[rows]
        return copied_from(source.frame.iloc[places], model, keep, source.name)
    if as_typed or not set(map(name_key, keep)) <= set(map(name_key, frame)):
        frame = join_chunks(chunks_for(model, source, names if as_typed else ()))
    return copied_from(frame.loc[dataset.index[rows]], model, keep, source.name)


def with_row_names(dataset: Dataset, rows: np.ndarray, model: Predictor, keep: Sequence[Name]) -> Columns:
    """For a file that holds only some rows, or has them in another order."""
    copied = copied_columns(dataset, rows, model, keep, as_typed=True)
    if dataset.paths is not None:
        return copied
    return [("row", dataset.row_names[rows].to_numpy()), *copied]
