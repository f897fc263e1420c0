"""The range test (Smith 2017): raise the learning rate step by step, and watch the loss."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from slopewise.files.parts import Part

RATES = np.geomspace(1e-7, 10, 100)
STEPS_AT_ONCE = 10
SMOOTHING = 0.98
DIVERGED = 4  # times the best smoothed loss
# The first losses are means of few batches, and the last ones are already on their way up.
UNSURE_AT_START = 10
UNSURE_AT_END = 5
LEVEL = 0.1  # until the loss has done this share of its fall, it counts as level


@dataclass(frozen=True, eq=False)
class RangeTest(Part):
    """What `find_learning_rate` returns, and `plot.range_test` draws.

    Attributes:
        rates: The learning rate of each step, up to where the loss diverged.
        losses: The smoothed training loss at each.
        suggestion: The rate that lies midway along their fall.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> found = sw.find_learning_rate(sw.NetworkClassifier(network=sw.zoo.mlp(16, 16), random_state=0), X, y)
        >>> bool(found.rates[0] < found.suggestion < found.rates[-1])
        True
    """

    rates: np.ndarray
    losses: np.ndarray
    suggestion: float

    def __repr__(self) -> str:
        return f"RangeTest(suggestion={self.suggestion:g}, from rates of {self.rates[0]:g} to {self.rates[-1]:.2g})"


def range_test(take_steps: Callable[[slice], np.ndarray]) -> RangeTest:
    """`take_steps` takes those steps at their `RATES`, and returns their losses."""
    losses = np.empty(0)
    smoothed = losses
    for start in range(0, len(RATES), STEPS_AT_ONCE):
        losses = np.append(losses, take_steps(slice(start, start + STEPS_AT_ONCE)))
        smoothed = _until_diverged(_smoothed(losses))
        if len(smoothed) < start + STEPS_AT_ONCE:
            break
    if len(smoothed) <= UNSURE_AT_START + UNSURE_AT_END:
        raise ValueError(
            f"The loss diverges from a learning rate of {RATES[len(smoothed)]:.2g} on, so the range test cannot "
            "suggest one. Scale the inputs and the targets."
        )
    return RangeTest(RATES[: len(smoothed)], smoothed, float(f"{RATES[_midway(smoothed)]:.2g}"))


def _smoothed(losses: np.ndarray) -> np.ndarray:
    weights = SMOOTHING ** -np.arange(len(losses))
    means: np.ndarray = np.cumsum(weights * losses) / np.cumsum(weights)
    return means


def _until_diverged(smoothed: np.ndarray) -> np.ndarray:
    """Up to the first loss that is too high, if that is finite. A loss may be negative."""
    best = np.inf
    for step, loss in enumerate(smoothed):
        if not np.isfinite(loss):
            return smoothed[:step]
        if step >= UNSURE_AT_START:
            best = min(best, loss)
            if loss > best + (DIVERGED - 1) * abs(best):
                return smoothed[: step + 1]
    return smoothed


def _midway(smoothed: np.ndarray) -> int:
    """The step in the middle of the deepest fall, without its level start."""
    losses = smoothed[UNSURE_AT_START:-UNSURE_AT_END]
    # A fall is measured from the median of the losses before it, which the luck of a few batches does not move.
    levels = np.array([np.median(losses[: step + 1]) for step in range(len(losses))])
    end = int((levels - losses).argmax())
    has_not_fallen = losses[: end + 1] >= levels[end] - LEVEL * (levels[end] - losses[end])
    start = int(np.flatnonzero(has_not_fallen)[-1])
    return UNSURE_AT_START + (start + end) // 2
