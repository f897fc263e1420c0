"""Scores, each with its uncertainty, and beside what a model that ignores its input gets on the same rows."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopewise.assessment.coverage import Coverage
from slopewise.assessment.mismatches import refuse_foreign_labels
from slopewise.errors import notify
from slopewise.text import score_name
from slopewise.validation.bounds import Bounds, Interval
from slopewise.validation.estimates import Estimate
from slopewise.validation.measures import MEASURES, measure_name
from slopewise.validation.predictions import Predictions
from slopewise.validation.trials import Trial

MOST_LISTED_CLASSES = 100


class Score(NamedTuple):
    value: float
    baseline: float
    error: float  # the standard error
    margin: float  # half of the 95% interval, before `Bounds` cuts that off


class OfClass(NamedTuple):
    label: object
    rows: int
    recall: float
    precision: float
    taken_for: list[int]  # its row of the confusion matrix


class Cut(NamedTuple):
    """Of two classes, the one that is looked for, and the probability from which it is predicted."""

    positive: object
    threshold: float


@dataclass(frozen=True)
class Scores:
    overall: dict[str, Score]
    main: str | None = None  # the name of the score that models are judged by
    by_target: dict[str, dict[str, Score]] = field(default_factory=dict)  # if there are several
    by_class: list[OfClass] = field(default_factory=list)
    cut: Cut | None = None
    coverage: Coverage | None = None

    def to_dict(self) -> dict[str, object]:
        """The keys that docs/command-line.md lists."""
        found: dict[str, object] = {"scoring": self.main} if self.main else {}
        found |= as_dict(self.overall)
        if self.by_target:
            found["by_target"] = {name: _values(part) | _beside_values(part) for name, part in self.by_target.items()}
        if self.cut:
            found |= self.cut._asdict()
        if self.by_class:
            found["classes"] = [each.label for each in self.by_class]
            found["by_class"] = {
                str(each.label): {"rows": each.rows, "recall": each.recall, "precision": each.precision}
                for each in self.by_class
            }
            found["confusion"] = [each.taken_for for each in self.by_class]
        if self.coverage:
            found["interval"] = self.coverage.to_dict()
        return found


def _values(scores: Mapping[str, Score]) -> dict[str, object]:
    return {name: score.value for name, score in scores.items()}


def _intervals(scores: Mapping[str, Score]) -> dict[str, Interval]:
    return {name: Bounds.of(name).interval(score.value, score.margin) for name, score in scores.items()}


def _beside_values(scores: Mapping[str, Score]) -> dict[str, object]:
    intervals = _intervals(scores)
    return {
        "baseline": {name: score.baseline for name, score in scores.items()},
        "standard_error": {name: score.error for name, score in scores.items()},
        "margin": {name: interval.margin for name, interval in intervals.items()},
        "low": {name: interval.low for name, interval in intervals.items()},
        "high": {name: interval.high for name, interval in intervals.items()},
    }


def as_dict(scores: Mapping[str, Score]) -> dict[str, object]:
    return {"scores": _values(scores), **_beside_values(scores)}


def as_frame(scores: Mapping[str, Score]) -> pd.DataFrame:
    intervals = _intervals(scores)
    rows = [(score.value, intervals[name].low, intervals[name].high, score.baseline) for name, score in scores.items()]
    return pd.DataFrame(rows, pd.Index(list(scores), name="score"), ["value", "low", "high", "baseline"])


def assess(trial: Trial, target_names: Sequence[str], scoring: str | None, coverage: Coverage | None = None) -> Scores:
    predictions = trial.predictions
    labels = predictions.labels
    if (predictions.truth < 0).all():
        refuse_foreign_labels(labels, trial.y.tolist(), "this data")
    main = measure_name(scoring, labels, predictions.link)
    names = _usual_names(predictions)
    if not labels and main not in names:
        names.append(main)
    overall = measured([*names, main], predictions, trial.baseline, trial.buckets)
    by_target = {}
    if predictions.truth.shape[1] > 1:
        for at, name in enumerate(target_names):
            by_target[name] = measured(names, predictions.column(at), trial.baseline.column(at), trial.buckets)
    by_class = []
    cut = None
    if labels and not labels.several:
        _notify_of_strange_labels(trial)
        if labels.outputs == 1:
            cut = Cut(labels.classes.tolist()[labels.positive], labels.threshold or 0.5)
        if len(labels.classes) <= MOST_LISTED_CLASSES:
            by_class = _by_class(predictions, labels.classes.tolist())
    if main not in overall:
        if scoring:
            notify(f"{score_name(main)} cannot be measured for this model on these rows, so accuracy stands in.")
        main = "accuracy"
    return Scores(overall, main, by_target, by_class, cut, coverage)


def _usual_names(found: Predictions) -> list[str]:
    labels = found.labels
    if labels is None:
        if found.link.power is not None:
            return ["deviance", "deviance_explained", "total_ratio", "rmse", "mae", "r2"]
        if found.link.log_target:
            return ["rmsle", "total_ratio", "rmse", "mae", "r2"]
        return ["rmse", "mae", "r2"]
    names = ["accuracy", "auc", "average_precision", "log_loss"]
    if labels.outputs == 1:
        names += ["precision", "recall", "f1"]
    return ["cost", *names] if labels.costs else names


def _effective_rows(weights: np.ndarray) -> float:
    """Kish's: so many rows of equal weight would give a mean that is as sure."""
    return float(weights.sum() ** 2 / ((weights**2).sum() or 1))


def measured(names: Sequence[str], found: Predictions, baseline: Predictions, buckets: np.ndarray) -> dict[str, Score]:
    scores = {}
    for name in dict.fromkeys(names):
        estimate = Estimate.of(name, found, buckets)
        if math.isnan(estimate.value) and found.labels:
            continue
        error = estimate.error
        if name == "accuracy":  # with two imaginary hits and two misses, so that a few rows suggest no certainty
            count = _effective_rows(found.weights) * found.truth.shape[1] + 4
            share = (estimate.value * (count - 4) + 2) / count
            error = float(np.fmax(error, math.sqrt(share * (1 - share) / count)))
        scores[name] = Score(estimate.value, MEASURES[name](baseline), error, estimate.reach * error)
    return scores


def _notify_of_strange_labels(trial: Trial) -> None:
    strange = trial.y[trial.predictions.truth[:, 0] < 0].tolist()
    if strange:
        notify(
            f"{len(strange):,} rows have a label that the model never saw, such as {strange[0]!r}. "
            "They count as its mistakes."
        )


def _by_class(found: Predictions, classes: list[object]) -> list[OfClass]:
    counts = found.confusion()
    weights = found.confusion(is_weighted=True)
    with np.errstate(invalid="ignore"):
        recalls = np.diag(weights) / weights.sum(axis=1)
        precisions = np.diag(weights) / weights.sum(axis=0)
    return [
        OfClass(label, int(counts[at].sum()), float(recalls[at]), float(precisions[at]), counts[at].tolist())
        for at, label in enumerate(classes)
    ]
