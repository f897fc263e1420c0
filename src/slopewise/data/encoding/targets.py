"""What is predicted: class labels or numbers, and their way to and from a model's scores."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import column_or_1d

from slopewise.data.encoding.quantities import Quantities
from slopewise.data.forms import UserData, unmasked
from slopewise.data.spelling import case_matters, fold, key_of
from slopewise.engine.formulas import losses
from slopewise.errors import check_choice, check_number, is_auto, notify, suggestion
from slopewise.files.parts import Part
from slopewise.host.filters import one_at_a_time

MOST_CLASSES = 50_000
MISTAKES = "false_positive", "false_negative"
Costs = Mapping[str, float]


class GivenTargets(NamedTuple):
    values: np.ndarray
    known: np.ndarray  # for each row, whether it has all its targets


def _plain(y: UserData) -> UserData:
    """pandas' nullable and Arrow types as their plain twins: integers and booleans stay so where there is no gap."""
    if isinstance(y, pd.DataFrame) and any(map(_is_nullable, y.dtypes)):
        return np.column_stack([_plain(column) for _, column in y.items()])
    if not _is_nullable(getattr(y, "dtype", None)):
        return unmasked(y)
    if not pd.isna(y).any():
        return y.to_numpy(y.dtype.numpy_dtype)
    if y.dtype.kind == "f":
        return y.to_numpy(np.float64, na_value=np.nan)
    return y.to_numpy(object, na_value=None)


def _is_nullable(dtype: object) -> bool:
    return hasattr(dtype, "numpy_dtype") and getattr(dtype, "kind", "O") in "biuf"


@one_at_a_time
def as_targets(y: UserData, owner: str, one_column: bool) -> GivenTargets:
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None.")
    y = _plain(y)
    typed = y
    y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if y.dtype.kind == "U" and isinstance(typed, list | tuple) and pd.isna(np.array(typed, object)).any():
        y = np.array(typed, object)  # NumPy would write a NaN among words as "nan"
    if y.ndim not in (1, 2) or not y.size or y.dtype.kind == "c":
        cause = "Complex data not supported. " if y.dtype.kind == "c" else ""
        raise ValueError(f"{cause}y must hold one target, or one row of targets, per example; its shape is {y.shape}.")
    if one_column and y.shape[1:] == (1,):
        y = column_or_1d(y, warn=True)
    known = ~pd.isna(y).reshape(len(y), -1).any(axis=1)
    if not known.any():
        raise ValueError("Input y contains NaN. No row has a target.")
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise ValueError("Input y contains infinity or a value too large for dtype('float64').")
    return GivenTargets(y, known)


