"""Choose the solver that suits a linear problem, and run it to the optimum."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slopewise.data.encoding.quantities import ROBUST_LOSSES, without_far_values
from slopewise.engine.formulas.losses import Huber, Softmax, Squared, SquaredHinge
from slopewise.solvers.lbfgs import LimitedMemory
from slopewise.solvers.linear.directions import Directions
from slopewise.solvers.linear.dual import dual_descent, suits_smooth
from slopewise.solvers.linear.least_squares import LeastSquares
from slopewise.solvers.linear.multipliers import multipliers
from slopewise.solvers.linear.newton import newton
from slopewise.solvers.linear.problem import Iterate, Problem
from slopewise.solvers.linear.simplex import simplex, suits_simplex

USUAL_TOLERANCE = 5e-5
SMALL_PROBLEM = 100_000  # numbers; here more digits cost nothing that anyone would notice
MOST_ITERATIONS = {
    "factorization": 1,
    "newton": 100,
    "coordinates": 500,
    "multipliers": 60,
    "simplex": 100,
    "dual": 500,
    "lbfgs": 2000,
}
NARROW_FOR_KINKS = 500  # with more columns, a pass over the rows is far cheaper than a Gram matrix


class Solution(NamedTuple):
    weights: np.ndarray
    objective: float
    gap: float | None
    iterations: int
    shortfall: float  # the guessed relative distance from the optimum if that is too large, and otherwise 0


def choose_method(problem: Problem) -> str:
    loss = problem.loss
    design = problem.design
    if not loss.is_built_in() or (problem.penalty and not problem.penalty.is_built_in()):
        return "lbfgs"
    if type(loss) is Squared and not problem.l1 and isinstance(design.matrix, np.ndarray):
        return "factorization"
    if hasattr(loss, "kink"):
        is_wide = not design.is_narrow(problem.outputs) or design.columns > NARROW_FOR_KINKS
        if is_wide and problem.l2 and not problem.l1 and type(loss) is not Huber:
            return "dual"
        if suits_simplex(problem):
            return "simplex"
        if type(loss) is not SquaredHinge:
            return "multipliers"
    if design.size > SMALL_PROBLEM and suits_smooth(problem):
        return "dual"
    return "coordinates" if problem.l1 else "newton"


class Optimum:
    """Solves one problem for any alpha, each time from the last solution."""

    def __init__(self, problem: Problem, method: str | None = None) -> None:
        self.method = method or choose_method(problem)
        self.centre = np.zeros(problem.design.columns)
        if self.method == "factorization":
            self._least_squares = LeastSquares(problem.design, problem.targets, problem.shares)
        else:
            design, self.centre = problem.design.centred()
            problem = replace(problem, design=design)
        self._whole = problem
        self.problem = _tamed(problem)
        self.weights = problem.start()
        self._directions = Directions(problem.design)
        self._slopes = np.zeros(problem.targets.shape[::-1])

    def _iterates(self, problem: Problem) -> Iterator[Iterate]:
        match self.method:
            case "factorization":
                return iter([self._least_squares.solve(problem)])
            case "dual":
                return dual_descent(problem, self.weights, self._slopes)
            case "multipliers":
                return multipliers(problem, self.weights, self._directions)
            case "simplex":
                return self._simplex_first(problem)
            case "lbfgs":
                return _quasi_newton(problem, self.weights)
        return newton(problem, self.weights, self._directions)

    def _simplex_first(self, problem: Problem) -> Iterator[Iterate]:
        weights = self.weights
        for found in simplex(problem, weights):
            weights = found.weights
            yield found
        yield from multipliers(problem, weights, self._directions)

    def solve(
        self,
        alpha: float,
        tolerance: float | None = None,
        iterations: int | None = None,
        goes_on: Callable[[float], bool] = lambda objective: True,
    ) -> Solution:
        """Stop within `tolerance` of the minimum, relatively, or when `goes_on` says no."""
        if self.problem is self._whole:
            return self._solve(alpha, tolerance, iterations, goes_on)
        # While every score stays short of its tamed target, the two objectives differ by a constant.
        kink = self._whole.loss.kink(self._whole.targets)
        moved = self.problem.targets - self._whole.targets
        excess = self._whole.mean(moved * np.where(moved > 0, kink.high, kink.low))
        found = self._solve(alpha, tolerance, iterations, lambda objective: goes_on(objective + excess))
        if self._is_short_of_tamed_targets():
            return found._replace(objective=found.objective + excess)
        self.problem = self._whole
        return self._solve(alpha, tolerance, iterations, goes_on)

    def _is_short_of_tamed_targets(self) -> bool:
        """Whether each tamed row still pulls as hard as it can, with room to spare."""
        outwards = np.sign(self._whole.targets - self.problem.targets)
        misses = outwards * (self.problem.targets - self.problem.design.times(self.weights))
        room = getattr(self.problem.loss, "delta", 0) + 0.01 * np.ptp(self.problem.targets, axis=0)
        return bool(((misses > room) | (outwards == 0)).all())

    def _solve(
        self, alpha: float, tolerance: float | None, iterations: int | None, goes_on: Callable[[float], bool]
    ) -> Solution:
        problem = replace(self.problem, alpha=alpha)
        allowed = tolerance or 2 * USUAL_TOLERANCE
        if self.method == "dual":  # as alpha falls along a path, Newton's method may take over
            self.method = choose_method(problem)
        if tolerance is None:
            finest = 1e-10 if self.method in ("newton", "coordinates") else 1e-7
            tolerance = finest if problem.design.size * problem.outputs <= SMALL_PROBLEM else USUAL_TOLERANCE
        with np.errstate(all="ignore"):
            # An objective that tends to zero has no relative error, so it is compared with where it began.
            start = problem.start()
            floor = 1e-6 * abs(problem.value(start, problem.design.times(start))) + 1e-300
            count = 0
            distance = math.inf
            for found in itertools.islice(self._iterates(problem), iterations or MOST_ITERATIONS[self.method]):
                count = count + 1
                distance = found.remaining / max(abs(found.objective), floor)
                if not goes_on(found.objective) or not distance > tolerance:
                    break
        if not (np.isfinite(found.weights).all() and math.isfinite(found.objective)):
            raise ValueError("The objective overflows float64. Scale the inputs (scaling='standard') or the targets.")
        self.weights = found.weights
        weights = found.weights.copy()
        weights[-1] -= self.centre @ weights[:-1]
        if isinstance(problem.loss, Softmax):  # only the differences between its biases count
            weights[-1] -= weights[-1].mean()
        return Solution(weights, found.objective, found.gap, count, distance if distance > allowed else 0.0)


def _tamed(problem: Problem) -> Problem:
    """A wild target would be nearly all of the objective, so that any weights are close to its minimum, relatively."""
    if type(problem.loss) not in ROBUST_LOSSES:
        return problem
    targets = without_far_values(problem.targets)
    return problem if np.array_equal(targets, problem.targets) else replace(problem, targets=targets)


def _quasi_newton(problem: Problem, start: np.ndarray) -> Iterator[Iterate]:
    """For any loss and penalty. With no gap to measure, the gain of the last ten iterations stands in for it."""
    penalty = problem.penalty
    is_ours = not problem.penalty or problem.penalty.is_built_in()

    def function(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = point.reshape(start.shape)
        scores = problem.design.times(weights)
        value = problem.value(weights, scores)
        gradient = problem.gradient(scores)
        if penalty and not is_ours:
            gradient[:-1] += problem.alpha * penalty.gradient(np, weights[:-1])
            return value, gradient.ravel()
        gradient[:-1] += problem.l2 * weights[:-1]
        return value - problem.l1 * float(np.abs(weights[:-1]).sum()), gradient.ravel()

    l1 = np.repeat(np.append(np.full(len(start) - 1, problem.l1), 0), problem.outputs)
    scales = np.repeat(1 / (0.25 * problem.design.mean_squares + problem.alpha + 1e-12), problem.outputs)
    state = LimitedMemory(function, start.ravel(), 15, l1 if problem.l1 and is_ours else None, scales)
    values = [math.inf] * 10
    while True:
        moved = state.step()
        values.append(state.value)
        yield Iterate(
            state.point.reshape(start.shape), state.value, None, 10 * (values[-11] - state.value) if moved else 0
        )
