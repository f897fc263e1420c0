"""The estimators whose f is w . x + b."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from slopewise.data.encoding.flat import FlatEncoding, FlatSparseEncoding
from slopewise.data.encoding.quantities import Quantities
from slopewise.data.forms import Encoded
from slopewise.data.schema.schema import Schema
from slopewise.docstrings.composing import documented
from slopewise.docstrings.convex import LINEAR
from slopewise.docstrings.estimators import CLASSIFIER, REGRESSOR
from slopewise.errors import is_auto
from slopewise.estimator.classification import Classifier
from slopewise.estimator.lessons import Lesson
from slopewise.estimator.regression import Regressor
from slopewise.families.linear.convex import ConvexEstimator
from slopewise.host.blas import blas_threads
from slopewise.validation.predictor import Curve, PenaltyCurve, Traits

if TYPE_CHECKING:
    from slopewise.onnx.graph import Tensor

THREADED_NUMBERS = 500_000  # with fewer, BLAS's threads cost more than they give
ROWS_PER_WEIGHT = 50
FEW_NUMBERS = 20_000


def _is_asked_by_selector() -> bool:
    """scikit-learn's RFE and SelectFromModel take `coef_` to have a column for each input, and ask for nothing else.

    Ours has one for each level and word, and none for a column that is left out. They would keep the wrong columns.
    """
    asker = sys._getframe(2)  # noqa: SLF001 - the documented name
    return str(asker.f_globals.get("__name__")).startswith("sklearn.feature_selection")


def _terms(features: np.ndarray, schema: Schema | None) -> list[tuple[str, str]]:
    """Each feature's column, and which level, word or part of it that is."""
    known = {}
    for source in schema.used if schema else ():
        for name in source.output_names():
            known[name] = source.name, name.removeprefix(source.name).removeprefix(" =").removeprefix(":").strip()
    terms = []
    for name in features:
        marked = name if name in known else name.removesuffix(" is missing")
        column, level = known.get(marked, (marked, ""))
        terms.append((column, level if marked == name else f"{level} (missing)".lstrip()))
    return terms


@dataclass(kw_only=True, eq=False, repr=False)
class _LinearEstimator(ConvexEstimator):
    _traits: ClassVar[Traits] = Traits("a linear rule", cost=1, is_quick=True, is_additive=True)

    def _learn(self, lesson: Lesson) -> None:
        examples = lesson.examples
        with blas_threads(self.count_threads() if examples.inputs.size > THREADED_NUMBERS else 1):
            self._weights = self._solve(lesson, self._choose_alpha(lesson))
        self._loss = lesson.loss
        # With so many rows for each weight, the training rows' errors are those of new rows.
        is_ample = len(examples) >= ROWS_PER_WEIGHT * len(self._weights) and lesson.split.is_random
        held = self._held(lesson.validation or (examples if is_ample and not self._is_classification else None))
        is_cheap = is_auto(self.alpha) or examples.inputs.size < FEW_NUMBERS
        self._fit_on_held_rows(lesson, held, is_cheap, **self.choices())

    def _evaluate(self, inputs: Encoded) -> np.ndarray:
        return inputs @ self._weights[:-1] + self._weights[-1]

    def _export(self, inputs: Tensor) -> Tensor:
        return inputs @ self._weights[:-1] + self._weights[-1]

    def curves(self) -> list[Curve]:
        """The choice of alpha if there was one, and otherwise the solver's way."""
        if hasattr(self, "path_"):
            return [PenaltyCurve(self.path_, self.recipe_.alpha)]
        return super().curves()

    def _unscaled(self) -> np.ndarray:
        self._check_fitted()
        assert isinstance(self._columns, FlatEncoding | FlatSparseEncoding)
        weights = self._columns.unscaled(self._weights).T
        if not isinstance(self._targets, Quantities):
            return weights
        weights = weights * self._targets.scale[:, None]
        return weights[0] if self._targets.is_vector else weights

    @property
    def coef_(self) -> np.ndarray:
        """w in the inputs' own units: (outputs, features), or (features,) for a regressor whose y had one axis."""
        weights = self._unscaled()[..., :-1]
        if _is_asked_by_selector() and isinstance(self._columns, FlatEncoding):
            return self._columns.by_input_column(weights)
        return weights

    @property
    def intercept_(self) -> np.ndarray | float:
        """b, to go with `coef_`."""
        return self._unscaled().T[-1]

    @property
    def feature_names_(self) -> np.ndarray:
        """What each column of `coef_` multiplies: a number, a gap's mark, a level or a word."""
        self._check_fitted()
        return np.array(self._columns.output_names(), object)

    def coefficients(self) -> pd.DataFrame:
        """`coef_` by column and level, in the data's own units, with the intercept last.

        It has a column for each class or target. Of two classes, it has one, which speaks for the positive class.
        """
        weights = np.atleast_2d(self._unscaled()).T
        labels = self._labels
        names: list[object] = [column.name for column in self._target_columns]
        if labels and labels.outputs == 1:
            names = [labels.classes.tolist()[labels.positive]]
            weights = weights if labels.positive else -weights
        elif labels and not labels.several:
            names = labels.classes.tolist()
        if len(names) != weights.shape[1]:
            names = list(range(weights.shape[1]))
        terms = [*_terms(self.feature_names_, self.schema_), ("(intercept)", "")]
        return pd.DataFrame(weights, pd.MultiIndex.from_tuples(terms, names=["column", "level"]), names)


@documented(LINEAR, CLASSIFIER)
@dataclass(kw_only=True, eq=False, repr=False)
class LinearClassifier(Classifier, _LinearEstimator):
    """A linear rule for labels. It minimises mean loss(w . x + b, y) + alpha R(w), on scaled inputs.

    Args:
        loss: ... "auto" is "logistic", which makes it logistic regression.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True, as_frame=True)
        >>> model = sw.LinearClassifier(penalty="l1").fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.85
        True
        >>> model.coef_.shape
        (3, 13)
    """


@documented(LINEAR, REGRESSOR)
@dataclass(kw_only=True, eq=False, repr=False)
class LinearRegressor(Regressor, _LinearEstimator):
    """A linear rule for numbers. It minimises mean loss(w . x + b, y) + alpha R(w), on scaled inputs.

    At its defaults that is ridge regression, with alpha chosen by validation.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = sw.LinearRegressor().fit(X[:300], y[:300])
        >>> model.score(X[300:], y[300:]) > 0.4
        True
        >>> model.predict_interval(X[300:], level=0.9).shape
        (142, 2)
    """
