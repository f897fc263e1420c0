"""The measures of how well predictions agree with the truth. Each is NaN where it does not apply."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from slopewise.data.encoding.targets import Labels
from slopewise.errors import suggestion
from slopewise.validation.predictions import Predictions

# From the weight of the yeses and of the noes at each place, to the credit that is earned and that is possible.
Credit = Callable[[np.ndarray, np.ndarray], tuple[float, float]]


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom else math.nan


def _mean(values: Sequence[float]) -> float:
    known = [value for value in values if not math.isnan(value)]
    return _ratio(sum(known), len(known))


def _by_row(values: np.ndarray, weights: np.ndarray) -> float:
    return _ratio((values.mean(axis=1) * weights).sum(), weights.sum())


def accuracy(found: Predictions, weights: np.ndarray) -> float:
    return _by_row(found.truth == found.guess, weights)


def balanced_accuracy(found: Predictions, weights: np.ndarray) -> float:
    by_target = []
    for truth, hits in zip((found.truth + 1).T, (found.truth == found.guess).T, strict=True):
        recalls = map(_ratio, np.bincount(truth, weights * hits), np.bincount(truth, weights))
        by_target.append(_mean(list(recalls)))
    return _mean(by_target)


def log_loss(found: Predictions, weights: np.ndarray) -> float:
    if found.probabilities is None or found.labels is None or (found.truth < 0).any():
        return math.nan
    if found.labels.several:
        chosen = np.where(found.truth == 1, found.probabilities, 1 - found.probabilities)
    else:
        chosen = np.take_along_axis(found.probabilities, found.truth, axis=1)
    return abs(_by_row(np.log(np.maximum(chosen, 1e-15)), weights))


def _of_rankings(found: Predictions, weights: np.ndarray, credit: Credit) -> float:
    by_question = []
    for folds in found.rankings:
        credits = []
        for rows, places, is_true in folds:
            yes = np.bincount(places, np.where(is_true, weights[rows], 0))
            no = np.bincount(places, np.where(is_true, 0, weights[rows]))
            credits.append(credit(yes, no))
        by_question.append(_ratio(*np.sum(credits, axis=0)))
    return _mean(by_question)


def auc(found: Predictions, weights: np.ndarray) -> float:
    def pairs_in_order(yes: np.ndarray, no: np.ndarray) -> tuple[float, float]:
        return (no * (np.cumsum(yes) - yes / 2)).sum(), yes.sum() * no.sum()

    return _of_rankings(found, weights, pairs_in_order)


def average_precision(found: Predictions, weights: np.ndarray) -> float:
    def precisions(yes: np.ndarray, no: np.ndarray) -> tuple[float, float]:
        return (yes * np.cumsum(yes) / np.maximum(np.cumsum(yes + no), 1e-300)).sum(), yes.sum()

    return _of_rankings(found, weights, precisions)


def _hits_over(found: Predictions, weights: np.ndarray, share_of_true: float) -> float:
    """The hits, over a mixture of the rows that are so and the rows that are guessed to be."""
    by_question = []
    for _, is_true, is_guessed in found.questions:
        true = weights[is_true].sum()
        if true:
            mixture = share_of_true * true + (1 - share_of_true) * weights[is_guessed].sum()
            by_question.append(weights[is_true & is_guessed].sum() / (mixture or 1))
    return _mean(by_question)


def precision(found: Predictions, weights: np.ndarray) -> float:
    return _hits_over(found, weights, 0)


def recall(found: Predictions, weights: np.ndarray) -> float:
    return _hits_over(found, weights, 1)


def f1(found: Predictions, weights: np.ndarray) -> float:
    return _hits_over(found, weights, 0.5)


def rmse(found: Predictions, weights: np.ndarray) -> float:
    return math.sqrt(_by_row((found.guess - found.truth) ** 2, weights))


def mae(found: Predictions, weights: np.ndarray) -> float:
    return _by_row(np.abs(found.guess - found.truth), weights)


def r2(found: Predictions, weights: np.ndarray) -> float:
    def means(values: np.ndarray) -> np.ndarray:
        result: np.ndarray = np.einsum("i,ij->j", weights, values) / (weights.sum() or 1)
        return result

    errors = means((found.guess - found.truth) ** 2)
    spreads = means((found.truth - means(found.truth)) ** 2)
    return 1 - _mean(list(map(_ratio, errors, spreads)))


class Measure(NamedTuple):
    compute: Callable[[Predictions, np.ndarray], float]  # with the rows' weights
    sign: int = 1  # -1 if less is better

    def __call__(self, predictions: Predictions) -> float:
        return self.compute(predictions, predictions.weights)


OF_LABELS = {
    "accuracy": Measure(accuracy),
    "auc": Measure(auc),
    "average_precision": Measure(average_precision),
    "log_loss": Measure(log_loss, -1),
    "balanced_accuracy": Measure(balanced_accuracy),
    "precision": Measure(precision),
    "recall": Measure(recall),
    "f1": Measure(f1),
}
OF_NUMBERS = {"rmse": Measure(rmse, -1), "mae": Measure(mae, -1), "r2": Measure(r2)}
MEASURES = OF_LABELS | OF_NUMBERS
_SCIKIT_LEARN_NAMES = {
    "roc_auc": "auc",
    "roc_auc_ovr": "auc",
    "neg_log_loss": "log_loss",
    "f1_macro": "f1",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
}


def measure_name(scoring: object, labels: Labels | None) -> str:
    """The measure that `scoring` names. "auto" is AUC for two classes, accuracy for more, and RMSE for numbers."""
    name = str(scoring).lower().replace("-", "_")
    if name in ("auto", "none"):
        if labels is None:
            return "rmse"
        return "auc" if labels.outputs == 1 else "accuracy"
    if name == "loss":
        return "log_loss" if labels else "rmse"
    name = _SCIKIT_LEARN_NAMES.get(name, name)
    choices = OF_LABELS if labels else OF_NUMBERS
    if name not in choices:
        task = "classification" if labels else "regression"
        raise ValueError(f"scoring cannot be {scoring!r} for {task}. {suggestion(scoring, choices)}")
    return name
