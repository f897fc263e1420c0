"""`Predictor`: all that folds, scores, explanations and workflows may ask of a model.

Every estimator of rows implements it, and so does the wrapper round another library's estimator.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from slopewise.data.encoding.pixels import ImageEncoding
from slopewise.data.encoding.quantities import Link
from slopewise.data.encoding.targets import Costs, Labels
from slopewise.data.forms import UserData
from slopewise.data.schema.columns import Column
from slopewise.data.schema.schema import Schema
from slopewise.host.writing import PathLike
from slopewise.training.range_test import RangeTest
from slopewise.validation.answers import Answers
from slopewise.validation.provenance import Provenance

if TYPE_CHECKING:
    from slopewise.validation.rows import Fold, Rows
    from slopewise.validation.trials import Contest, Trial

ONLY_CLASSIFIERS = "--positive, --threshold and --cost are for classification."
NO_RATES = "The model was fitted without an exposure, so its predictions are no rates, and cannot be scaled by one."


@dataclass(frozen=True)
class Traits:
    """What a family can do, whatever it is fitted to."""

    words: str  # as in "Trained a network"
    cost: float = 3  # its part of a time budget that it shares with other families
    lighter: Mapping[str, object] = field(default_factory=dict)  # arguments that make a fold of many rows cheaper
    is_quick: bool = False  # so that a notice can afford to fit it again
    is_additive: bool = False  # its score is a sum of one term for each column
    reads_cells: bool = True  # a file's text, through a schema; otherwise it gets what `read_table` gives
    reads_streams: bool = False  # rows that stay on disk
    scores_itself: bool = False  # its fit makes folds, and `fit_rows` returns how it did on them
    runs_alone: bool = False  # its folds must not be fitted side by side
    can_be_saved: bool = True


class LearningCurve(NamedTuple):
    history: Mapping[str, Sequence[float]]
    member: str = ""  # of a blend


class PenaltyCurve(NamedTuple):
    path: Mapping[str, np.ndarray]
    chosen: float


Curve = LearningCurve | PenaltyCurve | RangeTest


class Predictor(Protocol):
    """The members whose names end in an underscore, `answer`, and those below it need a fitted model."""

    @property
    def traits(self) -> Traits: ...

    def get_params(self, deep: bool = True) -> dict[str, object]: ...

    def set_params(self, **arguments: object) -> Self: ...

    def has_learned(self) -> bool:
        """Whether a fit that Ctrl-C cut short left a model that is worth keeping."""

    def count_threads(self) -> int: ...

    def copy_for_fold(self, **changes: object) -> Self:
        """An unfitted, silent copy, with some arguments changed."""

    def planned_link(self, has_exposure: bool) -> Link:
        """What `link_` will be after a fit."""

    def fit_rows(self, rows: Rows, validation: Rows | None = None) -> Contest | None:
        """Fit. A model that scores itself returns how it and its members did on its folds."""

    @property
    def schema_(self) -> Schema | None:
        """What the columns mean, or None if the input was no frame."""

    @property
    def images_(self) -> ImageEncoding | None:
        """How pictures are read, or None for a model of a table."""

    @property
    def labels_(self) -> Labels | None:
        """The classes, or None for a model of numbers."""

    @property
    def link_(self) -> Link:
        """Whether its scores are logarithms, and its predictions rates."""

    @property
    def target_columns_(self) -> tuple[Column, ...]:
        """How to find and read the targets in a table. It is empty if they had no names."""

    @property
    def provenance_(self) -> Provenance | None:
        """What a workflow recorded of the training."""

    def answer(self, X: UserData) -> Answers:
        """The scores, predictions and probabilities of some rows, at once."""

    def remember(self, provenance: Provenance, target_columns: tuple[Column, ...]) -> None: ...

    def steered(self, positive: object, threshold: float | str | None, costs: Costs | None = None) -> Self:
        """A copy that looks for this class, from this probability, at these costs. None leaves any as it is."""

    def describe(self) -> str:
        """The model in a few words."""

    def curves(self) -> list[Curve]:
        """What is worth drawing of the way that the fit took."""

    def save(self, path: PathLike) -> None: ...


@runtime_checkable
class GivesIntervals(Protocol):
    def predict_interval(self, X: UserData, level: float = 0.9, *, exposure: UserData = None) -> np.ndarray: ...


@runtime_checkable
class HasMembers(Protocol):
    """A model whose members each hold out a fold, so that it can be scored without another fit."""

    def fit_members(self, rows: Rows, folds: Sequence[Fold] = ()) -> None: ...

    def members_trial(self, rows: Rows) -> Trial | None: ...


@runtime_checkable
class Chooses(Protocol):
    def choices(self) -> dict[str, object]:
        """The arguments that would spare a fit on like rows the search that this one made."""


@runtime_checkable
class ShowsWeights(Protocol):
    def get_weights(self) -> dict[str, np.ndarray]: ...


@runtime_checkable
class Apportions(Protocol):
    def exact_contributions(self, X: UserData, background: UserData, output: int) -> np.ndarray | None:
        """Each row's Shapley values by column of the training table; or None if it has no way to find them."""


@runtime_checkable
class Blends(Protocol):
    def terms(self) -> Sequence[tuple[float, Predictor]]:
        """The models whose scores, each times its factor, add up to its own but for a constant."""


@runtime_checkable
class ShowsCoefficients(Protocol):
    def coefficients(self) -> pd.DataFrame: ...
