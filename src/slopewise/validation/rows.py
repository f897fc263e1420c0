"""A user's data as it was given, and its folds."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopewise.data.forms import UserData
from slopewise.data.inputs import are_images, as_inputs, count_rows, take_rows, view_rows
from slopewise.data.readers.streams import Stream
from slopewise.data.schema.schema import Schema
from slopewise.data.views import FramePart
from slopewise.errors import counted, notify
from slopewise.splits.split import Split

HELD_SHARE = 0.2
MOST_HELD_ROWS = 20_000
MOST_HELD_IMAGES = 5_000


@dataclass(frozen=True, eq=False)
class Rows:
    X: UserData  # a result of `as_inputs`
    y: np.ndarray
    numbers: np.ndarray  # each row's position in the data that it was taken from
    weights: np.ndarray | None = None
    split: Split = field(default_factory=Split)
    classes: np.ndarray | None = None  # those of the data that it was taken from, if it lacks any
    exposure: np.ndarray | None = None  # how long each row was at risk; y is then a total over that time

    @staticmethod
    def of(
        X: UserData, y: UserData, weights: UserData = None, split: Split | None = None, exposure: UserData = None
    ) -> Rows:
        inputs = as_inputs(X)
        targets = np.asarray(y)
        count = count_rows(inputs)
        if len(targets) != count:
            raise ValueError(f"X has {count:,} rows, but y has {len(targets):,}: inconsistent numbers of samples.")
        if weights is not None:
            weights = np.asarray(weights, np.float64) * np.ones(count)
        if exposure is not None:
            exposure = np.asarray(exposure, np.float64) * np.ones(count)
        return Rows(inputs, targets, np.arange(count, dtype=np.int32), weights, split or Split(), exposure=exposure)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_images(self) -> bool:
        return are_images(self.X)

    def take(self, rows: np.ndarray) -> Rows:
        return self._part(rows, take_rows(self.X, rows))

    def view(self, rows: np.ndarray) -> Rows:
        """For a fit. Those of a long frame stay where they lie."""
        return self._part(rows, view_rows(self.X, rows))

    def _part(self, rows: np.ndarray, inputs: UserData) -> Rows:
        weights = None if self.weights is None else self.weights[rows]
        exposure = None if self.exposure is None else self.exposure[rows]
        return Rows(inputs, self.y[rows], self.numbers[rows], weights, self.split.take(rows), self.classes, exposure)

    @property
    def is_streamed(self) -> bool:
        return isinstance(self.X, Stream)

    def places_of(self, part: Rows) -> np.ndarray:
        """Where the rows that were taken from these lie among them."""
        order = np.argsort(self.numbers)
        places: np.ndarray = order[np.searchsorted(self.numbers, part.numbers, sorter=order)].astype(np.int32)
        return places

    def with_classes(self, classes: np.ndarray) -> Rows:
        """A model that is fitted on these rows gets a score for each of the classes, though it never sees some."""
        if self.classes is None and len(pd.unique(self.y)) < len(classes):
            return replace(self, classes=classes)
        return self

    def sample(self, most: int) -> Rows:
        if len(self) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), most, replace=False)))

    def in_memory(self) -> Rows:
        if isinstance(self.X, Stream | FramePart):
            return replace(self, X=self.X.whole())
        return self

    def settled(self, schema: Schema | None) -> Rows:
        """With the spellings that all rows together showed, which a part of them may not show."""
        if schema and isinstance(self.X, FramePart):
            return replace(self, X=replace(self.X, frame=schema.settle(self.X.frame)))
        if schema is None or not isinstance(self.X, pd.DataFrame):
            return self
        return replace(self, X=schema.settle(self.X))


class Fold(NamedTuple):
    training: Rows
    held: Rows


def make_folds(data: Rows, count: int, seed: int, is_classification: bool) -> list[Fold]:
    """Up to `count` folds; 1 means a single holdout. They follow the split, and otherwise the classes."""
    has_classes = is_classification and data.y.ndim == 1
    classes = pd.factorize(data.y)[0].astype(np.int32) if has_classes else None
    rows = np.arange(len(data), dtype=np.int32)
    if count > 1:
        pairs = data.split.folds(rows, count, seed, classes)
    else:
        most = MOST_HELD_IMAGES if data.is_images else MOST_HELD_ROWS
        share = max(min(HELD_SHARE, most / len(data)), 2 / len(data))
        pair = data.split.hold_out(rows, share, seed, classes)
        pairs = [pair] if pair else []
    # From a single class nothing can be learned, which is worth showing only if there is no other fold.
    pairs = [pair for pair in pairs if pair.count_kept(classes) > 1] or pairs[-1:]
    if not pairs:
        needs = {"group": "groups", "time": "times"}.get(data.split.kind, "rows")
        raise ValueError(
            f"These {len(data):,} rows cannot be split into some to learn from and others to score on. That needs more "
            f"{needs}."
        )
    if len(pairs) < min(count, len(data)):
        notify(f"Only {len(pairs)} of the {count} folds can be made: the others would be empty, or have one class.")
    folds = [Fold(data.view(pair.kept), data.take(pair.held).in_memory()) for pair in pairs]
    if not has_classes:
        return folds
    labels = pd.unique(data.y)
    folds = [Fold(training.with_classes(labels), held) for training, held in folds]
    _notify_of_unlearned(folds)
    return folds


def _notify_of_unlearned(folds: list[Fold]) -> None:
    lacking = [fold for fold in folds if fold.training.classes is not None]
    labels = [label for training, held in lacking for label in held.y[~pd.Series(held.y).isin(training.y)].tolist()]
    if labels:
        notify(
            f"The score counts {counted(len(labels), 'held-out row')} of a class, such as {labels[0]!r}, that none of "
            "the rows learned from had. A model that is trained on all rows knows it."
        )
