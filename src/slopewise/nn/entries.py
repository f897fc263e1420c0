"""Sparse rows, as a first dense layer reads them: by their entries alone."""

from __future__ import annotations

from slopewise.engine.program import Value, record
from slopewise.engine.program.operations import CHANNELS, PIXELS, Constant, Shape, matrix
from slopewise.nn.layer import Backward


class Entries(Value):
    """Rows of `width` columns, as the column number and the value of each entry.

    Every row has equally many, so the shorter are filled up with values of 0. A gradient by them is by those values.
    """

    __slots__ = ("columns", "numbers")

    def __init__(self, columns: Value, numbers: Value, width: int) -> None:
        super().__init__(Constant(float("nan")), (), matrix(columns.shape.rows, width))
        self.columns = columns
        self.numbers = numbers

    @staticmethod
    def unpack(packed: Value, width: int) -> Entries:
        """From a matrix that holds each row's column numbers and then their values."""
        count = packed.shape.channels // 2
        each = Shape(packed.shape.rows, 1, count, 1)
        columns = record.reshape(record.channels(packed, 0, count), each)
        numbers = record.reshape(record.channels(packed, count, count), each)
        return Entries(columns, numbers, width)

    def times(self, weight: Value) -> Value:
        return record.total(record.lookup(self.columns, weight) * self.numbers, PIXELS)

    def weight_gradient(self, weight: Value, gradient: Value) -> Value:
        return record.lookup_gradient(self.columns, weight, gradient * self.numbers)

    def own_gradient(self, weight: Value, gradient: Value) -> Value:
        """By each entry's value."""
        return record.total(record.lookup(self.columns, weight) * gradient, CHANNELS)

    def scaled(self, factors: Value) -> tuple[Entries, Backward]:
        """Times a row of factors, one for each column; and how their gradient follows from the result's."""
        one = record.broadcast(record.constant(1.0), matrix(1, 1))
        downwards = record.product(factors, one, transpose_left=True)

        def backward(gradient: Value) -> Value:
            totals = record.lookup_gradient(self.columns, downwards, gradient * self.numbers)
            return record.product(one, totals, transpose_right=True)

        numbers = self.numbers * record.lookup(self.columns, downwards)
        return Entries(self.columns, numbers, self.shape.channels), backward
