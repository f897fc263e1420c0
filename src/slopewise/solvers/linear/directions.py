"""Newton directions: the step that minimises a quadratic model of the loss, plus the penalty itself."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from slopewise.engine.formulas.losses import Softmax, Squared
from slopewise.host.forks import cached_property, import_late
from slopewise.solvers.linear.design import Design, cholesky, native
from slopewise.solvers.linear.problem import Problem

MOST_PRODUCTS = 250
MOST_SWEEPS = 500
LEAST_WORKING_SET = 50
Step = tuple[np.ndarray, np.ndarray]  # the change in the weights, and in the scores


class Directions:
    """With few columns it factorises a Gram matrix, of a sample of the rows at first; with many it never forms one."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.accuracy = 0.1
        # So many rows make a Gram matrix in about the time of one pass over all of them.
        self.sample = np.inf if design.is_sparse else max(25 * design.columns, 30 * design.rows / design.columns)
        self.floor = 1e-14  # a curvature that every row is taken to have, on the diagonal only
        self._constant_gram: np.ndarray | None = None

    def try_harder(self) -> None:
        self.sample = 3 * self.sample
        self.accuracy = max(self.accuracy / 2, 1e-3)

    @cached_property
    def _lots(self) -> np.ndarray:
        return np.random.default_rng(0).random(self.design.rows)

    def _gram(self, problem: Problem, curvatures: np.ndarray) -> np.ndarray:
        design = self.design
        floor = self.floor
        if type(problem.loss) is Squared:
            if self._constant_gram is None:
                self._constant_gram = design.gram(np.ascontiguousarray(curvatures))
            gram = self._constant_gram.copy()
        else:
            rows = np.flatnonzero(curvatures > 0)
            chosen = curvatures[rows]
            if len(rows) > 2 * self.sample:  # rows are drawn in proportion to their curvature
                least = chosen.sum() / self.sample
                rows = rows[self._lots[rows] * least < chosen]
                chosen = np.maximum(curvatures[rows], least)
                floor = floor + least
            gram = design.gram(chosen, rows)
        diagonal = np.diag(gram) * (1 + 1e-13) + floor * design.mean_squares + 1e-300
        if not design.has_bias:
            gram[-1] = 0
            gram[:, -1] = 0
            diagonal[-1] = 1
        np.fill_diagonal(gram, diagonal + np.append(np.full(design.columns, problem.l2), 0))
        return gram

    def _preconditioner(self, problem: Problem, curvatures: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        if hasattr(self.design, "preconditioner"):
            return self.design.preconditioner(curvatures, problem.l2)
        if self.design.is_narrow(problem.outputs):
            factors = [_factorised(self._gram(problem, column)) for column in curvatures.T]
            return lambda x: np.column_stack(
                [linalg.cho_solve(*pair, check_finite=False) for pair in zip(factors, x.T, strict=True)]
            )
        diagonal = self.design.diagonal(curvatures) + 1e-300
        diagonal[:-1] += problem.l2
        # Rare columns share one eigenvalue, the penalty's, which the plain diagonal would spread out.
        diagonal = 0.05 * diagonal + 0.95 * problem.l2 if self.design.is_sparse and problem.l2 else diagonal
        return lambda x: x / diagonal

    def smooth(self, problem: Problem, scores: np.ndarray, gradient: np.ndarray) -> Step:
        """For all outputs at once, by conjugate gradients unless the preconditioner is the Hessian."""
        design = self.design
        is_joint = isinstance(problem.loss, Softmax)
        curvatures = problem.shares * problem.loss.curvature(np, scores, problem.targets)
        precondition = self._preconditioner(problem, curvatures)
        residual = -gradient
        direction = precondition(residual)
        if not is_joint and design.is_narrow(problem.outputs):
            return direction, design.times(direction)
        probabilities = problem.loss.probability(np, scores) if is_joint else None
        step = np.zeros_like(gradient)
        moved = np.zeros_like(scores)
        gained = 0.0
        size = float(np.einsum("ij,ij", residual, direction))
        for count in range(1, MOST_PRODUCTS):
            change = design.times(direction)
            if probabilities is None:
                bent = curvatures * change
            else:
                bent = problem.shares * probabilities * (change - np.einsum("ij,ij->i", probabilities, change)[:, None])
            product = design.transposed_times(bent)
            product[:-1] += problem.l2 * direction[:-1]
            if not (curve := float(np.einsum("ij,ij", direction, product))) > 0:
                return (step, moved) if count > 1 else (direction, change)
            length = size / curve
            step += length * direction
            moved += length * change
            gained += length * size
            if count * length * size <= self.accuracy * gained:  # this turn added little to the model's decrease
                break
            residual -= length * product
            guess = precondition(residual)
            earlier = size
            size = float(np.einsum("ij,ij", residual, guess))
            if not size > 0:
                break
            direction = guess + (size / earlier) * direction
        return step, moved

    def sparse(self, problem: Problem, weights: np.ndarray, scores: np.ndarray, gradient: np.ndarray, k: int) -> Step:
        """For output `k` under an l1 penalty, by coordinate descent. `gradient` is that output's."""
        import_late("slopewise.solvers.linear.loops")
        from slopewise.solvers.linear import loops

        curvatures = (problem.shares * problem.loss.curvature(np, scores, problem.targets))[:, k].copy()
        design = self.design
        now = weights[:, k]
        step = np.zeros_like(weights)
        if design.is_narrow():
            gram = self._gram(problem, curvatures)
            # With the bias solved for, columns that add up to a constant no longer slow the sweeps.
            pull = gram[-1, :-1] / gram[-1, -1]
            reduced = gram[:-1, :-1] - np.outer(pull, gram[-1, :-1])
            wanted = now[:-1].copy()
            sweeps = max(20, min(20 * MOST_SWEEPS, int(3e8 / design.columns**2)))
            slopes = gradient[:-1] - pull * gradient[-1]
            loops.sweep_gram(reduced, slopes, wanted, problem.l1, self.accuracy**2 * 1e-4, sweeps)
            step[:-1, k] = wanted - now[:-1]
            step[-1, k] = -gradient[-1] / gram[-1, -1] - pull @ step[:-1, k]
            return step, design.times(step)
        chosen = _working_set(now[:-1], gradient[:-1], problem.l1)
        wanted = now[np.append(chosen, -1)]
        change = np.zeros_like(scores)
        change[:, k] = loops.sweep_columns(
            *native(sparse.csc_array(design.by_column[:, chosen])),
            curvatures + self.floor * problem.shares[:, 0], gradient[np.append(chosen, -1)], wanted,
            problem.l1, problem.l2, design.has_bias, self.accuracy * 1e-2, MOST_SWEEPS,
        )  # fmt: skip
        step[np.append(chosen, -1), k] = wanted - now[np.append(chosen, -1)]
        return step, change


def _factorised(gram: np.ndarray) -> tuple[np.ndarray, bool]:
    for extra in 10.0 ** np.arange(-12, 1, 2):
        try:
            return cholesky(gram)
        except linalg.LinAlgError:  # columns that depend on each other, within rounding
            np.fill_diagonal(gram, np.diag(gram) * (1 + extra))
    raise ValueError("The inputs are too large for float64 once they are squared. Use scaling='standard'.")


def _working_set(weights: np.ndarray, gradient: np.ndarray, l1: float) -> np.ndarray:
    """The columns in use, and about as many of those that would gain most from joining them."""
    used = np.flatnonzero(weights)
    pull = np.abs(gradient)
    pull[used] = 0
    wanting = np.flatnonzero(pull > l1)
    count = max(LEAST_WORKING_SET, len(used))
    if len(wanting) > count:
        wanting = wanting[np.argpartition(-pull[wanting], count)[:count]]
    return np.union1d(used, wanting)
