"""A piecewise linear loss with l1 is a linear program. On wide sparse data it is solved as one, by working sets."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse

from slopewise.engine.formulas.losses import Kink
from slopewise.solvers.linear.problem import Iterate, Problem

# A round cannot be interrupted, and its time grows with the rows and with the cube of the weights. So both are limited.
MOST_ROWS = 10_000
MOST_WEIGHTS = 600
JOINING = 300  # columns in one round
FEASIBLE = 1e-7  # as the solver takes a constraint to be met


def suits_simplex(problem: Problem) -> bool:
    design = problem.design
    is_linear = problem.l1 > 0 and not problem.l2 and not problem.loss.kink(problem.targets).softness
    return is_linear and design.is_sparse and design.rows <= MOST_ROWS and not design.is_narrow(problem.outputs)


def _solve_dual(problem: Problem, kink: Kink, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One output's weights, if only these columns may have any; and each row's slope.

    The dual takes the slopes u that make sum(shares u position) least, while no column's gradient exceeds l1 and
    the bias's is 0. Those constraints' multipliers are the weights.
    """
    design = problem.design
    shares = design.rows * problem.shares[:, 0]  # near 1, as the solver's tolerances are absolute
    unit = float(np.abs(kink.position).mean()) or 1.0
    gradients = design.by_column[:, columns].T @ sparse.diags_array(shares)
    found = optimize.linprog(
        shares * kink.position / unit,
        A_ub=sparse.vstack([gradients, -gradients]),
        b_ub=np.full(2 * len(columns), design.rows * problem.l1),
        A_eq=design.if_biased(shares[None]),
        b_eq=[0],
        bounds=np.column_stack([kink.low, kink.high]),
    )
    if not found.success:
        raise ValueError(f"The linear program failed: {found.message} Scale the inputs, or use solver='sgd'.")
    upper, lower = np.split(found.ineqlin.marginals, 2)
    weights = np.zeros(design.columns + 1)
    weights[columns] = upper - lower
    weights[-1] = found.eqlin.marginals[0]
    return unit * weights, found.x


def simplex(problem: Problem, start: np.ndarray) -> Iterator[Iterate]:
    """After each round, the columns whose gradients exceed l1 by the most join those that may have a weight.

    It ends short of the optimum if that has too many weights.
    """
    kink = problem.loss.kink(problem.targets)
    positions, lows, highs = np.broadcast_arrays(kink.position, kink.low, kink.high)
    kinks = [Kink(*parts) for parts in zip(positions.T, lows.T, highs.T, strict=True)]
    is_chosen = start[:-1] != 0
    weights = start
    while np.count_nonzero(weights, axis=0).max() <= MOST_WEIGHTS:
        solved = [_solve_dual(problem, each, np.flatnonzero(is_chosen[:, output])) for output, each in enumerate(kinks)]
        weights, slopes = (np.column_stack(each) for each in zip(*solved, strict=True))
        scores = problem.design.times(weights)
        value = problem.value(weights, scores)
        gradient = problem.design.transposed_times(problem.shares * slopes)
        slack = max(value - problem.penalty_of(weights) - problem.mean(kink.line(slopes, scores)), 0.0)
        gap = problem.gap(weights, value, gradient, slack)
        excess = np.where(is_chosen, 0, np.abs(gradient[:-1]) - (1 + FEASIBLE) * problem.l1)
        yield Iterate(weights, value, gap, gap if gap and (excess > 0).any() else 0.0)
        for output in range(problem.outputs):
            worst = np.argsort(-excess[:, output])[:JOINING]
            is_chosen[worst[excess[worst, output] > 0], output] = True
