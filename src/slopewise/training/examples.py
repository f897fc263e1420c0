"""What any family of models is asked to fit."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from slopewise.data.encoding.quantities import ROBUST_LOSSES, without_far_values
from slopewise.data.forms import Encoded
from slopewise.engine.formulas.losses import Loss, per_output


@dataclass(frozen=True)
class Examples:
    """Some `rows` of encoded inputs, targets and weights. Splits share the arrays, and differ in their rows."""

    inputs: Encoded
    targets: np.ndarray  # with one column per output, or one column of class numbers
    weights: np.ndarray | None
    rows: np.ndarray  # int32
    exposure: np.ndarray | None = None  # the targets and weights are already those of rates

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, rows: np.ndarray) -> Examples:
        return replace(self, rows=rows)

    def some(self, count: int) -> Examples:
        """At most so many, evenly spread; but at least one, if there is one."""
        return self.only(self.rows[:: math.ceil(len(self) / max(count, 1)) or 1])

    def tamed_for(self, loss: Loss) -> Examples:
        """For a choice of settings. Under a robust loss, one wild target is not to make it."""
        if not isinstance(loss, ROBUST_LOSSES):
            return self
        targets = self.targets.copy()
        targets[self.rows] = without_far_values(targets[self.rows])
        return replace(self, targets=targets)

    def own_weights(self) -> np.ndarray | None:
        """Those of `rows`."""
        return None if self.weights is None else self.weights[self.rows]

    def total_weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights[self.rows].sum())

    def weights_of_all(self) -> np.ndarray | None:
        """For every row of the arrays, with 0 for those that are not among `rows`; or None if all weigh the same."""
        if len(self) == len(self.targets):
            return self.weights
        return np.bincount(self.rows, self.own_weights(), len(self.targets))

    def mean(self, values: np.ndarray) -> float:
        """The weighted mean of one value for each of the rows."""
        return float(np.average(values.astype(np.float64), weights=self.own_weights()))

    def mean_loss(self, loss: Loss, scores: np.ndarray) -> float:
        targets = per_output(np, self.targets[self.rows], np.arange(scores.shape[1]))
        with np.errstate(all="ignore"):
            return self.mean(loss.value(np, scores.astype(np.float64), targets).sum(axis=1))


class Portion(NamedTuple):
    """What one member of a model learns from, and what it is judged on while it does."""

    training: Examples
    held: Examples | None = None

    @property
    def sets(self) -> list[Examples]:
        return [self.training] if self.held is None else [self.training, self.held]
