"""What makes any family a classifier: labels, their probabilities and their weights."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from slopewise.data.encoding.targets import Costs, GivenTargets, Labels
from slopewise.data.forms import UserData
from slopewise.docstrings.composing import documented
from slopewise.docstrings.estimators import FOR_WORKFLOWS, METHODS
from slopewise.engine.formulas.losses import Loss
from slopewise.errors import given_or, is_auto, notify
from slopewise.estimator.base import Estimator, checked_weights
from slopewise.estimator.holdouts import Held, pooled, refitted
from slopewise.estimator.lessons import Call, Lesson
from slopewise.validation import cuts
from slopewise.validation.answers import Answers
from slopewise.validation.judging import Scoring
from slopewise.validation.predictions import Predictions
from slopewise.validation.trials import Trial

MOST_CUT_ROWS = 200_000
ENOUGH_ROWS = 200  # of the rarer class, to choose a threshold on


@dataclass(kw_only=True, eq=False, repr=False)
class _Arguments:
    class_weight: Mapping[Hashable, float] | str | None = None
    positive: object = None
    threshold: float | str | None = None
    costs: Costs | None = None


class Classifier(ClassifierMixin, _Arguments, Estimator):
    """It stands first among the bases of a family's classifier, which is a dataclass."""

    _is_classification: ClassVar[bool] = True
    _targets: Labels

    def _fit_targets(self, call: Call, given: GivenTargets, loss: Loss) -> None:
        """A class keeps its column though its rows have no weight."""
        labels = Labels.fit(given.values[given.known]) if call.classes is None else Labels.of(np.asarray(call.classes))
        self._targets = labels.steered(self.positive, self.threshold, loss, self.costs)
        self.classes_ = self._targets.classes
        if is_auto(self.threshold):
            cuts.notify_of_usual_goal(self._targets, self.scoring)

    # A threshold that is chosen.

    def _stopping_score(self) -> Scoring:
        """While the threshold is still to be chosen, a score at 0.5 says little."""
        if is_auto(self.threshold) and not cuts.ignores_the_cut(self.scoring):
            return "loss"
        return self.scoring

    def _fit_on_held_rows(self, lesson: Lesson, held: list[Held], is_cheap: bool = False, **fixed: object) -> None:
        if not is_auto(self.threshold):
            return
        found = self._predictions_of(held, lesson) if held else None
        if not lesson.validation and not lesson.call.is_streamed and not _are_enough(found, lesson):
            found = self._predictions_by_folds(lesson, fixed) or found
        self._choose_cut(found)

    def _predictions_of(self, held: list[Held], lesson: Lesson) -> Predictions:
        """They have the user's own weights. Class weights only steer the training."""
        rows, scores = pooled(held, MOST_CUT_ROWS)
        examples = held[0].examples
        given = lesson.call.sample_weight_val if lesson.validation else lesson.call.sample_weight
        weights = checked_weights(given, len(examples.targets), "")
        answers = Answers.of(self._targets, self._loss, scores)
        truth = self._targets.decode(examples.targets[rows])
        return Predictions.of(self._targets, answers, truth, None if weights is None else weights[rows])

    def _predictions_by_folds(self, lesson: Lesson, fixed: dict[str, object]) -> Predictions | None:
        if lesson.call.is_incremental:
            return None
        model = self.copy_for_fold(threshold=0.5, scoring=self._stopping_score(), **fixed)
        count = 1 if _count_rarer(lesson.examples.targets[lesson.examples.rows] > 0) >= 5 * ENOUGH_ROWS else 5
        trial = refitted(model, lesson, self._encoding.schema, count, self._seed_or(0), is_classification=True)
        return trial.predictions if trial else None

    def _choose_cut(self, found: Predictions | None) -> None:
        threshold = None if found is None else cuts.best_cut(found, self.scoring)
        if threshold is None:
            threshold = cuts.usual_cut(self._targets)
            notify(f"Too few rows of each class can be held out to choose a threshold, so it is {threshold:.3g}.")
        self._targets = replace(self._targets, threshold=threshold)

    def _with_honest_cuts(self, trial: Trial) -> Trial:
        return cuts.recut(trial, self.scoring) if is_auto(self.threshold) else trial

    @property
    def threshold_(self) -> float | None:
        """The probability from which the positive class is predicted; or None among more than two classes."""
        self._check_fitted()
        labels = self._targets
        if labels.outputs > 1 and not labels.several:
            return None
        return labels.threshold or 0.5

    # Weights and predictions.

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

    @documented(METHODS)
    def predict(self, X: UserData) -> np.ndarray:
        """Each row's label, as it was given; with several labels a row, 0 or 1 for each."""
        scores = self._scores(X)
        return self._targets.predict(scores, self._loss)

    @documented(METHODS)
    def decision_function(self, X: UserData) -> np.ndarray:
        """The scores: (rows,) for two classes, where the second is positive, and otherwise (rows, classes)."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @available_if(_gives_probabilities)
    @documented(METHODS)
    def predict_proba(self, X: UserData) -> np.ndarray:
        """(rows, classes), in the order of `classes_`. It exists only where the loss gives probabilities."""
        scores = self._scores(X)
        return self._targets.probabilities(scores, self._loss)

    @available_if(_gives_probabilities)
    @documented(METHODS)
    def predict_log_proba(self, X: UserData) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @documented(FOR_WORKFLOWS)
    def steered(self, positive: object, threshold: float | str | None, costs: Costs | None = None) -> Self:
        """A copy that looks for this class, from this probability, at these costs. None leaves any as it is."""
        self._check_fitted()
        labels = self._targets.steered(positive, threshold, self._loss, costs)
        if is_auto(self.threshold) and threshold is None and labels.positive != self._targets.positive:
            labels = replace(labels, threshold=1 - (labels.threshold or 0.5))  # the same decisions, from the other side
        model: Self = copy.copy(self)
        model._targets = labels
        model.set_params(positive=labels.classes.tolist()[labels.positive], costs=costs or self.costs)
        return model if threshold is None else model.set_params(threshold=threshold)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _count_rarer(is_second: np.ndarray) -> int:
    return int(min(is_second.sum(), (~is_second).sum()))


def _are_enough(found: Predictions | None, lesson: Lesson) -> bool:
    """Whether folds would add little to these held-out rows."""
    if found is None:
        return False
    return len(found.truth) > len(lesson.examples) / 2 or _count_rarer(found.truth == 1) >= ENOUGH_ROWS


def gives_probabilities(model: Classifier) -> bool:
    """For `available_if`, on a family's own methods that give probabilities."""
    return hasattr(model, "predict_proba")
