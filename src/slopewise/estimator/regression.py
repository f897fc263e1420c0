"""What makes any family a regressor: numbers, and intervals around them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from slopewise.data.encoding.quantities import Link, Quantities, per_exposure, times_exposure
from slopewise.data.encoding.targets import GivenTargets
from slopewise.data.forms import Encoded, UserData
from slopewise.docstrings.composing import documented
from slopewise.docstrings.estimators import FIT, METHODS
from slopewise.engine.formulas.losses import Loss
from slopewise.errors import check_choice, quietly
from slopewise.estimator.base import Estimator, checked_exposure, checked_weights
from slopewise.estimator.callbacks import with_callbacks
from slopewise.estimator.holdouts import Held, pooled, refitted, rows_of
from slopewise.estimator.lessons import Call, Lesson
from slopewise.validation.intervals import MOST_ROWS, Intervals, plain_columns
from slopewise.validation.predictor import NO_RATES
from slopewise.validation.trials import Trial

FOLDED_ROWS = 1_000  # a fifth of more rows is enough
FEW_HELD_ROWS = 100


@dataclass(kw_only=True, eq=False, repr=False)
class _Arguments:
    intervals: bool | str | None = "auto"
    log_target: bool = False


class Regressor(RegressorMixin, _Arguments, Estimator):
    """It stands first among the bases of a family's regressor, which is a dataclass."""

    _is_classification: ClassVar[bool] = False
    _targets: Quantities

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("intervals", self.intervals, ("auto", True, False, None))
        check_choice("log_target", self.log_target, (True, False))

    @with_callbacks
    @documented(FIT)
    def fit(
        self,
        X: UserData,
        y: UserData,
        sample_weight: UserData = None,
        *,
        X_val: UserData = None,
        y_val: UserData = None,
        sample_weight_val: UserData = None,
        groups: UserData = None,
        times: UserData = None,
        exposure: UserData = None,
        exposure_val: UserData = None,
    ) -> Self:
        """Train on these rows, and return the estimator.

        Args:
            exposure: How long each row was at risk, in any unit, of which y is the total. Its logarithm is added to the
                score, so the model learns a rate.
            exposure_val: That of the validation rows.
        """
        call = Call(X, y, sample_weight, X_val, y_val, sample_weight_val, groups, times, exposure, exposure_val)
        self._fit_guarded(call)
        return self

    def _usual_loss(self, has_exposure: bool = False) -> str:
        return "poisson" if has_exposure and not self.log_target else "squared"

    def _link_for(self, loss: Loss, has_exposure: bool) -> Link:
        return Link.of(loss, self.log_target, has_exposure)

    def _fit_targets(self, call: Call, given: GivenTargets, loss: Loss) -> None:
        counts = given.known
        link = self._link_for(loss, call.exposure is not None)
        link.refuse_outside(given.values, "at index {}".format)
        exposure = checked_exposure(call.exposure, len(counts))
        weights = checked_weights(call.sample_weight, len(counts), "")
        if weights is None or not weights[counts].any():
            weights = np.ones(len(counts))
        if exposure is not None:
            weights = weights * link.weights_for(exposure)
        counts = counts & (weights > 0)
        y = per_exposure(given.values, exposure)[counts]
        self._targets = Quantities.fit(y, loss, self._standardizes_targets(), link, weights[counts])
        if self._targets.outputs > 1 and self._evens_targets() and link.power is None:
            self._targets = Quantities.fit(y, loss, True, link).relative()

    def _encode_targets(self, given: GivenTargets, exposure: np.ndarray | None, suffix: str) -> np.ndarray:
        targets = self._targets
        if (targets.is_rate, targets.log_target) != (exposure is not None, self.log_target):
            raise ValueError("A model that is trained further needs an exposure and log_target just if it had them.")
        self.planned_link(targets.is_rate).refuse_outside(given.values, f"at index {{}} of y{suffix}".format)
        return targets.encode(per_exposure(given.values, exposure), given.known, self._dtype)

    @documented(METHODS)
    def predict(self, X: UserData, *, exposure: UserData = None) -> np.ndarray:
        """(rows,), or (rows, targets) if y had two axes. A model of rates gives totals if it gets an `exposure`."""
        scores = self._scores(X)
        rates = self._targets.predict(scores, self._loss)
        return times_exposure(rates, self._new_exposure(exposure, len(rates)))

    def _new_exposure(self, exposure: UserData, count: int) -> np.ndarray | None:
        if exposure is not None and not self._targets.is_rate:
            raise ValueError(NO_RATES)
        return checked_exposure(exposure, count, is_new=True)

    @documented(METHODS)
    def score(self, X: UserData, y: UserData, sample_weight: UserData = None, *, exposure: UserData = None) -> float:
        """R squared, as in scikit-learn."""
        predicted = self.predict(X) if exposure is None else self.predict(X, exposure=exposure)
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    # Intervals.

    @documented(METHODS)
    def predict_interval(self, X: UserData, level: float = 0.9, *, exposure: UserData = None) -> np.ndarray:
        """Low and high ends, in the units of y: (rows, 2), or (rows, targets, 2).

        They are conformal: measured on rows that were held out in `fit`, by its `groups` or `times` if it had any.
        A model of rates gives them for the total over the `exposure`, or else over one unit.

        Args:
            level: The share of new rows whose truth they are to hold, between 0 and 1.
        """
        self._check_fitted()
        if self._intervals is None:
            raise ValueError(
                "This model has no intervals, since too few rows were held out, or none, when it was fitted. Fit it "
                "with intervals=True (on the command line, train it with --interval)."
            )
        inputs = self._encode(X)
        rates = self._targets.predict(self._evaluate(inputs), self._loss)
        predicted = times_exposure(rates, self._new_exposure(exposure, len(rates)))
        ends = self._intervals.around(predicted.reshape(len(predicted), -1), self._plain_columns(inputs), level)
        return ends[:, 0] if predicted.ndim == 1 else ends

    def _plain_columns(self, inputs: Encoded) -> np.ndarray:
        return plain_columns(inputs)

    def _fit_on_held_rows(self, lesson: Lesson, held: list[Held], is_cheap: bool = False, **fixed: object) -> None:
        self._intervals = None
        if not self.intervals:
            return
        is_needed = self.intervals is True and len(rows_of(held)) < FEW_HELD_ROWS
        if is_needed or (is_cheap and not held and lesson.budget.used() < 0.5):
            self._intervals = self._intervals_by_folds(lesson, fixed)
        if held and self._intervals is None:
            self._intervals = self._intervals_from(held, None if lesson.validation else lesson.split.groups)

    def _intervals_from(self, held: list[Held], groups: np.ndarray | None) -> Intervals | None:
        rows, scores = pooled(held, MOST_ROWS)
        examples = held[0].examples
        predicted = self._targets.predict(scores, self._loss).reshape(scores.shape)
        truth = self._targets.decode(examples.targets[rows]).reshape(scores.shape)
        if examples.targets.dtype == np.float32 and not self.log_target:
            truth[np.abs(truth) < 1e-6 * self._targets.scale] = 0  # or a zero might come back as a negative number
        exposure = None if examples.exposure is None else examples.exposure[rows]
        return Intervals.fit(
            plain_columns(examples.inputs, rows),
            times_exposure(predicted, exposure),
            times_exposure(truth, exposure),
            None if groups is None else groups[rows],
            self.log_target,
        )

    def _intervals_by_folds(self, lesson: Lesson, fixed: dict[str, object]) -> Intervals | None:
        count = 5 if len(lesson.examples) <= FOLDED_ROWS else 1
        model = self.copy_for_fold(intervals=False, **fixed)
        trial = refitted(model, lesson, self._encoding.schema, count, self._seed_or(0), is_classification=False)
        if trial is None:
            return None
        return self._intervals_of_trial(trial, np.arange(len(trial)))

    def _intervals_of_trial(self, trial: Trial, rows: np.ndarray) -> Intervals | None:
        with quietly():
            columns = np.vstack([self._plain_columns(self._encode(attempt.held.X)) for attempt in trial.attempts])
        rows = rows[:: max(1, -(-len(rows) // MOST_ROWS))]
        predictions = trial.predictions
        groups = trial.split.take(rows).groups
        return Intervals.fit(columns[rows], predictions.guess[rows], predictions.truth[rows], groups, self.log_target)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
