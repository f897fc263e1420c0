"""What a score can be. Its 95% interval is cut off there, since a few rows give a margin that reaches past it."""

from __future__ import annotations

import math
from typing import NamedTuple


class Interval(NamedTuple):
    low: float
    high: float
    margin: float  # from the value to the further end


class Bounds(NamedTuple):
    least: float
    most: float

    @staticmethod
    def of(score: str) -> Bounds:
        if score in ("rmse", "mae", "rmsle", "deviance", "total_ratio", "log_loss", "cost"):
            return Bounds(0.0, math.inf)
        if score in ("r2", "deviance_explained"):
            return Bounds(-math.inf, 1.0)
        return Bounds(0.0, 1.0)  # all others are shares

    def of_differences(self) -> Bounds:
        return Bounds(self.least - self.most, self.most - self.least)

    def interval(self, value: float, margin: float) -> Interval:
        if math.isnan(value) or math.isnan(margin):
            return Interval(math.nan, math.nan, margin)
        room = max(value - self.least, self.most - value)
        return Interval(max(value - margin, self.least), min(value + margin, self.most), min(margin, room))
