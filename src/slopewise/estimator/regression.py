"""What makes any family a regressor: numbers, and intervals around them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from slopewise.data.encoding.targets import GivenTargets, Quantities
from slopewise.data.forms import Encoded, UserData
from slopewise.engine.formulas.losses import Loss
from slopewise.errors import check_choice, quietly
from slopewise.estimator.base import Estimator, checked_weights
from slopewise.estimator.lessons import Call, Lesson
from slopewise.validation.intervals import MOST_ROWS, Held, Intervals, plain_columns
from slopewise.validation.rows import make_folds
from slopewise.validation.trials import cross_validate

FOLDED_ROWS = 1_000  # a fifth of more rows is enough
FEW_HELD_ROWS = 100


@dataclass(kw_only=True, eq=False, repr=False)
class _Arguments:
    intervals: bool | str | None = "auto"


class Regressor(RegressorMixin, _Arguments, Estimator):
    """It stands first among the bases of a family's regressor, which is a dataclass."""

    _is_classification: ClassVar[bool] = False
    _targets: Quantities

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("intervals", self.intervals, ("auto", True, False, None))

    def _fit_targets(self, call: Call, given: GivenTargets, loss: Loss) -> None:
        counts = given.known
        weights = checked_weights(call.sample_weight, len(counts), "")
        if weights is not None and weights[counts].any():
            counts = counts & (weights > 0)
        y = given.values[counts]
        self._targets = Quantities.fit(y, loss, self._standardizes_targets())
        if self._targets.outputs > 1 and self._evens_targets():
            self._targets = Quantities.fit(y, loss, standardize=True).relative()

    def predict(self, X: UserData) -> np.ndarray:
        """(rows,), or (rows, targets) if y had two axes."""
        scores = self._scores(X)
        return self._targets.predict(scores, self._loss)

    def predict_interval(self, X: UserData, level: float = 0.9) -> np.ndarray:
        """Low and high ends that hold the truth for about this share of new rows: (rows, 2), or (rows, targets, 2).

        They are conformal: measured on rows that were held out in `fit`, by its `groups` or `times` if it had any.
        """
        self._check_fitted()
        if self._intervals is None:
            raise ValueError(
                "This model has no intervals, since too few rows were held out, or none, when it was fitted. Fit it "
                "with intervals=True (on the command line, train it with --interval)."
            )
        inputs = self._encode(X)
        predicted = self._targets.predict(self._evaluate(inputs), self._loss)
        ends = self._intervals.around(predicted.reshape(len(predicted), -1), self._plain_columns(inputs), level)
        return ends[:, 0] if predicted.ndim == 1 else ends

    def _plain_columns(self, inputs: Encoded) -> np.ndarray:
        return plain_columns(inputs)

    def _fit_intervals(self, lesson: Lesson, held: list[Held], is_cheap: bool = False, **fixed: object) -> None:
        """From the rows that the fit held out; or if there are few or none, by fitting again on folds.

        Those fits are made unasked only if they are cheap, and take the `fixed` arguments that this one chose.
        """
        self._intervals = None
        if not self.intervals:
            return
        count = len(np.unique(np.hstack([each.examples.rows for each in held]))) if held else 0
        if (self.intervals is True and count < FEW_HELD_ROWS) or (is_cheap and not held and lesson.budget.used() < 0.5):
            self._intervals = self._intervals_by_folds(lesson, fixed)
        if held and self._intervals is None:
            self._intervals = self._intervals_from(held, None if lesson.validation else lesson.split.groups)

    def _intervals_from(self, held: list[Held], groups: np.ndarray | None) -> Intervals | None:
        """A row that several members held out gets the mean of their scores."""
        step = -(-sum(len(each.examples) for each in held) // MOST_ROWS)
        numbers = np.hstack([each.examples.rows[::step] for each in held])
        found = np.vstack([each.score(np.arange(0, len(each.examples), step)) for each in held])
        rows, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
        totals = np.zeros((len(rows), self._targets.outputs))
        np.add.at(totals, places, found)
        predicted = self._targets.predict(totals / counts[:, None], self._loss).reshape(totals.shape)
        examples = held[0].examples
        truth = self._targets.decode(examples.targets[rows]).reshape(totals.shape)
        if examples.targets.dtype == np.float32:  # or a zero might come back as a tiny negative number
            truth[np.abs(truth) < 1e-6 * self._targets.scale] = 0
        columns = plain_columns(examples.inputs, rows)
        return Intervals.fit(columns, predicted, truth, None if groups is None else groups[rows])

    def _intervals_by_folds(self, lesson: Lesson, fixed: dict[str, object]) -> Intervals | None:
        schema = self._encoding.schema
        data = lesson.given_rows().view(lesson.examples.rows).settled(schema)
        seed = self._seed_or(0)
        kinds = schema.kinds if schema else self.kinds
        with quietly():
            try:
                folds = make_folds(data, 5 if len(data) <= FOLDED_ROWS else 1, seed, is_classification=False)
                model = self.copy_for_fold(kinds=kinds, intervals=False, random_state=seed, **fixed)
                model.set_params(seconds=lesson.budget.part(1 / len(folds)).seconds)
                trial = cross_validate(model, folds)
            except ValueError:  # the model itself is fine, though a part of its rows is too little to learn from
                return None
            columns = np.vstack([self._plain_columns(self._encode(fold.held.X)) for fold in folds])
        kept = slice(None, None, -(-len(columns) // MOST_ROWS))
        predictions = trial.predictions
        groups = trial.split.take(kept).groups
        return Intervals.fit(columns[kept], predictions.guess[kept], predictions.truth[kept], groups)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
