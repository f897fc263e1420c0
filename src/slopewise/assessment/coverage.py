"""How many held-out targets a model's intervals held, which may be far from what was asked."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slopewise.errors import notify, quietly
from slopewise.validation.predictor import GivesIntervals
from slopewise.validation.trials import Trial


class OfTarget(NamedTuple):
    coverage: float
    mean_width: float


class Coverage(NamedTuple):
    level: float
    share: float
    by_target: dict[str, OfTarget]

    def to_dict(self) -> dict[str, object]:
        by_target = {name: part._asdict() for name, part in self.by_target.items()}
        return {"level": self.level, "coverage": self.share, "by_target": by_target}


def intervals_of(trial: Trial, level: float) -> np.ndarray:
    """(rows, targets, 2), with NaN from a model that had too few rows to have any."""
    parts = []
    failures = []
    for attempt in trial.attempts:
        assert isinstance(attempt.model, GivesIntervals)
        shape = (*attempt.answers.scores.shape, 2)
        try:
            with quietly():
                ends = attempt.model.predict_interval(attempt.held.X, level, exposure=attempt.held.exposure)
            parts.append(ends.reshape(shape))
        except ValueError as error:
            parts.append(np.full(shape, np.nan))
            failures.append(error)
    if len(failures) == len(parts):
        raise failures[-1]
    return np.vstack(parts)


def coverage_of(trial: Trial, ends: np.ndarray, level: float, target_names: Sequence[str]) -> Coverage:
    known = ~np.isnan(ends).any(axis=(1, 2))
    truth = trial.predictions.truth[known]
    low, high = np.moveaxis(ends[known], -1, 0)
    inside = (low <= truth) & (truth <= high)
    if inside.mean() < level - max(0.05, 3 * math.sqrt(level * (1 - level) / len(truth))):
        notify(
            f"The {100 * level:g}% intervals held only {inside.mean():.0%} of the held-out targets: those rows differ "
            "from the ones that the model learned from. Expect the same of new rows."
        )
    by_target = {
        name: OfTarget(float(inside[:, at].mean()), float((high - low)[:, at].mean()))
        for at, name in enumerate(target_names)
    }
    return Coverage(level, float(inside.mean()), by_target)
