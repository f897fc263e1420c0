"""Of two classes: what each threshold on the probability would decide, and which is best."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin

from slopewise.data.encoding.targets import Labels
from slopewise.errors import notify
from slopewise.host.filters import filters_lock
from slopewise.validation.judging import Scoring
from slopewise.validation.measures import MEASURES, NO_COSTS, plain_score_name
from slopewise.validation.predictions import Predictions
from slopewise.validation.trials import Trial

GOALS = "cost", "f1", "accuracy", "balanced_accuracy"  # the measures that have a best cut
OF_RANKS = "auto", "none", "loss", "auc", "average_precision", "log_loss", "neg_brier_score"
PARTS = 5  # of a single holdout; each is cut where the others did best
SCORED_CUTS = 100  # that a scorer of scikit-learn's is tried on


def _over(top: np.ndarray, bottom: np.ndarray | float) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio: np.ndarray = top / bottom
    return ratio


@dataclass(frozen=True, eq=False)
class Outcomes:
    """For each of some thresholds, the weight of the rows that it flags rightly and wrongly."""

    thresholds: np.ndarray
    hits: np.ndarray
    alarms: np.ndarray
    positives: float
    negatives: float
    costs: tuple[float, float]

    @staticmethod
    def of(found: Predictions, thresholds: np.ndarray | None = None) -> Outcomes:
        """By default, one threshold for each different decision that is possible, from the lowest."""
        labels = found.labels
        assert labels
        assert found.probabilities is not None
        order = np.argsort(found.probabilities[:, labels.positive])
        shares = found.probabilities[order, labels.positive]
        if thresholds is None:
            ends = np.unique(np.r_[0.0, shares[found.weights[order] > 0], 1.0])
            thresholds = np.clip((ends[:-1] + ends[1:]) / 2, 1e-300, 1 - 1e-16)
        is_true = found.truth[order, 0] == labels.positive
        first = np.searchsorted(shares, thresholds)

        def from_each_on(is_counted: np.ndarray) -> np.ndarray:
            return np.append(np.cumsum(np.where(is_counted, found.weights[order], 0)[::-1])[::-1], 0)

        hits = from_each_on(is_true)
        alarms = from_each_on(~is_true)
        return Outcomes(thresholds, hits[first], alarms[first], hits[0], alarms[0], labels.costs or (1.0, 1.0))

    def measured(self) -> dict[str, np.ndarray]:
        total = self.positives + self.negatives
        flagged = self.hits + self.alarms
        misses = self.positives - self.hits
        recall = _over(self.hits, self.positives)
        return {
            "flagged": flagged / total,
            "precision": _over(self.hits, flagged),
            "recall": recall,
            "f1": _over(2 * self.hits, flagged + self.positives),
            "cost": (self.costs[0] * self.alarms + self.costs[1] * misses) / total,
            "accuracy": 1 - (self.alarms + misses) / total,
            "balanced_accuracy": (recall + 1 - _over(self.alarms, self.negatives)) / 2,
        }


def ignores_the_cut(scoring: Scoring) -> bool:
    return not callable(scoring) and plain_score_name(scoring) in OF_RANKS


def goal_of(labels: Labels, scoring: Scoring) -> str | Callable[..., float]:
    """What a threshold is chosen for: the costs, or else the score. It refuses a score that has no best cut."""
    if labels.costs:
        return "cost"
    if callable(scoring):
        return scoring
    name = plain_score_name(scoring)
    if name in ("precision", "recall"):
        extreme = "only the surest row" if name == "precision" else "every row"
        raise ValueError(
            f"No threshold is best for {name} alone: it would flag {extreme}. Choose it for f1, balanced_accuracy or "
            "accuracy (--scoring), or say what each mistake costs (--cost false_negative=20; costs= in Python)."
        )
    if name == "cost":
        raise ValueError(NO_COSTS)
    if name in OF_RANKS:
        return "f1"
    # Of two classes, scikit-learn's f1_macro is not our f1.
    return name if name in GOALS and scoring != "f1_macro" else metrics.get_scorer(scoring)


def notify_of_usual_goal(labels: Labels, scoring: Scoring) -> None:
    if goal_of(labels, scoring) == "f1" and ignores_the_cut(scoring):
        notify("The threshold is chosen for F1. For another aim, give --scoring, or what each mistake costs (--cost).")


def usual_cut(labels: Labels) -> float:
    """The best one for probabilities that are true."""
    false_positive, false_negative = labels.costs or (1.0, 1.0)
    return false_positive / (false_positive + false_negative)


def best_cut(found: Predictions, scoring: Scoring) -> float | None:
    """Midway between two rows' probabilities; or None if the rows lack a class."""
    assert found.labels
    goal = goal_of(found.labels, scoring)
    outcomes = Outcomes.of(found)
    if not (outcomes.positives and outcomes.negatives):
        return None
    thresholds = outcomes.thresholds
    if isinstance(goal, str):
        merits = MEASURES[goal].sign * outcomes.measured()[goal]
    else:
        thresholds = _spread_through(outcomes)
        merits = np.array([_scored(goal, found, threshold) for threshold in thresholds])
    best = np.flatnonzero(merits >= np.nanmax(merits) - 1e-12)
    return float(thresholds[best[len(best) // 2]])


def _spread_through(outcomes: Outcomes) -> np.ndarray:
    """Evenly through each class, so that a rare one has its share."""
    steps = np.linspace(1, 0, SCORED_CUTS // 2)
    places = [np.searchsorted(-flagged, -steps * flagged[0]) for flagged in (outcomes.hits, outcomes.alarms)]
    return outcomes.thresholds[np.unique(np.minimum(places, len(outcomes.thresholds) - 1))]


class _Cutter(ClassifierMixin, BaseEstimator):
    """What a scorer is shown: a model whose inputs are its probabilities."""

    def __init__(self, labels: Labels, threshold: float) -> None:
        self.labels = labels
        self.threshold = threshold
        self.classes_ = labels.classes

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.labels.cut(X, self.threshold)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return X


def _scored(scorer: Callable[..., float], found: Predictions, threshold: float) -> float:
    assert found.labels
    weighted = {} if (found.weights == 1).all() else {"sample_weight": found.weights}
    truth = found.labels.classes[found.truth[:, 0]]
    with filters_lock:
        return float(scorer(_Cutter(found.labels, threshold), found.probabilities, truth, **weighted))


def recut(trial: Trial, scoring: Scoring) -> Trial:
    """With each row decided at the threshold that is best on the other folds, so that no row chooses its own."""
    found = trial.predictions
    labels = found.labels
    assert labels
    assert found.probabilities is not None
    parts = found.folds if len(trial.attempts) > 1 else trial.buckets * PARTS // (trial.buckets.max() + 1)
    decided = labels.cut(found.probabilities, usual_cut(labels))
    for part in np.unique(parts):
        own = parts == part
        threshold = best_cut(found.take(~own), scoring)
        if threshold is not None:
            decided[own] = labels.cut(found.probabilities[own], threshold)
    attempts = []
    for fold, attempt in enumerate(trial.attempts):
        attempts.append(replace(attempt, answers=attempt.answers._replace(predictions=decided[found.folds == fold])))
    return Trial(attempts)
