"""What makes any family a classifier: labels, their probabilities and their weights."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from slopewise.data.encoding.targets import GivenTargets, Labels
from slopewise.data.forms import UserData
from slopewise.engine.formulas.losses import Loss
from slopewise.errors import given_or
from slopewise.estimator.base import Estimator
from slopewise.estimator.lessons import Call


@dataclass(kw_only=True, eq=False, repr=False)
class _Arguments:
    class_weight: Mapping[Hashable, float] | str | None = None
    positive: object = None
    threshold: float | None = None


class Classifier(ClassifierMixin, _Arguments, Estimator):
    """It stands first among the bases of a family's classifier, which is a dataclass."""

    _is_classification: ClassVar[bool] = True
    _targets: Labels

    def _fit_targets(self, call: Call, given: GivenTargets, loss: Loss) -> None:
        """A class keeps its column though its rows have no weight."""
        labels = Labels.fit(given.values[given.known]) if call.classes is None else Labels.of(np.asarray(call.classes))
        self._targets = labels.steered(self.positive, self.threshold, loss)
        self.classes_ = self._targets.classes

    def _with_class_weights(
        self, weights: np.ndarray | None, targets: np.ndarray, known: np.ndarray
    ) -> np.ndarray | None:
        if self.class_weight is None:
            return weights
        weights = np.where(known, 1.0 if weights is None else weights, 0.0)
        return weights * self._targets.weights_for(self.class_weight, targets, weights)

    def _gives_probabilities(self) -> bool:
        try:
            loss = getattr(self, "_loss", None) or Loss.resolve(given_or(self.loss, self._usual_loss()), "loss")
        except ValueError:
            return False
        if not hasattr(loss, "probability"):
            raise AttributeError(f"The loss {type(loss).__name__} gives no probabilities. Use decision_function.")
        return True

    def predict(self, X: UserData) -> np.ndarray:
        """Each row's label, as it was given; with several labels a row, 0 or 1 for each."""
        scores = self._scores(X)
        return self._targets.predict(scores, self._loss)

    def decision_function(self, X: UserData) -> np.ndarray:
        """The scores: (rows,) for two classes, where the second is positive, and otherwise (rows, classes)."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @available_if(_gives_probabilities)
    def predict_proba(self, X: UserData) -> np.ndarray:
        """(rows, classes), in the order of `classes_`."""
        scores = self._scores(X)
        return self._targets.probabilities(scores, self._loss)

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: UserData) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def steered(self, positive: object, threshold: float | None) -> Self:
        """A copy that looks for this class, from this probability. None leaves either as it is."""
        self._check_fitted()
        labels = self._targets.steered(positive, threshold, self._loss)
        model: Self = copy.copy(self)
        model._targets = labels
        return model.set_params(positive=labels.classes.tolist()[labels.positive], threshold=labels.threshold)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def gives_probabilities(model: Classifier) -> bool:
    """For `available_if`, on a family's own methods that give probabilities."""
    return hasattr(model, "predict_proba")
