"""Scores, each beside what a model that ignores its input would get on the same rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import is_classifier

from slopewise.errors import notify


def assess(model: Any, X: Any, y: np.ndarray, target_names: Sequence[str]) -> dict[str, Any]:
    """The keys are scores, baseline, standard_error (of the first score), and by_target if there are several."""
    scores, targets = model._scores(X), model._targets
    if not is_classifier(model):
        predicted = targets.predict(scores, model._loss)
        return _of_numbers(predicted.reshape(len(y), -1), y.reshape(len(y), -1).astype(float), target_names)
    gives_probabilities = hasattr(model, "predict_proba")
    probabilities = targets.probabilities(scores, model._loss) if gives_probabilities else None
    if targets.several:
        right = (scores > 0) == (y == 1)
        usual = np.maximum(y.mean(axis=0), 1 - y.mean(axis=0))
        by_target = {
            name: {"accuracy": float(share)} for name, share in zip(target_names, right.mean(axis=0), strict=True)
        }
        return _of_hits(right.mean(axis=1), usual.mean()) | {"by_target": by_target}
    truth = targets.numbers_of(y)
    if (truth < 0).any():
        label = y[truth < 0].tolist()[0]
        notify(
            f"{(truth < 0).sum():,} rows have a label that the model never saw, such as {label!r}. They are mistakes."
        )
    shares = np.bincount(truth + 1, minlength=2)[1:] / len(truth)
    result = _of_hits(targets.numbers_of(targets.predict(scores, model._loss)) == truth, shares.max())
    if targets.outputs == 1 and set(truth.tolist()) == {0, 1}:
        result["scores"]["auc"], result["baseline"]["auc"] = float(metrics.roc_auc_score(truth, scores[:, 0])), 0.5
    if probabilities is not None and (truth >= 0).all():
        chosen = probabilities[np.arange(len(truth)), truth]
        result["scores"]["log_loss"] = float(-np.log(np.maximum(chosen, 1e-15)).mean())
        result["baseline"]["log_loss"] = float(abs(np.log(shares[truth]).mean()))
    return result


def _of_hits(hits: np.ndarray, baseline: float) -> dict[str, Any]:
    # With two imaginary hits and two misses, so that a few rows without a mistake do not suggest certainty.
    padded = np.append(hits, [0, 0, 1, 1])
    return {
        "scores": {"accuracy": float(hits.mean())},
        "baseline": {"accuracy": float(baseline)},
        "standard_error": {"accuracy": float(padded.std() / np.sqrt(len(padded)))},
    }


def _errors(predicted: np.ndarray, truth: np.ndarray) -> dict[str, float | None]:
    squares, spread = ((predicted - truth) ** 2).mean(axis=0), truth.var(axis=0)
    explained = float((1 - squares / spread).mean()) if spread.all() else None
    return {"rmse": float(np.sqrt(squares.mean())), "mae": float(np.abs(predicted - truth).mean()), "r2": explained}


def _of_numbers(predicted: np.ndarray, truth: np.ndarray, names: Sequence[str]) -> dict[str, Any]:
    squares = ((predicted - truth) ** 2).mean(axis=1)
    error = squares.std() / np.sqrt(len(squares)) / (2 * np.sqrt(squares.mean()) or 1)
    result: dict[str, Any] = {
        "scores": _errors(predicted, truth),
        "baseline": _errors(truth.mean(axis=0), truth),
        "standard_error": {"rmse": float(error)},
    }
    if truth.shape[1] > 1:
        result["by_target"] = {name: _errors(predicted[:, [at]], truth[:, [at]]) for at, name in enumerate(names)}
    return result
