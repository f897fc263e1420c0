"""The Shapley values of a trial's rows, each from the model that answered it, found when they are asked for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopewise.assessment.probe import Probe
from slopewise.assessment.shapley import Shares, scores_in, shapley
from slopewise.assessment.sheets import Columns
from slopewise.data.forms import UserData
from slopewise.errors import counted
from slopewise.host.forks import cached_property
from slopewise.validation.trials import Trial

USUAL_BACKGROUND = 100
LEAST_BACKGROUND = 20
MOST_BACKGROUND = 1_000


def background_rows(count: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


class Step(NamedTuple):
    """Of the way from a row's base to its score."""

    words: str
    amount: float


@dataclass(frozen=True, eq=False)
class Contributions:
    trial: Trial
    inputs: UserData  # which the trial's numbers point into
    index: pd.Index  # of those
    background: Probe
    focus: int | None  # the output that is explained, or None for each row's own predicted class

    @cached_property
    def probe(self) -> Probe:
        return Probe.of(self.trial.model, self.inputs)

    @property
    def names(self) -> list[object]:
        return list(self.probe.columns)

    @cached_property
    def order(self) -> np.ndarray:
        """The trial's places, in the data's order."""
        return np.argsort(self.trial.numbers)

    @cached_property
    def of_all(self) -> Shares:
        return self.of(np.arange(len(self.trial)))

    def of(self, places: np.ndarray) -> Shares:
        """For these places among the trial's rows."""
        trial = self.trial
        values = np.zeros((len(places), len(self.names)))
        bases, scores = np.zeros((2, len(places)))
        is_exact = True
        for fold, attempt in enumerate(trial.attempts):
            own = np.flatnonzero(trial.predictions.folds[places] == fold)
            if not len(own):
                continue
            outputs = scores_in(attempt.model, trial.answers.take(places[own])).argmax(axis=1)
            if self.focus is not None:
                outputs[:] = self.focus
            probe = Probe.of(attempt.model, self.probe.frame.take(trial.numbers[places[own]]))
            found = shapley(probe, Probe.of(attempt.model, self.background.frame), outputs)
            values[own[:, None], [self.names.index(name) for name in probe.columns]] = found.values
            bases[own] = found.bases
            scores[own] = found.scores
            is_exact &= found.is_exact
        return Shares(values, bases, scores, is_exact)

    def columns(self, places: np.ndarray) -> Columns:
        """For a file of all rows."""
        shares = self.of_all
        by_column = zip(self.names, shares.values[places].T, strict=True)
        named = [(f"contribution_{name}", values) for name, values in by_column]
        return [("score", shares.scores[places]), ("base", shares.bases[places]), *named]

    def steps(self, place: int, values: np.ndarray, most: int) -> list[Step]:
        """A row's largest `values`, each with its cell, and then all others as one."""
        row = self.probe.take(self.trial.numbers[[place]])
        order = [at for at in np.argsort(-np.abs(values), kind="stable").tolist() if values[at]]
        shown = order if len(order) <= most + 1 else order[:most]
        steps = []
        for at in shown:
            name = self.names[at]
            steps.append(Step(f"{name} = {row.columns[name].written(row.values(name)[0])}", float(values[at])))
        if len(shown) < len(order):
            steps.append(Step(counted(len(order) - most, "other column"), float(values[order[most:]].sum())))
        return steps
