"""What is predicted: class labels or numbers, and their way to and from a model's scores."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import column_or_1d

from slopewise.data.encoding.scaling import moments
from slopewise.data.forms import UserData, unmasked
from slopewise.data.spelling import case_matters, fold, key_of
from slopewise.engine.formulas import losses
from slopewise.errors import check_number, notify, suggestion
from slopewise.files.parts import Part
from slopewise.host.filters import one_at_a_time

MOST_CLASSES = 50_000
ROBUST_LOSSES = losses.Absolute, losses.Huber, losses.Quantile  # one wild target must not set their scale either
FAR = 5  # times the range of the middle four fifths: 13 deviations of normal values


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

    @staticmethod
    def fit(y: np.ndarray) -> Labels:
        if y.ndim == 2:
            if not np.isin(y, (0, 1)).all():
                raise ValueError("Unknown label type: with several labels a row, each column of y must hold 0 or 1.")
            return Labels(np.arange(y.shape[1]), several=True)
        distinct = pd.unique(y) if y.dtype.kind in "iufO" and y.dtype.isnative else np.unique(y)
        if distinct.dtype == object and not all(isinstance(label, str) for label in distinct):
            if any(isinstance(label, str) for label in distinct):
                raise ValueError("Unknown label type: y mixes text with other values. Convert it with astype(str).")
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

    def steered(self, positive: object, threshold: float | None, loss: losses.Loss) -> Labels:
        """With this label as the positive one, and this threshold. None leaves either as it is."""
        labels = self
        if self.outputs > 1 and (positive is not None or (threshold is not None and not self.several)):
            raise ValueError(f"positive and threshold are for two classes, but there are {len(self.classes):,}.")
        if positive is not None:
            at = int(self.numbers_of(np.array([positive], object))[0])
            if at < 0:
                raise ValueError(f"positive is {positive!r}, but the labels are {self.classes.tolist()}.")
            labels = replace(labels, positive=at)
        if threshold is not None:
            check_number("threshold", threshold, 0, 1, "()")
            if not hasattr(loss, "probability"):
                raise ValueError(f"threshold is a probability, and the loss {type(loss).__name__} gives none.")
            labels = replace(labels, threshold=float(threshold))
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


def _as_numbers(y: np.ndarray) -> np.ndarray:
    try:
        numbers = np.where(pd.isna(y), np.nan, y).astype(np.float64) if y.dtype == object else y.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"A regressor's targets must be numbers ({error}). To predict labels, use a classifier."
        ) from None
    return numbers.reshape(len(y), -1)


def without_far_values(numbers: np.ndarray) -> np.ndarray:
    """Each column, with any value that lies very far from most others brought back to that distance."""
    low, middle, high = np.quantile(numbers, (0.1, 0.5, 0.9), axis=0)
    reach = np.where(high > low, FAR * (high - low), np.inf)
    return np.clip(numbers, middle - reach, middle + reach)


@dataclass(frozen=True, eq=False)
class Quantities(Part):
    """The model learns (y - centre) / scale."""

    centre: np.ndarray
    scale: np.ndarray
    is_vector: bool  # whether y had one axis

    def __post_init__(self) -> None:
        if not self.centre.shape == self.scale.shape == (len(self.centre),):
            raise ValueError("the targets' centres and scales do not fit together")

    @staticmethod
    def fit(y: np.ndarray, loss: losses.Loss, standardize: bool) -> Quantities:
        """Targets are standardised only for losses that depend on the residual alone, whose minimiser then holds."""
        numbers = _as_numbers(y)
        if isinstance(loss, losses.Poisson) and (numbers < 0).any():
            raise ValueError(f"The Poisson loss is for counts, but y has {numbers.min():g}.")
        centre, scale, _ = moments(without_far_values(numbers) if isinstance(loss, ROBUST_LOSSES) else numbers)
        if not standardize or type(loss) not in (losses.Squared, losses.Absolute, losses.Huber, losses.Quantile):
            centre = np.zeros_like(centre)
            scale = np.ones_like(scale)
        elif isinstance(loss, losses.Huber):
            scale[:] = scale.max()  # one delta serves all targets
        return Quantities(centre, np.where(scale > 0, scale, 1.0), y.ndim == 1)

    def relative(self) -> Quantities:
        """Only the others' scales are brought to that of the largest target."""
        return replace(self, centre=np.zeros_like(self.centre), scale=self.scale / self.scale.max())

    @property
    def outputs(self) -> int:
        return len(self.centre)

    def encode(self, y: np.ndarray, known: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        numbers = _as_numbers(y)
        if numbers.shape[1] != self.outputs:
            raise ValueError(f"y has {numbers.shape[1]} targets, but the model was first fitted to {self.outputs}.")
        with np.errstate(over="ignore"):
            targets: np.ndarray = np.where(known[:, None], (numbers - self.centre) / self.scale, 0).astype(
                dtype, order="C"
            )
        if not np.isfinite(targets).all():
            raise ValueError("y holds infinity, or a number too large for float32.")
        return targets

    def strata(self, targets: np.ndarray) -> None:
        return None

    def decode(self, targets: np.ndarray) -> np.ndarray:
        numbers = targets * self.scale + self.centre
        return numbers[:, 0] if self.is_vector else numbers

    def predict(self, scores: np.ndarray, loss: losses.Loss) -> np.ndarray:
        return self.decode(loss.prediction(np, scores.astype(np.float64)))

    def usual_score(self, predictions: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> float:
        """R squared, averaged over the targets."""
        targets = targets.astype(np.float64)
        error = np.average((predictions - targets) ** 2, axis=0, weights=weights)
        spread = np.average((targets - np.average(targets, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
        return float(np.mean(1 - error / np.where(spread > 0, spread, 1)))

    def adapt(self, loss: losses.Loss) -> losses.Loss:
        """Huber's delta is in the units of y."""
        return replace(loss, delta=loss.delta / float(self.scale[0])) if type(loss) is losses.Huber else loss


Targets = Labels | Quantities
