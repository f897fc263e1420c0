"""Judge a model while it trains, by its scores for the validation rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from slopewise.data.encoding.targets import Labels, Targets
from slopewise.engine.formulas.losses import Loss, Softmax
from slopewise.errors import suggestion
from slopewise.host.filters import filters_lock
from slopewise.training.examples import Examples
from slopewise.training.loop import Validation
from slopewise.validation.answers import Answers
from slopewise.validation.calibration import calibrate
from slopewise.validation.measures import OF_LABELS, OF_NUMBERS, measure_name
from slopewise.validation.predictions import Predictions

Scoring: TypeAlias = str | Callable[..., float] | None


class Judge:
    """With "loss", stopping follows the loss, and accuracy or R squared is reported beside it.

    If the model `calibrates`, the loss is the log loss once calibrated: mere overconfidence, which calibration
    cures, then stops nothing.
    """

    def __init__(self, targets: Targets, loss: Loss, scoring: Scoring, calibrates: bool = False) -> None:
        self.targets = targets
        self.loss = loss
        self.calibrates = calibrates
        self.labels = targets if isinstance(targets, Labels) else None
        self.link = None if isinstance(targets, Labels) else targets.link_under(loss)
        self.follows_loss = scoring in (None, "loss")
        self.score_name = "accuracy" if self.labels else "r2"
        self.measure = None
        self.scorer = None
        measures = OF_LABELS if self.labels else OF_NUMBERS
        if scoring in ("cost", "total_ratio"):
            measure_name(scoring, self.labels)  # for its refusals
        if self.follows_loss or scoring == self.score_name:
            return
        self.score_name = scoring if isinstance(scoring, str) else "score"
        names = ["loss", *measures, *metrics.get_scorer_names()]
        if isinstance(scoring, str) and scoring not in names:
            raise ValueError(f"scoring cannot be {scoring!r}. {suggestion(scoring, names)}")
        self.measure = measures.get(self.score_name)
        if self.measure is None:
            self.scorer = metrics.get_scorer(scoring)

    def __call__(self, scores: np.ndarray, examples: Examples) -> Validation:
        mean_loss = examples.mean_loss(self.loss, scores)
        if not np.isfinite(mean_loss):
            return Validation(mean_loss, np.nan, -np.inf)
        truth = examples.targets[examples.rows]
        weights = examples.own_weights()
        if self.calibrates:
            factor, mean_loss = calibrate(scores, truth, weights, isinstance(self.loss, Softmax))
            scores = scores * factor
        score = self._score(scores, truth, weights)
        merit = score * self.measure.sign if self.measure else score
        if self.follows_loss:
            merit = -mean_loss
        return Validation(mean_loss, score, np.nan_to_num(merit, nan=-np.inf))

    def _score(self, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray | None) -> float:
        if self.measure:
            answers = Answers.of(self.targets, self.loss, scores)
            return self.measure(Predictions.of(self.labels, answers, self.targets.decode(truth), weights, self.link))
        if self.scorer:
            stand_in = _Classifier(self.labels, self.loss) if self.labels else _Regressor(self.targets, self.loss)
            weighted = {} if weights is None else {"sample_weight": weights}
            with filters_lock:
                return float(self.scorer(stand_in, scores, self.targets.decode(truth), **weighted))
        return self.targets.usual_score(self.loss.prediction(np, scores), truth, weights)


# What a scikit-learn scorer is shown: a model whose inputs are its scores, which are already known.


class _Regressor(RegressorMixin, BaseEstimator):
    def __init__(self, targets: Targets, loss: Loss) -> None:
        self.targets = targets
        self.loss = loss

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.targets.predict(X, self.loss)


class _Classifier(ClassifierMixin, BaseEstimator):
    def __init__(self, labels: Labels, loss: Loss) -> None:
        self.labels = labels
        self.loss = loss
        self.classes_ = labels.classes

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.labels.predict(X, self.loss)

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return X[:, 0] if X.shape[1] == 1 else X

    @available_if(lambda model: hasattr(model.loss, "probability"))
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.labels.probabilities(X, self.loss)

    @available_if(lambda model: hasattr(model.loss, "probability"))
    def predict_log_proba(self, X: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            logarithms: np.ndarray = np.log(self.predict_proba(X))
        return logarithms
