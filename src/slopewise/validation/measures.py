"""The measures of how well predictions agree with the truth. Each is NaN where it does not apply."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from slopewise.data.encoding.quantities import Link, per_exposure, times_exposure
from slopewise.data.encoding.targets import Labels
from slopewise.engine.formulas.losses import Tweedie
from slopewise.errors import suggestion
from slopewise.validation.predictions import Predictions

LEAST_MEAN = 1e-12  # stands for a rival's prediction that has no logarithm
NO_COSTS = "The score cost needs the costs: --cost false_negative=20, or costs= in Python."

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


def cost(found: Predictions, weights: np.ndarray) -> float:
    """That of the mistakes, for each row."""
    if found.labels is None or found.labels.costs is None:
        return math.nan
    ((_, is_true, is_guessed),) = found.questions
    false_positive, false_negative = found.labels.costs
    paid = false_positive * weights[is_guessed & ~is_true].sum() + false_negative * weights[is_true & ~is_guessed].sum()
    return _ratio(paid, weights.sum())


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


def rmsle(found: Predictions, weights: np.ndarray) -> float:
    """A prediction below 0 counts as 0."""
    if (found.truth < 0).any():
        return math.nan
    return math.sqrt(_by_row((np.log1p(np.maximum(found.guess, 0)) - np.log1p(found.truth)) ** 2, weights))


def _deviances(power: float | None, guess: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Without a log link they are the squared errors."""
    if power is None:
        squares: np.ndarray = (guess - truth) ** 2
        return squares
    loss = Tweedie(power)
    if (truth < 0).any() or (power == 2 and (truth == 0).any()):
        return np.full(truth.shape, math.nan)
    excess = loss.value(np, np.log(np.maximum(guess, LEAST_MEAN)), truth) - loss.least(truth)
    deviances: np.ndarray = 2 * np.maximum(excess, 0)
    return deviances


def deviance(found: Predictions, weights: np.ndarray) -> float:
    return _by_row(_deviances(found.link.power, found.guess, found.truth), weights)


def deviance_explained(found: Predictions, weights: np.ndarray) -> float:
    """Of what is left by the best constant, or under an exposure by the best constant rate."""
    if not weights.any():
        return math.nan
    shares = weights
    if found.exposure is not None:
        shares = weights * found.link.weights_for(found.exposure)
    rate = np.average(per_exposure(found.truth, found.exposure), axis=0, weights=shares)
    constant = times_exposure(np.broadcast_to(rate, found.truth.shape), found.exposure)
    left, whole = (weights @ _deviances(found.link.power, guess, found.truth) for guess in (found.guess, constant))
    return 1 - _mean(list(map(_ratio, left, whole)))


def total_ratio(found: Predictions, weights: np.ndarray) -> float:
    """The predicted total over the actual one."""
    return _mean(list(map(_ratio, weights @ found.guess, weights @ found.truth)))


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
    "cost": Measure(cost, -1),
}
OF_NUMBERS = {
    "rmse": Measure(rmse, -1),
    "mae": Measure(mae, -1),
    "r2": Measure(r2),
    "rmsle": Measure(rmsle, -1),
    "deviance": Measure(deviance, -1),
    "deviance_explained": Measure(deviance_explained),
}
MEASURES = OF_LABELS | OF_NUMBERS | {"total_ratio": Measure(total_ratio)}  # which is best at 1, so it judges nothing
_SCIKIT_LEARN_NAMES = {
    "roc_auc": "auc",
    "roc_auc_ovr": "auc",
    "neg_log_loss": "log_loss",
    "f1_macro": "f1",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
    "neg_root_mean_squared_log_error": "rmsle",
    "neg_mean_squared_log_error": "rmsle",
}


def plain_score_name(scoring: object) -> str:
    name = str(scoring).lower().replace("-", "_")
    return _SCIKIT_LEARN_NAMES.get(name, name)


def _usual_name(labels: Labels | None, link: Link) -> str:
    if labels is None:
        if link.power is not None:
            return "deviance"
        return "rmsle" if link.log_target else "rmse"
    if labels.costs:
        return "cost"
    return "auc" if labels.outputs == 1 else "accuracy"


def measure_name(scoring: object, labels: Labels | None, link: Link | None = None) -> str:
    """The measure that `scoring` names.

    "auto" is the cost if there are costs, or else AUC for two classes and accuracy for more. For numbers it is the
    deviance under a log link, RMSLE for a model of logarithms, and otherwise RMSE.
    """
    name = plain_score_name(scoring)
    if name in ("auto", "none") or (name == "loss" and labels is None):
        return _usual_name(labels, link or Link())
    if name == "loss":
        return "log_loss"
    if name == "cost" and labels and not labels.costs:
        raise ValueError(NO_COSTS)
    choices = OF_LABELS if labels else OF_NUMBERS
    if name not in choices:
        task = "classification" if labels else "regression"
        raise ValueError(f"scoring cannot be {scoring!r} for {task}. {suggestion(scoring, choices)}")
    return name
