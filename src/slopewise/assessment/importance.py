"""Which columns a model relies on, and which of them share their credit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopewise.assessment.probe import Probe, usual_focus
from slopewise.data.schema.kinds import CategoryColumn
from slopewise.splits.split import Split
from slopewise.validation.estimates import Estimate, buckets_of
from slopewise.validation.measures import MEASURES
from slopewise.validation.predictions import Predictions
from slopewise.validation.trials import Trial

SHUFFLED_ROWS = 3_000  # for one column
SHUFFLED_CELLS = 6e6  # for all of them together
BUCKETS = 20
CORRELATED = 0.8
CORRELATED_ROWS = 2_000


class Importance(NamedTuple):
    column: Hashable
    loss: float  # how much worse the score is with the column shuffled
    margin: float


def _rows_to_shuffle(held: int, total: int, columns: int) -> int:
    """A fold's share of the sample. Where it has too few rows, each is shuffled up to five times."""
    affordable = np.clip(SHUFFLED_CELLS / columns**2, 200, SHUFFLED_ROWS)
    share = int(np.ceil(affordable * held / total))
    return min(share, 5 * held)


def importances(trial: Trial, scoring: str) -> list[Importance]:
    """Permutation importance on held-out rows, by original column, largest first."""
    generator = np.random.default_rng(0)
    untouched = []
    shuffled: dict[Hashable, list[Predictions]] = defaultdict(list)
    buckets = []
    start = 0
    for attempt in trial.attempts:
        held = attempt.held
        labels = attempt.model.labels_
        probe = Probe.of(attempt.model, held.X)
        count = _rows_to_shuffle(len(held), len(trial), len(probe.columns))
        rows = np.resize(generator.permutation(len(held)), count)
        own = attempt.answers.take(rows)
        if labels and labels.threshold and own.probabilities is not None:  # a trial may have cut them elsewhere
            own = own._replace(predictions=labels.cut(own.probabilities, labels.threshold))
        untouched.append(attempt.beside_truth(own, rows))
        donors = {name: generator.permutation(rows) for name in probe.columns}
        for name, answers in zip(donors, probe.answer_each(rows, donors), strict=True):
            shuffled[name].append(attempt.beside_truth(answers, rows))
        buckets.append(trial.buckets[start + rows] % BUCKETS)
        start += len(held)
    groups = np.hstack(buckets)
    few = buckets_of(len(groups), Split(groups))
    whole = Estimate.of(scoring, Predictions.joined(untouched), few)
    ranked = []
    for name, parts in shuffled.items():
        fall = whole.minus(Estimate.of(scoring, Predictions.joined(parts), few))
        ranked.append(Importance(name, MEASURES[scoring].sign * fall.value + 0.0, fall.margin))  # never -0.0
    return sorted(ranked, key=lambda each: -each.loss)


def as_records(ranked: Sequence[Importance]) -> list[dict[str, object]]:
    return [{"column": str(each.column), "importance": each.loss, "margin": each.margin} for each in ranked]


def as_frame(ranked: Sequence[Importance]) -> pd.DataFrame:
    return pd.DataFrame(as_records(ranked), columns=["column", "importance", "margin"]).set_index("column")


class Correlation(NamedTuple):
    first: Hashable
    second: Hashable
    strength: float


def correlated(probe: Probe, names: Sequence[Hashable]) -> list[Correlation]:
    """Pairs that move together, by rank, of which at least one is among `names`. The strongest come first."""
    probe = probe.sample(CORRELATED_ROWS)
    outputs = probe.outputs(np.arange(len(probe)))[:, usual_focus(probe.model.labels_) or 0]
    ordered = {}
    for name, column in probe.columns.items():
        has_many_levels = isinstance(column, CategoryColumn) and len(column.levels) > 10
        if column.has_effect_curve and not has_many_levels:
            ordered[name] = probe.ordered(name, outputs)
    matrix = pd.DataFrame(ordered).rank().corr(min_periods=20).abs().to_numpy()
    kept = list(ordered)
    pairs = []
    for first, second in np.argwhere(np.triu(matrix, 1) >= CORRELATED):
        if kept[first] in names or kept[second] in names:
            pairs.append(Correlation(kept[first], kept[second], float(matrix[first, second])))
    return sorted(pairs, key=lambda pair: -pair.strength)
