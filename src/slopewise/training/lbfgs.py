"""L-BFGS on the whole objective, one iteration at a time, so that the shared loop can validate and stop it."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

import numpy as np

from slopewise.formulas.optim import LBFGS
from slopewise.program import Program
from slopewise.training.loop import Report
from slopewise.training.network import in_batches
from slopewise.training.objective import NetworkSolver, Objective

SUFFICIENT_DECREASE, CURVATURE, MOST_TRIALS = 1e-4, 0.9, 25


class FullObjective:
    """The objective and its gradient as a function of one float64 vector of all learned parameters."""

    def __init__(self, objective: Objective) -> None:
        self.objective, self.network = objective, objective.network
        tape, total = objective.record()
        self.parameters = [each for name, each in tape.parameters.items() if name in tape.gradients]
        self._run = self.network.prepare(tape, Program({"loss": total, **tape.gradients}, tape.updates))
        self._feeds = in_batches(objective.examples.rows, objective.batch_size)
        steps = len(self._feeds["count"])
        # The same dropout masks at every call, since a line search needs one fixed function.
        self._feeds |= {"key": np.arange(steps, dtype=np.int32), "share": 1 / np.arange(1.0, steps + 1)}
        self._edges = np.cumsum([each.value.shape.size for each in self.parameters])
        self._penalised = np.repeat(
            [each.role == "weight" for each in self.parameters], np.diff(self._edges, prepend=0)
        )
        self.loss = float("nan")  # of the last call, without the penalty

    def read(self) -> np.ndarray:
        arrays = self.network.read(each.name for each in self.parameters).values()
        return np.concatenate([array.ravel() for array in arrays], dtype=np.float64)

    def write(self, point: np.ndarray) -> None:
        self.network.write(
            {each.name: part for each, part in zip(self.parameters, np.split(point, self._edges[:-1]), strict=True)}
        )

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        objective, gradient, total = self.objective, np.zeros_like(point), 0.0
        with np.errstate(all="ignore"):
            self.write(point)
            for step, count in enumerate(self._feeds["count"]):
                results = self._run(
                    objective.tables, {name: feed[step : step + 1] for name, feed in self._feeds.items()}, 1
                )
                total += results["loss"].item()
                gradient += (
                    np.concatenate([results[each.name].ravel() for each in self.parameters], dtype=np.float64) * count
                )
            value = self.loss = total / len(objective.examples)
            gradient /= len(objective.examples)
            if objective.penalty and objective.alpha:
                value += objective.alpha * objective.penalty.value(np, point[self._penalised]).sum()
                gradient[self._penalised] += objective.alpha * objective.penalty.gradient(np, point[self._penalised])
        return float(value), gradient


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.einsum("i,i", a, b))  # not BLAS, whose threads would spin on the cores that ours need


class QuasiNewton(NetworkSolver):
    advice = "Scale the inputs and targets, or use another optimizer."

    def __init__(self, objective: Objective, settings: LBFGS) -> None:
        super().__init__(objective)
        self.function, self.tolerance = FullObjective(objective), settings.tolerance
        self.pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=settings.memory)
        self.point = self.function.read()
        self.value, self.gradient = self.function(self.point)
        self.first_loss = self.function.loss

    def _direction(self) -> np.ndarray:
        """The two-loop recursion: minus the gradient, times the inverse curvature that the pairs suggest."""
        direction, shares = -self.gradient, []
        for step, change in reversed(self.pairs):
            shares.append(_dot(step, direction) / _dot(step, change))
            direction = direction - shares[-1] * change
        if not self.pairs:
            return direction / max(1.0, _dot(direction, direction) ** 0.5)
        step, change = self.pairs[-1]
        direction = direction * (_dot(step, change) / _dot(change, change))
        for (step, change), share in zip(self.pairs, reversed(shares), strict=True):
            direction = direction + (share - _dot(change, direction) / _dot(step, change)) * step
        return direction

    def _search(self, direction: np.ndarray) -> tuple[float, float, np.ndarray, float] | None:
        """Bisect for a step that meets the weak Wolfe conditions, which suit objectives with kinks."""
        slope, low, high, length, found = _dot(self.gradient, direction), 0.0, np.inf, 1.0, None
        for _ in range(MOST_TRIALS):
            value, gradient = self.function(self.point + length * direction)
            if not value < self.value + SUFFICIENT_DECREASE * length * slope:
                high = length
            else:
                low, found = length, (length, value, gradient, self.function.loss)
                if _dot(gradient, direction) >= CURVATURE * slope:
                    break
            length = 2 * low if high == np.inf else (low + high) / 2
        return found

    def advance(self, epoch: int, losses: Sequence[float], report: Report) -> float | None:
        if not np.isfinite(self.value):
            return self.value
        found = None
        try:
            while np.abs(self.gradient).max() > self.tolerance:
                direction = self._direction()
                found = self._search(direction)
                if found or not self.pairs:
                    break
                self.pairs.clear()  # what they remember misleads, so try the plain gradient
            if found is None:
                return None
            self.rate, self.value, gradient, loss = found
            step, change = self.rate * direction, gradient - self.gradient
            if _dot(step, change) > 1e-10 * _dot(change, change):
                self.pairs.append((step, change))
            self.point, self.gradient = self.point + step, gradient
        finally:
            self.function.write(self.point)  # and not a trial point, even after Ctrl-C
        self.network.clock.epochs += 1
        report(1.0, loss)
        return loss
