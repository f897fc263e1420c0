"""`Model`: the arguments that mean the same in every family, and the one way into `fit`."""

from __future__ import annotations

import numbers
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Bunch

from slopewise.data.forms import UserData
from slopewise.data.schema.columns import Column
from slopewise.docstrings.composing import documented
from slopewise.docstrings.estimators import FIT, FOR_WORKFLOWS
from slopewise.engine.formulas.penalties import Penalty
from slopewise.errors import check_number, check_whole, given_or, is_auto, notify
from slopewise.estimator.callbacks import CallbackSupportMixin, with_callbacks
from slopewise.estimator.lessons import Call
from slopewise.estimator.saving import Saveable
from slopewise.files.parts import Part
from slopewise.host.cores import available_cores
from slopewise.training.loop import Budget, History
from slopewise.validation.provenance import Provenance
from slopewise.validation.rows import Rows
from slopewise.validation.trials import Contest

_MORE_ROWS = "X_val", "y_val", "sample_weight_val", "groups", "times", "exposure", "exposure_val"  # keywords of `fit`


class _FittedAttributes:
    """They stand apart, since a dataclass would take them for arguments."""

    recipe_: Bunch
    history_: History
    _provenance: Provenance | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class Model(CallbackSupportMixin, _FittedAttributes, Saveable):
    """`Estimator` derives from it for families that predict from rows, and the CRF for sequences."""

    penalty: Penalty | str | None = "l2"
    alpha: float | str | None = "auto"
    validation_fraction: float | str | None = "auto"
    patience: int | str | None = "auto"
    seconds: float | None = None
    n_threads: int | str = "auto"
    random_state: int | np.random.Generator | np.random.RandomState | None = None
    verbose: bool | int = False

    _saved: ClassVar[tuple[str, ...]] = ("_provenance",)
    _part_kinds: ClassVar[dict[str, type[Part]]] = {}  # the arguments that take a part or its name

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
    ) -> Self:
        """Train on these rows, and return the estimator.

        Args:
            X: ... For a CRF, it is a list of sequences.
        """
        self._fit_guarded(Call(X, y, sample_weight, X_val, y_val, sample_weight_val, groups, times))
        return self

    @documented(FOR_WORKFLOWS)
    def fit_rows(self, rows: Rows, validation: Rows | None = None) -> Contest | None:
        """`fit`, for rows that carry their weights and their split."""
        if rows.classes is not None:
            return self._fit_guarded(Call.of(rows, validation))
        call = vars(Call.of(rows, validation))
        more = {name: call[name] for name in _MORE_ROWS if call[name] is not None}
        self.fit(rows.X, rows.y, rows.weights, **more)
        return None

    def _fit_guarded(self, call: Call) -> Contest | None:
        self._check_arguments()
        start = time.perf_counter()
        budget = self._start_budget()
        with self._unchanged_on_failure():
            contest = self._fit_checked(call, budget)
        taken = time.perf_counter() - start
        if self.seconds and taken > 1.2 * self.seconds + 1:
            notify(
                f"The fit took {taken:.1f} s, where {self.seconds:g} were allowed. Reading the rows, compiling for the "
                "first time and the least possible training cannot be cut short."
            )
        return contest

    def _fit_checked(self, call: Call, budget: Budget) -> Contest | None:
        raise NotImplementedError

    def _start_budget(self) -> Budget:
        return Budget(self.seconds)

    def __sklearn_is_fitted__(self) -> bool:
        raise NotImplementedError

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
        for name in self._fitted_attributes():
            delattr(self, name)

    @documented()
    def get_params(self, deep: bool = True) -> dict[str, object]:
        """The arguments by name, as in scikit-learn.

        Args:
            deep: Whether the fields of parts are there too, as in `optimizer__momentum`.
        """
        arguments: dict[str, object] = super().get_params(deep=False)
        for name, part in list(arguments.items()):
            if deep and isinstance(part, Part):
                arguments |= {f"{name}__{field}": value for field, value in part.fields().items()}
        return arguments

    @documented()
    def set_params(self, **arguments: object) -> Self:
        """Change some arguments, as in scikit-learn, and return the estimator.

        Args:
            **arguments: The new values. `optimizer__momentum=0.9` replaces the part, given or named, with a changed
                copy.
        """
        changes: dict[str, dict[str, object]] = {}
        for key in [key for key in arguments if "__" in key]:
            name, _, field = key.partition("__")
            changes.setdefault(name, {})[field] = arguments.pop(key)
        for name, fields in changes.items():
            given = arguments.get(name, getattr(self, name, None))
            if name not in self._part_kinds or given is None or is_auto(given):
                raise ValueError(f"{name}__{next(iter(fields))} needs {name} to be a part or its name, not {given!r}.")
            part = self._part_kinds[name].resolve(given, name)
            arguments[name] = part.from_fields(part.fields() | fields)
        super().set_params(**arguments)
        return self

    @documented(FOR_WORKFLOWS)
    def copy_for_fold(self, **changes: object) -> Self:
        """An unfitted copy that shows no progress and calls no callbacks, with some arguments changed."""
        model: Self = clone(self)
        model.set_params(**{"verbose": False} | changes)
        model.set_callbacks()
        return model

    @property
    def provenance_(self) -> Provenance | None:
        """What `slopewise.train` recorded of the training, or None for a model that was fitted directly."""
        self._check_fitted()
        return self._provenance

    @documented(FOR_WORKFLOWS)
    def remember(self, provenance: Provenance, target_columns: tuple[Column, ...] = ()) -> None:
        """Keep what a workflow knows of the training, so that later ones can tell these rows from new ones."""
        self._provenance = provenance

    def _check_arguments(self) -> None:
        self._check_given(check_number, "seconds", ends="()")
        self._check_given(check_number, "alpha")
        self._check_given(check_number, "validation_fraction", low=0, high=1)
        self._check_given(check_whole, "patience")

    def _check_given(self, check: Callable[..., None], *names: str, **limits: object) -> None:
        for name in names:
            value = getattr(self, name)
            if value is not None and not is_auto(value):
                check(name, value, **limits)

    def _resolved_penalty(self) -> Penalty | None:
        if self.penalty is None:
            return None
        return Penalty.resolve(given_or(self.penalty, "l2"), "penalty")

    def count_threads(self) -> int:
        """How many threads `n_threads` comes to."""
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

    def _seed_or(self, usual: int) -> int:
        """For choices that should not vary between runs, unless a seed says so."""
        return usual if self.random_state is None else self._seed()