@dataclass(frozen=True, eq=False)
class Labels(Part):
    """Two classes share one score; more have one each. With `several`, a row may be in any number of them."""

    classes: np.ndarray
    several: bool = False
    positive: int = 1  # of two classes, the one that is looked for
    threshold: float | None = None  # on its probability; None predicts the likelier class
    costs: tuple[float, float] | None = None  # of a false positive, and of a false negative

    @staticmethod
    def fit(y: np.ndarray) -> Labels:
        if y.ndim == 2:
            if not np.isin(y, (0, 1)).all():
                raise ValueError("Unknown label type: with several labels a row, each column of y must hold 0 or 1.")
            if (y.sum(axis=1) == 1).all():
                notify(
                    "y looks one-hot, with exactly one 1 in each row, but a matrix is taken for several labels a row. "
                    "For one class a row, give the classes themselves: y.argmax(axis=1)."
                )
            return Labels(np.arange(y.shape[1]), several=True)
        distinct = pd.unique(y) if y.dtype.kind in "iufO" and y.dtype.isnative else np.unique(y)
        if distinct.dtype == object and not all(isinstance(label, str) for label in distinct):
            if any(isinstance(label, str) for label in distinct):
                raise ValueError("Unknown label type: y mixes text with other values. Convert it with astype(str).")
            if any(isinstance(label, tuple) for label in distinct):
                raise ValueError("Unknown label type: y holds tuples. Join each into one text, with astype(str).")
            distinct = np.array(distinct.tolist())
        if distinct.dtype.kind == "f" and (distinct != np.round(distinct)).any():
            raise ValueError("Unknown label type: continuous. To predict numbers, use a regressor (--task regression).")
        if len(distinct) < 2:
            raise ValueError(f"y has only one class, {distinct.tolist()[0]!r}. A classifier needs two or more.")
        if len(distinct) == len(y) > 100:
            raise ValueError("The target has a different value in each row, like an identifier. It cannot be learned.")
        if len(distinct) > MOST_CLASSES:
            raise ValueError(f"y has {len(distinct):,} classes, and the limit is {MOST_CLASSES:,}.")
        _notify_of_near_twins(distinct)
        return Labels(np.sort(distinct))

    @staticmethod
    def of(classes: np.ndarray) -> Labels:
        """From a list of them, and not from rows."""
        return Labels.fit(np.repeat(classes, 2))  # or many would look like an identifier

    @property
    def outputs(self) -> int:
        return 1 if len(self.classes) == 2 and not self.several else len(self.classes)

    def steered(
        self, positive: object, threshold: float | str | None, loss: losses.Loss, costs: Costs | None = None
    ) -> Labels:
        """With this positive label, threshold and costs. None leaves any as it is, and "auto" is only checked."""
        labels = self
        takes_threshold = self.outputs == 1 or (self.several and not is_auto(threshold))
        if (self.outputs > 1 and positive is not None) or (threshold is not None and not takes_threshold):
            raise ValueError(f"positive and threshold are for two classes, but there are {len(self.classes):,}.")
        if positive is not None:
            at = int(self.numbers_of(np.array([positive], object))[0])
            if at < 0:
                raise ValueError(f"positive is {positive!r}, but the labels are {self.classes.tolist()}.")
            labels = replace(labels, positive=at)
        if threshold is not None and not is_auto(threshold):
            check_number("threshold, unless it is 'auto',", threshold, 0, 1, "()")
            labels = replace(labels, threshold=float(threshold))
        if threshold is not None and not hasattr(loss, "probability"):
            raise ValueError(f"threshold is a probability, and the loss {type(loss).__name__} gives none.")
        if costs is not None:
            if self.outputs > 1:
                raise ValueError(f"costs are for two classes, but there are {len(self.classes):,}.")
            labels = replace(labels, costs=_checked_costs(costs))
        return labels

    def numbers_of(self, y: np.ndarray) -> np.ndarray:
        """Each label's position among the classes, matched by name; or -1."""
        codes, distinct = pd.factorize(y if y.dtype.kind in "iuO" and y.dtype.isnative else y.astype(object))
        exact = {label: at for at, label in enumerate(self.classes.tolist())}
        found = [exact.get(label, -1) for label in distinct.tolist()]
        if -1 in found:
            loose = {key_of(label): at for label, at in exact.items()}
            found = [exact.get(label, loose.get(key_of(label), -1)) for label in distinct.tolist()]
        return np.array([*found, -1], np.int32)[codes]

    def encode(self, y: np.ndarray, known: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        if y.shape[1:] != ((len(self.classes),) if self.several else ()):
            raise ValueError(f"y has the shape {y.shape}, unlike the y that the model was first fitted to.")
        if self.several:
            return np.where(y == 1, 1, -1).astype(dtype)
        numbers = self.numbers_of(y)
        if (strange := (numbers < 0) & known).any():
            label = y[strange].tolist()[0]
            raise ValueError(f"{label!r} is not one of the model's classes. {suggestion(label, self.classes.tolist())}")
        return (2 * numbers - 1 if self.outputs == 1 else numbers).astype(dtype)[:, None]

    def strata(self, targets: np.ndarray) -> np.ndarray | None:
        """Each row's class number."""
        return None if self.several else np.maximum(targets[:, 0], 0).astype(np.int32)

    def decode(self, targets: np.ndarray) -> np.ndarray:
        return (targets > 0).astype(int) if self.several else self.classes[self.strata(targets)]

    def predict(self, scores: np.ndarray, loss: losses.Loss) -> np.ndarray:
        if self.threshold is not None:
            return self.cut(self.probabilities(scores, loss), self.threshold)
        if self.several:
            return (scores > 0).astype(int)
        return self.classes[(scores[:, 0] > 0).astype(int) if self.outputs == 1 else scores.argmax(axis=1)]

    def cut(self, probabilities: np.ndarray, threshold: float) -> np.ndarray:
        """The positive class, or each of several labels, where its probability reaches the threshold."""
        passes = probabilities >= threshold
        if self.several:
            return passes.astype(int)
        return self.classes[np.where(passes[:, self.positive], self.positive, 1 - self.positive)]

    def probabilities(self, scores: np.ndarray, loss: losses.Loss) -> np.ndarray:
        shares = loss.probability(np, scores.astype(np.float64))  # type: ignore[attr-defined]
        if self.outputs == 1:
            return np.hstack([1 - shares, shares])
        return shares if self.several else shares / shares.sum(axis=1, keepdims=True)

    def usual_score(self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> float:
        """Accuracy; with several labels a row, of each label on its own."""
        if scores.shape[1] == targets.shape[1]:
            return float(np.average(((scores > 0) == (targets > 0)).mean(axis=1), weights=weights))
        return float(np.average(scores.argmax(axis=1) == targets[:, 0], weights=weights))

    def adapt(self, loss: losses.Loss) -> losses.Loss:
        """The logistic loss and the softmax are one loss, for two classes and for more."""
        if type(loss) in (losses.Logistic, losses.Softmax):
            kind = losses.Logistic if self.outputs == 1 or self.several else losses.Softmax
            return kind(loss.label_smoothing)  # type: ignore[attr-defined]
        return loss

    def weights_for(self, class_weight: object, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each row's factor. "balanced" gives every class the same total weight."""
        strata = self.strata(targets)
        if strata is None:
            raise ValueError("class_weight needs one label a row. With several, use sample_weight.")
        if isinstance(class_weight, str) and class_weight == "balanced":
            totals = np.bincount(strata, weights, len(self.classes))
            return (totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1))[strata]
        if not isinstance(class_weight, Mapping):
            raise ValueError(f"class_weight must be 'balanced', a dict by label, or None, not {class_weight!r}.")
        factors = np.ones(len(self.classes))
        for label, at in zip(class_weight, self.numbers_of(np.array(list(class_weight), object)), strict=True):
            if at < 0:
                raise ValueError(
                    f"class_weight has the key {label!r}, but the labels are {self.classes.tolist()[:50]}."
                )
            check_number(f"class_weight[{label!r}]", class_weight[label])
            factors[at] = class_weight[label]
        return factors[strata]


def _checked_costs(costs: Costs) -> tuple[float, float]:
    """A mistake that is not named costs 1."""
    if not isinstance(costs, Mapping):
        raise ValueError(f"costs must be a dict, such as {{'false_negative': 20}}, not {costs!r}.")
    for mistake, cost in costs.items():
        check_choice("A kind of mistake", mistake, MISTAKES)
        check_number(f"The cost of a {mistake}", cost, ends="()")
    false_positive, false_negative = (float(costs.get(mistake, 1)) for mistake in MISTAKES)
    return false_positive, false_negative


def _notify_of_near_twins(labels: np.ndarray) -> None:
    seen: dict[str, str] = {}
    for label in labels.tolist() if labels.dtype.kind in "OU" else ():
        other = seen.setdefault(fold(label).rstrip("."), label)
        if other != label and not case_matters(labels):
            difference = "case or spacing" if fold(label) == fold(other) else "a full stop"
            notify(
                f"The labels {other!r} and {label!r} differ only in {difference}, and are kept as two classes. If "
                "they are one, spell them alike."
            )
            return


Targets = Labels | Quantities
