"""Sequences for a network: (rows, steps, channels), or a table whose columns are the steps."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from slopewise.data.encoding.contract import Settings
from slopewise.data.encoding.features import TableEncoding
from slopewise.data.encoding.pixels import as_images
from slopewise.data.forms import Table, UserData
from slopewise.data.schema.parts import as_table, is_sparse
from slopewise.data.schema.schema import Schema
from slopewise.data.views import FramePart
from slopewise.errors import notify
from slopewise.files.parts import Part

if TYPE_CHECKING:
    from slopewise.onnx.graph import Graph, Tensor

FEW_STEPS = 4


def is_series(inputs: UserData) -> bool:
    """Of a result of `as_inputs`, which has made grey images of three axes."""
    return not isinstance(inputs, list) and (inputs.ndim == 2 or 1 in (inputs.shape[1], inputs.shape[3]))


def _steps_and_channels(array: np.ndarray) -> tuple[int, int]:
    if array.shape[1] == 1:
        return array.shape[2], array.shape[3]
    return array.shape[1], array.shape[2] * array.shape[3]


@dataclass(frozen=True, eq=False)
class SeriesEncoding(Part):
    """A gap takes its step's usual value. All steps share one scale, which the network applies as it reads them."""

    table: TableEncoding
    example: tuple[int, int, int]
    has_channels: bool  # whether X had an axis for them
    tokens: int | None = None  # if its values are whole numbers below this
    levels: ClassVar[tuple[int, ...]] = ()
    numbers: ClassVar[int] = 0

    @classmethod
    def fit(cls, table: Table, settings: Settings, tokens: int | None = None) -> tuple[SeriesEncoding, np.ndarray]:
        if is_sparse(table):
            raise ValueError("A network for sequences cannot read a sparse matrix. Pass X.toarray().")
        has_channels = table.ndim > 2
        channels = _steps_and_channels(table)[1] if has_channels else 1
        if table.ndim == 4 and 1 < table.shape[1] <= FEW_STEPS < channels // FEW_STEPS:
            notify(
                f"The sequences are read as {table.shape[1]} steps of {channels} channels. If their channels come "
                "first, pass X.transpose(0, 2, 1)."
            )
        kinds = settings.kinds
        frame = table.frame if isinstance(table, FramePart) else table
        if isinstance(frame, pd.DataFrame):  # a step stays one though it is constant
            steady = [name for name in frame.select_dtypes("number") if frame[name].nunique() <= 1]
            kinds = dict.fromkeys(steady, "number") | dict(kinds or {})
        flat = table.reshape(len(table), -1) if has_channels else table
        columns, matrix = TableEncoding.fit(flat, Settings(kinds=kinds, weights=settings.weights))
        assert isinstance(columns, TableEncoding)
        others = [each for each in (columns.schema.used if columns.schema else ()) if each.kind != "number"]
        if others:
            raise ValueError(
                f"A network for sequences takes each column for a step, but {others[0].name!r} is of the kind "
                f"{others[0].kind}. Leave it out with --ignore."
            )
        example = 1, columns.numbers // channels, channels
        encoding = cls(replace(columns, marked=columns.marked[:0]), example, has_channels, tokens)
        return encoding, encoding._shaped(np.ascontiguousarray(matrix[:, : columns.numbers]))

    @property
    def schema(self) -> Schema | None:
        return self.table.schema

    def transform(self, X: UserData, owner: str) -> np.ndarray:
        array = as_images(X)
        if isinstance(array, np.ndarray):
            if _steps_and_channels(array) != self.example[1:]:
                raise ValueError(
                    f"{owner} was fitted on (steps, channels) of {self.example[1:]}, not {_steps_and_channels(array)}."
                )
            X = array.reshape(len(array), -1)
        return self._shaped(self.table.transform(as_table(X), owner))

    def _shaped(self, matrix: np.ndarray) -> np.ndarray:
        if self.tokens is not None:
            strays = matrix[(matrix < 0) | (matrix >= self.tokens) | (matrix != np.floor(matrix))]
            if len(strays):
                raise ValueError(f"The Embedding takes whole numbers from 0 to {self.tokens - 1}, not {strays[0]:g}.")
        return matrix.reshape(len(matrix), *self.example)

    def output_names(self) -> list[str]:
        return self.table.output_names()

    def blank_rows(self, count: int) -> np.ndarray | pd.DataFrame:
        if self.schema:
            return pd.DataFrame(0.0, range(count), list(self.schema.kinds))
        return self.table.blank_rows(count)

    def to_onnx(self, graph: Graph) -> Tensor:
        if not self.has_channels:
            return self.table.to_onnx(graph)
        series = graph.input("input", graph.numbers, *self.example[1:], about="(rows, steps, channels)")
        return self.table.onnx_from(graph, [series.apply("Flatten").cast(np.float64)], [])
