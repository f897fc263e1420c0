"""`Foreign`: another library's estimator as a `Predictor`, so that it gets our folds, scores and explanations."""

from __future__ import annotations

import copy
import inspect
import weakref
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from slopewise.data.cells import Cells
from slopewise.data.conventions import Conventions
from slopewise.data.encoding.contract import Settings
from slopewise.data.encoding.pixels import ImageEncoding
from slopewise.data.encoding.quantities import Link, per_exposure
from slopewise.data.encoding.targets import Costs, Labels
from slopewise.data.forms import NamedMatrix, UserData
from slopewise.data.inputs import are_images, as_inputs
from slopewise.data.readers.tables import find_column
from slopewise.data.schema.columns import Column, IgnoredColumn
from slopewise.data.schema.kinds import CategoryColumn, DateColumn, NumberColumn
from slopewise.data.schema.parts import is_sparse
from slopewise.data.schema.schema import Kinds, Schema
from slopewise.engine.formulas.losses import Logistic
from slopewise.errors import is_auto, quietly
from slopewise.estimator.saving import Saveable
from slopewise.host.cores import available_cores
from slopewise.host.writing import PathLike
from slopewise.validation import cuts
from slopewise.validation.answers import Answers
from slopewise.validation.judging import Scoring
from slopewise.validation.predictor import ONLY_CLASSIFIERS, Curve, Traits
from slopewise.validation.provenance import Provenance
from slopewise.validation.rows import Rows, make_folds
from slopewise.validation.trials import cross_validate

LEAST_PROBABILITY = 1e-300
CUT_FOLDS = 5
UNSAVED = "A model file holds no code, so it cannot hold another library's estimator. Save result.model with joblib."


@dataclass(frozen=True)
class Notes:
    """What we know of a fitted estimator, which it does not know itself."""

    labels: Labels | None
    schema: Schema | None = None
    features: tuple[object, ...] | None = None  # its own names for the used columns; None if it had none
    images: ImageEncoding | None = None
    target_columns: tuple[Column, ...] = ()
    provenance: Provenance | None = None
    takes_texts: bool = False  # a plain list of them, and no frame
    is_rate: bool = False
    outline: tuple[list[str], ...] = ()  # of the estimator as it then was: the user may fit it again


# Of the estimators that `train` has handed out. They stay the user's own objects, with nothing of ours attached.
_notes: weakref.WeakKeyDictionary[BaseEstimator, Notes] = weakref.WeakKeyDictionary()


