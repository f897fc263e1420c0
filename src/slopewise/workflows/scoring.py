"""From a model to a trial on rows that it never saw, and from a trial to a `Result`."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from slopewise.assessment import coverage, scores, segments, sheets
from slopewise.assessment.result import Evidence, Result
from slopewise.assessment.segments import Segment
from slopewise.assessment.sheets import Sheet
from slopewise.errors import counted, quietly
from slopewise.splits.split import Split
from slopewise.validation import cuts
from slopewise.validation.predictor import Predictor
from slopewise.validation.rows import Fold
from slopewise.validation.trials import Trial, cross_validate
from slopewise.workflows import row_labels
from slopewise.workflows.datasets import Dataset
from slopewise.workflows.invocation import current_command
from slopewise.workflows.job import Job
from slopewise.workflows.models import as_given
from slopewise.workflows.sources import Name


def try_folds(model: Predictor, folds: Sequence[Fold], verbose: bool) -> Trial:
    """Fit the recipe of a fitted model again on each fold, with each column taken for what it was among all rows."""
    is_single = len(folds) == 1
    if verbose:
        plan = "without the held-out rows" if is_single else f"on {len(folds)} folds"
        print(f"Scoring: training again {plan}.", file=sys.stderr)

    def tell(done: int) -> None:
        print(f"\rScoring: fold {done} of {len(folds)}", end="\n" if done == len(folds) else "", file=sys.stderr)

    schema = model.schema_
    settled = [Fold(fold.training.settled(schema), fold.held.settled(schema)) for fold in folds]
    copy = copy_with_kinds(model, verbose=verbose and is_single)
    return cross_validate(copy, settled, tell if verbose and not is_single and sys.stderr.isatty() else None)


def copy_with_kinds(model: Predictor, verbose: bool) -> Predictor:
    if model.schema_ is None:
        return model.copy_for_fold(verbose=verbose)
    return model.copy_for_fold(verbose=verbose, kinds=model.schema_.kinds)


def introduce(model: Predictor, dataset: Dataset, file: Path | None = None) -> str:
    words = model.describe()
    if file:
        return f"{file.name}, {words}, on {dataset.describe(model)}."
    return f"{words[0].upper()}{words[1:]} on {dataset.describe(model)}."


@dataclass(frozen=True, eq=False)
class Scored:
    """A model, its trial, and the data that the trial's numbers point into."""

    model: Predictor
    trial: Trial
    dataset: Dataset
    split: Split
    folds: int = 1
    ends: np.ndarray | None = None  # of the trial's intervals
    is_by_members: bool = False

    @staticmethod
    def on_given_rows(model: Predictor, dataset: Dataset) -> Scored:
        trial = Trial.of(model, dataset.rows())
        predicted = math.prod(trial.answers.predictions.shape[1:])
        given = math.prod(dataset.truth.shape[1:])
        if predicted != given:
            raise ValueError(f"The model predicts {counted(predicted, 'target')}, but {dataset.source} has {given}.")
        return Scored(model, trial, dataset, Split(source=str(dataset.source)))

    def with_intervals(self, level: float | None) -> Scored:
        return self if level is None else replace(self, ends=coverage.intervals_of(self.trial, level))

    def with_chosen_cut(self, scoring: str | None) -> Scored:
        """For given rows. The model gets the threshold that is best on all, and each row that of the others."""
        labels = self.model.labels_
        assert labels
        cuts.notify_of_usual_goal(labels, scoring)
        threshold = cuts.best_cut(self.trial.predictions, scoring)
        if threshold is None:
            raise ValueError(f"A threshold cannot be chosen on {self.dataset.source}, which has only one class.")
        return replace(self, model=self.model.steered(None, threshold), trial=cuts.recut(self.trial, scoring))

    def _segments(self, names: Sequence[str]) -> list[Segment]:
        trial = self.trial
        return [each for by in self.dataset.by for each in segments.segments_of(trial, by.take(trial.numbers), names)]

    def _weighted_by(self) -> str:
        weights = self.dataset.weights
        if weights is None:
            return ""
        return weights.column.name if weights.column else "sample_weight"

    def result(self, job: Job, notices: list[str], introduction: Sequence[str] = ()) -> Result:
        """`notices` is the run's own list, which later steps may still add to."""
        names = self.dataset.target_names
        covered = None
        if self.ends is not None and job.interval is not None:
            covered = coverage.coverage_of(self.trial, self.ends, job.interval, names)
        schema = self.trial.model.schema_
        measured = scores.assess(self.trial, names, job.scoring, covered)
        labels = self.model.labels_
        if measured.cut and labels and labels.threshold:  # a fold's model may have chosen another
            measured = replace(measured, cut=measured.cut._replace(threshold=labels.threshold))
        return Result(
            model=as_given(self.model),
            predictions=self._predictions(job.keep),
            notices=notices,
            task=self.dataset.task,
            targets=names,
            source=job.source.name,
            rows=len(self.dataset),
            scored_rows=len(self.trial),
            columns=schema.kinds if schema else {},
            split=self.split,
            folds=self.folds,
            is_by_members=self.is_by_members,
            weighted_by=self._weighted_by(),
            measured=measured,
            by_segment=self._segments(list(measured.overall)),
            introduction=introduction,
            command=current_command(),
            evidence=Evidence(self.model, self.trial, self.dataset.rows(), self.dataset.row_names),
        )

    def _in_order(self) -> tuple[np.ndarray, np.ndarray, sheets.Columns]:
        """The trial's places in the data's order, the rows there, and their predictions."""
        order = np.argsort(self.trial.numbers)
        ends = None if self.ends is None else self.ends[order]
        columns = sheets.prediction_columns(self.model, self.trial.totals.take(order), ends)
        return order, self.trial.numbers[order], columns

    def _predictions(self, keep: Sequence[Name]) -> pd.DataFrame:
        _, rows, predicted = self._in_order()
        with quietly():
            copied = row_labels.copied_columns(self.dataset, rows, self.model, keep)
        return Sheet.of(copied, predicted, self.dataset.index[rows]).frame()

    def out_of_fold(self, keep: Sequence[Name]) -> Sheet:
        order, rows, predicted = self._in_order()
        folds = self.trial.predictions.folds[order] + 1
        actual = sheets.named_by_target("actual", self.dataset.target_names, self.dataset.truth[rows])
        labels = row_labels.with_row_names(self.dataset, rows, self.model, keep)
        return Sheet.of(labels, [("fold", folds), *actual, *predicted])
