"""The output layer on a frozen phi. That is a convex problem, so the linear solver finds its optimum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from slopewise.engine.formulas.losses import Loss
from slopewise.engine.formulas.penalties import Penalty
from slopewise.estimator import alpha_path
from slopewise.estimator.holdouts import Held
from slopewise.solvers.linear.optimum import MOST_ITERATIONS, Optimum
from slopewise.solvers.linear.problem import Problem
from slopewise.training.examples import Examples, Portion
from slopewise.training.loop import Budget
from slopewise.validation.judging import Judge


class Solved(NamedTuple):
    weights: dict[str, np.ndarray]  # the network's own
    alpha: float
    losses: list[float]  # the objective after each iteration
    path: dict[str, np.ndarray] | None


@dataclass(frozen=True, eq=False)
class Head:
    """All features share one scale. Each scaled by itself, those that hardly vary would be as loud as any."""

    examples: Examples  # whose inputs are the scaled features
    centre: np.ndarray
    spread: float
    outputs: int
    loss: Loss
    penalty: Penalty | None
    budget: Budget

    @staticmethod
    def on(
        features: np.ndarray, examples: Examples, outputs: int, loss: Loss, penalty: Penalty | None, budget: Budget
    ) -> Head:
        """`features` has a row for each of the examples' inputs."""
        own = features[examples.rows]
        centre = own.mean(axis=0, dtype=np.float64)
        spread = float(np.sqrt(own.var(axis=0, dtype=np.float64).mean())) or 1.0
        scaled = replace(examples, inputs=(features - centre) / spread, targets=examples.targets.astype(np.float64))
        return Head(scaled, centre, spread, outputs, loss, penalty, budget)

    def beside(self, features: np.ndarray, examples: Examples) -> Examples:
        """Other rows, on the same scale."""
        return replace(examples, inputs=(features - self.centre) / self.spread)

    def _problem(self, examples: Examples, alpha: float = 0.0) -> Problem:
        return replace(alpha_path.problem_of(examples, self.outputs, self.loss, self.penalty, True), alpha=alpha)

    def _optimum(self, examples: Examples, alpha: float, losses: list[float]) -> np.ndarray:
        def goes_on(objective: float) -> bool:
            losses.append(objective)
            return self.budget.used() < 1

        optimum = Optimum(self._problem(examples, alpha))
        found = optimum.solve(alpha, None, MOST_ITERATIONS[optimum.method], goes_on)
        losses.append(found.objective)
        return found.weights

    def solve(self, alpha: float | None, folds: Sequence[Portion], judge: Judge) -> Solved:
        """With no `alpha`, the folds choose it."""
        path = None
        problems = [(self._problem(training), held) for training, held in folds if held]
        if self.penalty is None:
            alpha = 0.0
        elif alpha is None and problems:
            alpha, path = alpha_path.walk(
                alpha_path.candidates(self._problem(self.examples)), problems, judge, self.budget
            )
        elif alpha is None:
            alpha = 1 / self.examples.total_weight()
        losses: list[float] = []
        found = self._optimum(self.examples, alpha, losses)
        weight = found[:-1] / self.spread
        return Solved({"output.weight": weight, "output.bias": found[-1] - self.centre @ weight}, alpha, losses, path)

    def held_out(self, fold: Portion, alpha: float, given: Examples) -> Held:
        """A fold's rows, scored by a head that never saw them. `given` are the examples that they are among."""
        held = fold.held
        assert held
        found = self._optimum(fold.training, alpha, [])
        return Held(given.only(held.rows), lambda some: held.inputs[held.rows[some]] @ found[:-1] + found[-1])