@dataclass(eq=False, repr=False)
class Foreign(BaseEstimator):
    """The estimator gets every column but those whose kind is "ignored", and keeps its own seeds and threads."""

    estimator: BaseEstimator
    is_classification: bool
    takes_texts: bool = False
    kinds: Kinds | None = None
    positive: object = None
    threshold: float | str | None = None
    costs: Costs | None = None
    scoring: Scoring = "auto"
    n_threads: int | str = "auto"
    random_state: int | None = None
    verbose: bool = False

    @property
    def traits(self) -> Traits:
        """It may have threads of its own, and need not be safe in ours. Our drop-in perceptrons can be saved."""
        return Traits("", reads_cells=False, runs_alone=True, can_be_saved=isinstance(self.estimator, Saveable))

    @staticmethod
    def knows(estimator: BaseEstimator) -> bool:
        return estimator in _notes and _notes[estimator].outline == _outline_of(estimator)

    @staticmethod
    def around(estimator: BaseEstimator, sample: UserData = None, takes_texts: bool = False) -> Foreign:
        """An estimator that is already fitted. Unless we fitted it, it needs a `sample` of the inputs that it takes."""
        check_is_fitted(estimator)
        if Foreign.knows(estimator):
            notes = _notes[estimator]
        else:
            notes = replace(_notes_from(estimator, sample), takes_texts=takes_texts)
        model = Foreign(estimator, hasattr(estimator, "classes_"), notes.takes_texts)
        model.fitted = estimator
        model.notes = notes
        return model

    def count_threads(self) -> int:
        return available_cores() if isinstance(self.n_threads, str) else self.n_threads

    def copy_for_fold(self, **changes: object) -> Self:
        model: Self = clone(self)
        model.set_params(**changes)
        return model

    def fit_rows(self, rows: Rows, validation: Rows | None = None) -> None:
        rows = rows.in_memory()
        labels = None
        if self.is_classification:
            labels = Labels.fit(rows.y) if rows.classes is None else Labels.of(rows.classes)
            labels = self._steer(labels, self.positive, self.threshold, self.costs)
            if is_auto(self.threshold):
                labels = replace(labels, threshold=self._best_cut(rows, labels))
        notes = _notes_on(rows.X, labels, self.kinds)
        self.notes = replace(notes, takes_texts=self.takes_texts, is_rate=rows.exposure is not None)
        weights = rows.weights
        if rows.exposure is not None:  # scikit-learn's way: rates, which count by their exposure
            weights = rows.exposure * (1 if weights is None else weights)
        extras = {}
        if weights is not None:
            extras[_weights_keyword(self.estimator)] = weights
        if rows.split.groups is not None and _folds_by_groups(self.estimator):
            extras["groups"] = rows.split.groups
        fitted = clone(self.estimator)
        fitted.fit(self._own_inputs(rows.X).copy(), per_exposure(rows.y, rows.exposure).copy(), **extras)
        self.fitted = fitted
        self.notes = replace(self.notes, outline=_outline_of(fitted))

    def _best_cut(self, rows: Rows, labels: Labels) -> float:
        cuts.notify_of_usual_goal(labels, self.scoring)
        with quietly():
            folds = make_folds(rows, CUT_FOLDS, self.random_state or 0, is_classification=True)
        trial = cross_validate(self.copy_for_fold(threshold=0.5), folds)
        return cuts.best_cut(trial.predictions, self.scoring) or cuts.usual_cut(labels)

    def planned_link(self, has_exposure: bool) -> Link:
        """Its own is unknown. Rates are measured by Poisson's deviance."""
        return Link(power=1.0, is_rate=True) if has_exposure else Link()

    @property
    def link_(self) -> Link:
        return self.planned_link(self.notes.is_rate)

    def of_rates(self) -> Self:
        """A copy whose predictions are taken to be for one unit of exposure."""
        model: Self = copy.copy(self)
        model.notes = replace(self.notes, is_rate=not self.is_classification)
        return model

    def has_learned(self) -> bool:
        return False

    def _steer(self, labels: Labels, positive: object, threshold: float | str | None, costs: Costs | None) -> Labels:
        if threshold is not None and not hasattr(self.estimator, "predict_proba"):
            raise ValueError(f"threshold is a probability, and {self.describe()} gives none.")
        return labels.steered(positive, threshold, Logistic(), costs)

    def _own_inputs(self, X: UserData) -> UserData:
        """Each of its methods gets a copy of these, since a step with `copy=False` writes on them."""
        notes = self.notes
        if notes.images:
            pixels = notes.images.transform(X, self.describe())
            return pixels.reshape(len(pixels), -1)
        if isinstance(X, NamedMatrix):
            return sparse.csr_matrix(X)
        if not isinstance(X, pd.DataFrame):
            return X
        if notes.schema is None:
            return X.sparse.to_coo().tocsr() if is_sparse(X) else X.to_numpy()
        used = X[[cells.name for _, cells in notes.schema.match(X)]]
        if notes.takes_texts:
            return used.iloc[:, 0]
        if notes.features is None:
            return used.to_numpy()
        return used.set_axis(list(notes.features), axis=1)

    @property
    def schema_(self) -> Schema | None:
        return self.notes.schema

    @property
    def images_(self) -> ImageEncoding | None:
        return self.notes.images

    @property
    def labels_(self) -> Labels | None:
        return self.notes.labels

    @property
    def target_columns_(self) -> tuple[Column, ...]:
        return self.notes.target_columns

    @property
    def provenance_(self) -> Provenance | None:
        return self.notes.provenance

    def answer(self, X: UserData) -> Answers:
        inputs = self._own_inputs(X)
        predictions = np.asarray(self.fitted.predict(inputs.copy()))
        labels = self.labels_
        if labels is None:
            numbers = predictions.astype(np.float64)
            return Answers(numbers.reshape(len(numbers), -1), numbers)
        probabilities = self._probabilities(inputs)
        if labels.threshold is not None and probabilities is not None:
            predictions = labels.cut(probabilities, labels.threshold)
        elif not labels.several:
            predictions = predictions.ravel()
        return Answers(self._class_scores(inputs, labels, predictions, probabilities), predictions, probabilities)

    def _probabilities(self, inputs: UserData) -> np.ndarray | None:
        if not hasattr(self.fitted, "predict_proba"):
            return None
        found = self.fitted.predict_proba(inputs.copy())
        if isinstance(found, list):  # of several labels, each as two classes
            return np.column_stack([each[:, -1] for each in found])
        labels = self.labels_
        if labels is None or labels.several or found.shape[1] == len(labels.classes):
            return np.asarray(found, np.float64)
        probabilities = np.zeros((len(found), len(labels.classes)))  # its rows lacked a class
        probabilities[:, labels.numbers_of(np.asarray(self.fitted.classes_))] = found
        return probabilities

    def _class_scores(
        self, inputs: UserData, labels: Labels, predictions: np.ndarray, probabilities: np.ndarray | None
    ) -> np.ndarray:
        """The best that it has to rank rows by, in the order in which scikit-learn's AUC looks for it."""
        if hasattr(self.fitted, "decision_function"):
            scores = np.asarray(self.fitted.decision_function(inputs.copy()), np.float64).reshape(len(predictions), -1)
            if scores.shape[1] == labels.outputs:
                return scores
        if probabilities is None:
            return _signs(labels, predictions)
        if labels.several:
            return _log_odds(probabilities, 1 - probabilities)
        if labels.outputs == 1:
            return _log_odds(probabilities[:, 1:], probabilities[:, :1])
        return _log_odds(probabilities, 1.0)

    def remember(self, provenance: Provenance, target_columns: tuple[Column, ...]) -> None:
        self.notes = replace(self.notes, provenance=provenance, target_columns=target_columns)
        _notes[self.fitted] = self.notes

    def steered(self, positive: object, threshold: float | str | None, costs: Costs | None = None) -> Self:
        if self.labels_ is None:
            raise ValueError(ONLY_CLASSIFIERS)
        labels = self._steer(self.labels_, positive, threshold, costs)
        model: Self = copy.copy(self)
        model.notes = replace(self.notes, labels=labels)
        return model

    def describe(self) -> str:
        name = type(self.estimator).__name__
        return f"an {name}" if name[0] in "AEIO" else f"a {name}"

    def curves(self) -> list[Curve]:
        return []

    def save(self, path: PathLike) -> None:
        if not isinstance(self.fitted, Saveable):
            raise ValueError(UNSAVED)
        self.fitted.save(path)


