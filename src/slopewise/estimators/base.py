"""What every family shares: its arguments, the way from the user's data to examples, and back to predictions."""

from __future__ import annotations

import numbers
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin
from sklearn.exceptions import NotFittedError

from slopewise.data.columns import Column
from slopewise.data.targets import Labels, Quantities, as_targets
from slopewise.errors import check_whole, notify
from slopewise.estimators.files import Saveable
from slopewise.formulas.losses import Loss
from slopewise.formulas.parts import Part
from slopewise.jit.threads import available_cores
from slopewise.training.problem import Examples
from slopewise.training.situation import is_auto
from slopewise.training.splits import hold_out


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(Saveable, CallbackSupportMixin, BaseEstimator):
    """A family adds its own arguments, `fit`, and `_evaluate`; a front from `tasks` adds the predictions."""

    loss: Any = "auto"
    penalty: Any = "l2"
    alpha: float | str | None = "auto"
    scaling: str | None = "auto"
    kinds: Mapping[Any, str] | None = None
    validation_fraction: float | str | None = "auto"
    patience: int | str | None = "auto"
    scoring: Any = "auto"
    seconds: float | None = None
    n_threads: int | str = "auto"
    random_state: Any = None
    verbose: bool | int = False

    _saved: ClassVar[tuple[str, ...]] = "_encoding", "_targets", "_target_columns", "_loss"
    _part_kinds: ClassVar[dict[str, type[Part]]] = {}  # the arguments that take a part or its name
    _is_classification: ClassVar[bool]
    _dtype: ClassVar[type] = np.float32  # of the targets

    if TYPE_CHECKING:  # fitted attributes, which must not become arguments

        def _fitted(self) -> None:
            self._loss: Loss
            self._encoding: Any
            self._networks: list[Any]
            self.recipe_: Any
            self.history_: dict[str, list[float]]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_loss")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        arguments = super().get_params(deep=False)
        parts = {name: part for name, part in arguments.items() if deep and isinstance(part, Part)}
        return arguments | {f"{name}__{field}": x for name, part in parts.items() for field, x in part.fields().items()}

    def set_params(self, **arguments: Any) -> Self:
        """As in scikit-learn. `optimizer__momentum=0.9` replaces the part, given or named, with a changed copy."""
        changes: dict[str, dict[str, Any]] = {}
        for key in [key for key in arguments if "__" in key]:
            name, _, field = key.partition("__")
            changes.setdefault(name, {})[field] = arguments.pop(key)
        for name, fields in changes.items():
            part = arguments.get(name, getattr(self, name, None))
            if name not in self._part_kinds or part is None or is_auto(part):
                raise ValueError(f"{name}__{next(iter(fields))} needs {name} to be a part or its name, not {part!r}.")
            part = self._part_kinds[name].resolve(part, name)
            arguments[name] = part.from_fields(part.fields() | fields)
        return super().set_params(**arguments)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    @contextmanager
    def _unchanged_on_failure(self) -> Iterator[None]:
        """A fit that fails leaves the earlier model, or none. Ctrl-C is no failure: it leaves the best so far."""
        earlier = {name: value for name, value in vars(self).items() if "callback" not in name}
        try:
            yield
        except BaseException as error:
            if isinstance(error, Exception) or not self.__sklearn_is_fitted__():
                self._forget()
                self.__dict__.update(earlier)
            raise

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name in self._saved or (name[0] != "_" and name[-1] == "_")]:
            delattr(self, name)

    def _usual_loss(self) -> str:
        return "logistic" if self._is_classification else "squared"

    def _threads(self) -> int:
        if is_auto(self.n_threads):
            return available_cores()
        check_whole("n_threads, unless it is 'auto',", self.n_threads)
        return int(self.n_threads)

    def _seed(self) -> int:
        state = self.random_state
        if isinstance(state, np.random.Generator):
            return int(state.integers(2**31))
        if state is None or isinstance(state, np.random.RandomState):
            return int((state or np.random).randint(2**31 - 1))
        if not isinstance(state, numbers.Integral) or int(state) < 0:
            raise ValueError(f"random_state must be None, a generator or a whole number from 0, not {state!r}.")
        return int(state)

    def _note_columns(self, table: Any) -> None:
        self.n_features_in_ = int(np.prod(table.shape[1:]))
        if isinstance(table, pd.DataFrame) and all(isinstance(name, str) for name in table.columns):
            self.feature_names_in_ = table.columns.to_numpy(object)

    def _note_target_names(self, y: Any) -> None:
        """So that the command line can find them in a table."""
        names = getattr(y, "columns", [getattr(y, "name", None)])
        self._target_columns = tuple(Column(name) for name in names if isinstance(name, str) and name)

    @property
    def schema_(self) -> Any:
        """What each column of the training table was taken to be, or None if the input was no frame."""
        self._check_fitted()
        return self._encoding.schema

    def _encode(self, X: Any) -> Any:
        return self._encoding.transform(X, type(self).__name__)

    def _examples(self, inputs: Any, y: Any, sample_weight: Any, suffix: str = "") -> Examples:
        """The rows that have a target and some weight. `y` is the result of `_read_targets`."""
        (y, known), count = y, inputs.shape[0]
        if len(y) != count:
            raise ValueError(
                f"X{suffix} has {count:,} rows, but y{suffix} has {len(y):,}: inconsistent numbers of samples."
            )
        if not known.all():
            notify(f"{(~known).sum():,} of {count:,} rows have no target, and are left out.")
        targets, weights = self._targets.encode(y, known, self._dtype), None
        if sample_weight is not None:
            weights = np.asarray(sample_weight, np.float64) * (np.ones(count) if np.isscalar(sample_weight) else 1)
            if weights.shape != (count,) or not np.isfinite(weights).all() or weights.min() < 0:
                raise ValueError(f"sample_weight{suffix} must be {count:,} finite numbers that are not negative.")
        if getattr(self, "class_weight", None) is not None:
            weights = known * (1.0 if weights is None else weights)
            weights = weights * self._targets.weights_for(self.class_weight, targets, weights)
        rows = np.flatnonzero(known if weights is None else known & (weights > 0)).astype(np.int32)
        if not len(rows):
            raise ValueError("Sample weights must contain at least one non-zero number.")
        return Examples(inputs, targets, weights, rows)

    def _read_targets(self, y: Any) -> tuple[np.ndarray, np.ndarray]:
        return as_targets(y, type(self).__name__, one_column=self._is_classification)

    def _fit_targets(self, y: np.ndarray, loss: Loss, standardize: bool) -> None:
        targets: Any = Labels.fit(y) if self._is_classification else Quantities.fit(y, loss, standardize)
        self._targets = targets
        if self._is_classification:
            self.classes_ = self._targets.classes

    def _given_validation(self, X_val: Any, y_val: Any, sample_weight_val: Any) -> Examples | None:
        if (X_val is None) != (y_val is None) or (X_val is None and sample_weight_val is not None):
            raise ValueError("X_val and y_val must be given together.")
        if X_val is None:
            return None
        return self._examples(self._encode(X_val), self._read_targets(y_val), sample_weight_val, "_val")

    def _splits(
        self, examples: Examples, fraction: float | None, count: int, seed: int, groups: Any, times: Any
    ) -> list[list[Examples]]:
        """`count` different lists of training examples and, where there are enough rows, validation examples."""
        groups, times = [
            ranks_of(name, each, len(examples.targets)) for name, each in (("groups", groups), ("times", times))
        ]
        if not fraction:
            return [[examples]] * count
        strata = self._targets.strata(examples.targets)
        splits = [hold_out(examples.rows, fraction, seed, strata, groups, times, (k, count)) for k in range(count)]
        is_asked = not is_auto(self.validation_fraction)
        if not all(splits):
            if is_asked or groups is not None or times is not None:
                notify(
                    f"No rows are held out: {len(examples):,} rows are too few to split so. Training runs to its end."
                )
            return [[examples]] * count
        if is_asked and strata is not None and (single := np.flatnonzero(np.bincount(strata[examples.rows]) == 1)).size:
            notify(f"The class {self.classes_[single].tolist()[0]!r} has one row, so none of it is held out.")
        return [
            [Examples(examples.inputs, examples.targets, examples.weights, rows) for rows in x or ()] for x in splits
        ]

    def _scores(self, X: Any) -> np.ndarray:
        """f(x) for each row, with one column per output."""
        self._check_fitted()
        return self._evaluate(self._encode(X))

    def _evaluate(self, inputs: Any) -> np.ndarray:
        """`_scores` of encoded inputs."""
        raise NotImplementedError


def ranks_of(name: str, values: Any, count: int) -> np.ndarray | None:
    if values is None:
        return None
    ranks, _ = pd.factorize(pd.Series(np.asarray(values).ravel()), sort=True)
    if len(ranks) != count or ranks.min() < 0:
        raise ValueError(f"{name} must have one value, and no gap, for each of the {count:,} rows.")
    return ranks
