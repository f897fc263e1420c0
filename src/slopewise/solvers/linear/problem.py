"""A linear problem, and how far any weights can be from its optimum."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from slopewise.engine.formulas.losses import LogLink
from slopewise.engine.formulas.penalties import Penalty


class Iterate(NamedTuple):
    weights: np.ndarray
    objective: float
    gap: float | None  # a bound on the objective's distance from its minimum, where duality gives one
    remaining: float  # the best guess at that distance


@dataclass(frozen=True)
class Problem:
    """sum(shares loss(f, y)) + alpha R(w), in float64."""

    design: Any
    targets: np.ndarray  # (rows, outputs)
    shares: np.ndarray  # (rows, 1), with the sum 1
    loss: Any
    penalty: Penalty | None
    alpha: float

    @property
    def outputs(self) -> int:
        return int(self.targets.shape[1])

    @property
    def l1(self) -> float:
        return self.alpha * getattr(self.penalty, "l1_ratio", 0)

    @property
    def l2(self) -> float:
        return self.alpha - self.l1 if self.penalty else 0.0

    def mean(self, values: np.ndarray) -> float:
        return float(np.einsum("ij,i->", values, self.shares[:, 0]))

    def penalty_of(self, weights: np.ndarray) -> float:
        return self.alpha * float(self.penalty.value(np, weights[:-1]).sum()) if self.penalty and self.alpha else 0.0

    def value(self, weights: np.ndarray, scores: np.ndarray) -> float:
        return self.mean(self.loss.value(np, scores, self.targets)) + self.penalty_of(weights)

    def gradient(self, scores: np.ndarray) -> np.ndarray:
        """Of the mean loss alone."""
        return self.design.transposed_times(self.shares * self.loss.gradient(np, scores, self.targets))

    def start(self) -> np.ndarray:
        weights = np.zeros((self.design.columns + 1, self.outputs))
        if self.design.has_bias:
            weights[-1] = self.loss.best_constant(self.targets, self.shares)
        return weights

    def gap(self, weights: np.ndarray, objective: float, gradient: np.ndarray, slack: float = 0.0) -> float | None:
        """The objective less a lower bound on it, from Fenchel duality.

        The dual point is a slope u for each row, and `gradient` is X'(shares u). `slack` is by how much, on average,
        the lines with those slopes pass below the losses: zero if they are the losses' own gradients.
        """
        if not (self.l1 or self.l2):
            return None
        w = weights[:-1]
        v = gradient[:-1]
        penalty = self.penalty_of(weights)
        inner = float(np.einsum("ij,ij", v, w))
        sizes = np.abs(v)
        gaps = []
        if self.l2:
            gaps.append(slack + penalty + inner + float((np.maximum(sizes - self.l1, 0) ** 2).sum()) / (2 * self.l2))
        if self.l1:  # shrink the slopes until no weight could gain from moving
            kept = self.l1 / max(self.l1, sizes.max())
            gaps.append(kept * (slack + inner) + penalty + (1 - kept) * (objective - penalty - self.least_loss()))
        return max(min(gaps), 0.0)

    def least_loss(self) -> float:
        """That of a perfect fit."""
        if not isinstance(self.loss, LogLink):
            return 0.0
        return self.mean(self.loss.least(self.targets))