def _outline_of(estimator: BaseEstimator) -> tuple[list[str], ...]:
    names = "classes_", "feature_names_in_", "n_features_in_"
    return tuple([str(each) for each in np.ravel(np.array(getattr(estimator, name, []), object))] for name in names)


def _weights_keyword(estimator: BaseEstimator) -> str:
    """A pipeline hands them to its last step. Other wrappers, such as a search, pass on what they get."""
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{_weights_keyword(last)}"
    takes_any = any(each.kind is each.VAR_KEYWORD for each in inspect.signature(estimator.fit).parameters.values())
    if not takes_any and not has_fit_parameter(estimator, "sample_weight"):
        raise ValueError(f"{type(estimator).__name__} takes no weights, which --sample-weight and --exposure need.")
    return "sample_weight"


def _folds_by_groups(estimator: BaseEstimator) -> bool:
    """Whether it is a search whose own folds need the groups."""
    folds = getattr(estimator, "cv", None)
    return bool(get_routing_for_object(folds).consumes("split", ["groups"]))


def _log_odds(yes: np.ndarray, no: np.ndarray | float) -> np.ndarray:
    odds: np.ndarray = np.log(np.maximum(yes, LEAST_PROBABILITY)) - np.log(np.maximum(no, LEAST_PROBABILITY))
    return odds


def _signs(labels: Labels, predictions: np.ndarray) -> np.ndarray:
    """1 for what is predicted, and -1 for the rest."""
    if labels.several:
        return np.where(predictions == 1, 1.0, -1.0)
    is_chosen = labels.numbers_of(predictions)[:, None] == np.arange(len(labels.classes))
    return np.where(is_chosen[:, -labels.outputs :], 1.0, -1.0)


def _notes_on(inputs: UserData, labels: Labels | None, kinds: Kinds | None) -> Notes:
    if are_images(inputs):
        sample = inputs[:1] if isinstance(inputs, list) else inputs  # an array's whole range is stored
        return Notes(labels, images=ImageEncoding.fit(sample, Settings())[0])
    if not isinstance(inputs, pd.DataFrame) or is_sparse(inputs):
        return Notes(labels)
    ignored = {find_column(inputs, name) for name, kind in (kinds or {}).items() if kind == "ignored"}
    conventions = Conventions.of(inputs)
    columns = [IgnoredColumn(str(name)) if name in ignored else _by_type(inputs[name], conventions) for name in inputs]
    features = tuple(name for name in inputs if name not in ignored)
    return Notes(labels, Schema(tuple(columns), conventions.has_header), features)


def _by_type(column: pd.Series, conventions: Conventions) -> Column:
    """Nothing is guessed, since the estimator reads the column itself. The kind only serves to explain it."""
    cells = Cells(column, conventions)
    if cells.is_numeric:
        return NumberColumn(str(column.name))
    if cells.is_datetime:
        return DateColumn(str(column.name))
    return CategoryColumn.fit(cells)


def _notes_from(estimator: BaseEstimator, sample: UserData) -> Notes:
    labels = None
    if hasattr(estimator, "classes_"):
        classes = estimator.classes_
        labels = Labels(np.arange(len(classes)), True) if isinstance(classes, list) else Labels(np.asarray(classes))
    inputs = as_inputs(sample)
    names = getattr(estimator, "feature_names_in_", None)
    if names is None or not isinstance(inputs, pd.DataFrame):
        return replace(_notes_on(inputs, labels, None), features=None)
    notes = _notes_on(inputs[[find_column(inputs, name) for name in names]], labels, None)
    return replace(notes, features=tuple(names))
