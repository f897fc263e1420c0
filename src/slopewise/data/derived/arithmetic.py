"""Numbers that are made from numbers: two of them combined, or one spread evenly."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from slopewise.files.parts import Part

if TYPE_CHECKING:
    from slopewise.onnx.graph import Tensor

OPERATIONS = {"-": operator.sub, "/": operator.truediv, "+": operator.add, "*": operator.mul}
LARGEST = 1e30  # so that float32 holds it, and a quotient by zero lies beyond all others
KNOTS = 33


@dataclass(frozen=True)
class Combination(Part):
    """Of two numbers, by their places. Either may be an earlier combination."""

    left: int
    sign: str
    right: int

    def apply(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            combined: np.ndarray = np.clip(OPERATIONS[self.sign](left, right), -LARGEST, LARGEST)
        return combined

    def to_onnx(self, left: Tensor, right: Tensor) -> Tensor:
        combined: Tensor = OPERATIONS[self.sign](left, right)
        combined = (combined > LARGEST).choose(LARGEST, combined)
        return (combined < -LARGEST).choose(-LARGEST, combined)


@dataclass(frozen=True, eq=False)
class Ranking(Part):
    """A piecewise-linear function that makes a number's values about normal. It is flat beyond those of training."""

    number: int
    knots: np.ndarray
    heights: np.ndarray

    @staticmethod
    def fit(number: int, values: np.ndarray) -> Ranking:
        known = values[~np.isnan(values)]
        heights = np.linspace(-2.6, 2.6, KNOTS)
        knots = np.quantile(known, special.ndtr(heights), method="nearest")
        distinct, places, counts = np.unique(knots, return_inverse=True, return_counts=True)
        return Ranking(number, distinct, np.bincount(places, heights) / counts)

    def apply(self, values: np.ndarray) -> np.ndarray:
        ranked: np.ndarray = np.where(np.isnan(values), np.nan, np.interp(values, self.knots, self.heights))
        return ranked

    def to_onnx(self, values: Tensor) -> Tensor:
        if len(self.knots) == 1:
            return values * 0.0 + self.heights[0]
        shares = ((values - self.knots[:-1]) / np.diff(self.knots)).apply("Clip", 0.0, 1.0)
        return values.apply("IsNaN").choose(np.nan, shares @ np.diff(self.heights)[:, None] + self.heights[0])
