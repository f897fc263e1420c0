"""Sparse rows, as a first dense layer reads them: by their entries alone."""

from __future__ import annotations

from slopewise.engine.program import Value, record
from slopewise.engine.program.operations import PIXELS, Constant, Shape, matrix


class Entries(Value):
    """Rows of `width` columns, from a matrix that holds each one's column numbers and then their values.

    Every row has equally many, so the shorter are filled up with values of 0.
    """

    __slots__ = ("columns", "numbers")

    def __init__(self, packed: Value, width: int) -> None:
        super().__init__(Constant(float("nan")), (), matrix(packed.shape.rows, width))
        count = packed.shape.channels // 2
        each = Shape(packed.shape.rows, 1, count, 1)
        self.columns = record.reshape(record.channels(packed, 0, count), each)
        self.numbers = record.reshape(record.channels(packed, count, count), each)

    def times(self, weight: Value) -> Value:
        return record.total(record.lookup(self.columns, weight) * self.numbers, PIXELS)

    def weight_gradient(self, weight: Value, gradient: Value) -> Value:
        return record.lookup_gradient(self.columns, weight, gradient * self.numbers)
