"""Choose alpha by validation, along a path from large to small on which each fit starts from the last."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from slopewise.engine.formulas.losses import Loss, per_output
from slopewise.engine.formulas.penalties import Penalty
from slopewise.solvers.linear.design import Design
from slopewise.solvers.linear.optimum import Optimum
from slopewise.solvers.linear.problem import Problem
from slopewise.training.examples import Examples
from slopewise.training.loop import Budget, Validation

TOLERANCE = 1e-3  # enough to rank the fits
MOST_ITERATIONS = 25
PATIENCE = 3
SHARE_OF_TIME = 0.6


def problem_of(examples: Examples, outputs: int, loss: Loss, penalty: Penalty | None, has_bias: bool) -> Problem:
    """With an alpha of zero."""
    rows = examples.rows
    design = examples.inputs
    if not isinstance(design, Design):
        design = Design(design if len(rows) == design.shape[0] else design[rows], has_bias)
    shares = np.ones(len(rows)) if examples.weights is None else examples.weights[rows]
    targets = per_output(np, examples.targets[rows], np.arange(outputs))
    return Problem(design, targets, (shares / shares.sum())[:, None], loss, penalty, 0.0)


def candidates(problem: Problem) -> np.ndarray:
    """From an alpha that leaves next to no weights, down to one that hardly holds them back."""
    scores = problem.design.times(problem.start())
    if ratio := getattr(problem.penalty, "l1_ratio", 0):
        steepest = np.abs(problem.gradient(scores)[:-1]).max() / max(ratio, 0.01)
        return (steepest or 1.0) * 10.0 ** (-np.arange(21) / 4)
    slopes = problem.loss.gradient(np, scores, problem.targets)
    misses = scores - problem.targets
    if hasattr(problem.loss, "curvature"):
        bend = problem.mean(problem.loss.curvature(np, scores, problem.targets)) / problem.outputs
    else:
        bend = problem.mean(np.abs(slopes)) / (problem.mean(np.abs(misses)) or 1)
    top = bend * problem.design.diagonal(problem.shares)[:-1].sum()
    return 10.0 ** (np.ceil(np.log10(top or 1.0) + 0.01) - np.arange(25) / 2)


def walk(
    alphas: np.ndarray,
    folds: Sequence[tuple[Problem, Examples]],
    judge: Callable[[np.ndarray, Examples], Validation],
    budget: Budget,
) -> tuple[float, dict[str, np.ndarray]]:
    """The best alpha, and the path as far as it was worth following. A fold is a problem with its held-out rows."""
    optima = [Optimum(replace(problem, alpha=alphas[0])) for problem, _ in folds]
    designs = [Design(held.inputs[held.rows]) for _, held in folds]
    sizes = [held.total_weight() for _, held in folds]
    results = []
    used = []
    best = 0
    gained = 0

    def has_time(objective: float) -> bool:
        return budget.used() < SHARE_OF_TIME

    for step, alpha in enumerate(alphas):
        weights = [optimum.solve(alpha, TOLERANCE, MOST_ITERATIONS, has_time).weights for optimum in optima]
        judged = [judge(x.times(w), held) for x, w, (_, held) in zip(designs, weights, folds, strict=True)]
        results.append(Validation(*np.average(judged, axis=0, weights=sizes)))
        used.append(float(np.mean([np.count_nonzero(w[:-1].any(axis=1)) for w in weights])))
        now = results[-1]
        top = results[best]
        if now.beats(top):
            best = step
        # The first steps change little, whatever is to come.
        if now.merit > top.merit + 1e-4 * abs(top.merit) or step < 4:
            gained = step
        if step - gained >= PATIENCE or budget.used() >= SHARE_OF_TIME:
            break
    losses, scores, _ = np.array(results).T
    path = {"alpha": alphas[: len(results)], "validation_loss": losses, "validation_score": scores}
    return float(alphas[best]), path | {"features": np.array(used)}
