"""Ask a model about rows in which one column's cells come from other rows. All explanations of columns do so."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from slopewise.data.conventions import Conventions
from slopewise.data.encoding.pixels import as_images
from slopewise.data.encoding.targets import Labels
from slopewise.data.forms import UserData
from slopewise.data.schema.columns import Column
from slopewise.data.schema.kinds import NumberColumn
from slopewise.data.schema.parts import as_table, is_sparse
from slopewise.errors import quietly
from slopewise.validation.answers import Answers
from slopewise.validation.predictor import Predictor

MOST_COLUMNS = 500
BATCH_CELLS = 2**20


def obstacle_to_probing(model: Predictor, X: UserData) -> str | None:
    """Why the columns cannot be explained one by one, if so."""
    if as_images(X) is not None or is_sparse(as_table(X)):
        return "Columns are explained for tables, not for images or sparse matrices."
    width = len(model.schema_.used) if model.schema_ else as_table(X).shape[1]
    if width > MOST_COLUMNS:
        return f"{width:,} columns are too many to explain; the limit is {MOST_COLUMNS}."
    return None


def usual_focus(labels: Labels | None) -> int | None:
    """The column of the outputs that is explained unasked; or None for each row's own predicted class."""
    if labels is None or labels.several:
        return 0
    if labels.outputs == 1:
        return int(labels.positive)
    return None


@dataclass(frozen=True, eq=False)
class Probe:
    """A model, with a frame of the columns that it uses."""

    model: Predictor
    frame: pd.DataFrame
    columns: dict[Hashable, Column]  # the schema's column, by the frame's name for it

    @staticmethod
    def of(model: Predictor, X: UserData) -> Probe:
        obstacle = obstacle_to_probing(model, X)
        if obstacle:
            raise ValueError(obstacle)
        table = as_table(X)
        frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
        schema = model.schema_
        if schema is None:
            return Probe(model, frame, {name: NumberColumn(str(name)) for name in frame})
        if isinstance(frame.columns, pd.RangeIndex):
            frame = frame.set_axis(list(schema.kinds), axis=1)
        columns = {cells.name: column for column, cells in schema.match(frame)}
        return Probe(model, frame[list(columns)], columns)

    def __len__(self) -> int:
        return len(self.frame)

    def sample(self, most: int) -> Probe:
        return replace(self, frame=self.frame.iloc[:: -(-len(self) // most)])

    def take(self, rows: np.ndarray) -> Probe:
        return replace(self, frame=self.frame.take(rows))

    def answer_mixtures(self, sources: np.ndarray) -> Answers:
        """`sources` is (mixtures, columns), and holds the row that each cell comes from."""
        columns = zip(self.frame.items(), np.ascontiguousarray(sources.T), strict=True)
        frame = pd.DataFrame({name: cells.array.take(rows) for (name, cells), rows in columns}, copy=False)
        with quietly():
            return self.model.answer(Conventions.of(self.frame).attach(frame))

    def answer(self, rows: np.ndarray, name: Hashable = None, donors: np.ndarray | None = None) -> Answers:
        """For these rows, with the named column's cells taken from the `donors`."""
        frame = self.frame.take(rows)
        if donors is not None:
            frame[name] = self.frame[name].array[donors]
        with quietly():
            return self.model.answer(frame)

    def answer_each(self, rows: np.ndarray, donors: dict[Hashable, np.ndarray]) -> Iterator[Answers]:
        """`answer`, for each of these columns in turn. Several share a call, which costs as much as many rows do."""
        names = list(donors)
        step = max(BATCH_CELLS // (len(rows) * len(self.columns)), 1)
        for start in range(0, len(names), step):
            batch = names[start : start + step]
            frame = self.frame.take(np.tile(rows, len(batch)))
            for name in batch:
                sources = np.concatenate([donors[name] if other == name else rows for other in batch])
                frame[name] = self.frame[name].array[sources]
            with quietly():
                answers = self.model.answer(frame)
            for at in range(len(batch)):
                yield answers.take(at * len(rows) + np.arange(len(rows)))

    def outputs(self, rows: np.ndarray, name: Hashable = None, donors: np.ndarray | None = None) -> np.ndarray:
        return self.answer(rows, name, donors).outputs(self.model.labels_)

    def values(self, name: Hashable) -> np.ndarray:
        """Numbers, or seconds for dates, with NaN for gaps; or else text, with "" for gaps."""
        column = self.columns[name]
        return column.values(column.cells_in(self.frame[name], Conventions.of(self.frame)))

    def ordered(self, name: Hashable, outputs: np.ndarray) -> np.ndarray:
        """The column as numbers. Text takes the mean output of the rows that share it."""
        values = self.values(name)
        if values.dtype != object:
            return values
        return pd.Series(outputs).groupby(values).transform("mean").to_numpy()
