"""`Estimator`: the way from the user's rows to a family's examples."""

from __future__ import annotations

import math
import os
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from slopewise.data.encoding.contract import Encoding
from slopewise.data.encoding.pixels import images_of
from slopewise.data.encoding.quantities import Link
from slopewise.data.encoding.targets import GivenTargets, as_targets
from slopewise.data.forms import Encoded, NamedMatrix, UserData
from slopewise.data.inputs import as_inputs, count_rows, notify_of_unlike_indexes
from slopewise.data.readers.streams import Stream
from slopewise.data.schema.columns import Column
from slopewise.data.schema.kinds.encoded import Encoders
from slopewise.data.schema.schema import Kinds
from slopewise.data.views import FramePart
from slopewise.docstrings.composing import documented
from slopewise.docstrings.estimators import FOR_WORKFLOWS
from slopewise.engine.formulas.losses import Loss
from slopewise.errors import given_or, is_auto, notify
from slopewise.estimator.fitted import Fitted
from slopewise.estimator.holdouts import Held
from slopewise.estimator.lessons import Call, Lesson
from slopewise.estimator.observers import observing
from slopewise.host.writing import PathLike
from slopewise.training.checkpoints import Checkpoints
from slopewise.training.examples import Examples, Portion
from slopewise.training.loop import Budget, Observer
from slopewise.validation.judging import Judge, Scoring
from slopewise.validation.trials import Contest, Trial


def resolve_loss(loss: object, is_classification: bool) -> Loss:
    resolved = Loss.resolve(loss, "loss")
    task = "classification" if is_classification else "regression"
    if resolved.task not in (None, task):
        raise ValueError(f"The loss {type(resolved).__name__} is for {resolved.task}, not {task}.")
    return resolved


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(Fitted):
    """A family adds its arguments, `_fit_encoding`, `_learn` and `_evaluate`. `Classifier` or `Regressor` fronts it."""

    loss: Loss | str = "auto"
    scaling: str | None = "auto"
    kinds: Kinds | None = None
    text_model: PathLike | None = None
    picture_model: PathLike | None = None
    scoring: Scoring = "auto"

    _is_classification: ClassVar[bool]
    _dtype: ClassVar[type] = np.float32  # of the targets

    # What a family provides.

    def _fit_encoding(self, inputs: UserData, examples: Examples, call: Call) -> tuple[Encoding, Encoded]:
        """The encoding of a result of `_checked_inputs`, and those inputs encoded."""
        raise NotImplementedError

    def _learn(self, lesson: Lesson) -> Contest | None:
        """Set whatever `_evaluate` needs. A family that can stop half-way sets `_loss` as soon as it can predict."""
        raise NotImplementedError

    # What a front provides.

    def _usual_loss(self, has_exposure: bool = False) -> str:
        return "logistic" if self._is_classification else "squared"

    def _fit_targets(self, call: Call, given: GivenTargets, loss: Loss) -> None:
        raise NotImplementedError

    def _with_class_weights(
        self, weights: np.ndarray | None, targets: np.ndarray, known: np.ndarray
    ) -> np.ndarray | None:
        return weights

    def _encode_targets(self, given: GivenTargets, exposure: np.ndarray | None, suffix: str) -> np.ndarray:
        return self._targets.encode(given.values, given.known, self._dtype)

    def _fit_on_held_rows(self, lesson: Lesson, held: list[Held], is_cheap: bool = False, **fixed: object) -> None:
        """A regressor measures its intervals here, and a classifier may choose its threshold.

        Where a family held out too few rows, they fit it again on folds: unasked only if that `is_cheap`, and with
        the `fixed` arguments that this fit chose.
        """

    def _with_honest_cuts(self, trial: Trial) -> Trial:
        """For a trial on the rows that may have chosen this model's threshold."""
        return trial

    def _stopping_score(self) -> Scoring:
        return self.scoring

    def _link_for(self, loss: Loss, has_exposure: bool) -> Link:
        return Link()

    # From a call to a lesson.

    @property
    def _encoders(self) -> Encoders:
        for name in ("text_model", "picture_model"):
            if not isinstance(getattr(self, name), str | os.PathLike | None):
                raise ValueError(f"{name} must be a Hugging Face name or a folder, not {getattr(self, name)!r}.")
        return Encoders(self.text_model, self.picture_model)

    def _fit_checked(self, call: Call, budget: Budget) -> Contest | None:
        lesson = self._lesson(call, budget)
        contest = self._learn(lesson)
        if not self.__sklearn_is_fitted__():
            self._loss = lesson.loss
        return contest

    def _resolved_loss(self, has_exposure: bool) -> Loss:
        return resolve_loss(given_or(self.loss, self._usual_loss(has_exposure)), self._is_classification)

    @documented(FOR_WORKFLOWS)
    def planned_link(self, has_exposure: bool) -> Link:
        """What `link_` will be after a fit."""
        return self._link_for(self._resolved_loss(has_exposure), has_exposure)

    def _lesson(self, call: Call, budget: Budget) -> Lesson:
        loss = self._resolved_loss(call.exposure is not None)
        journal = self._open_checkpoints(call)
        is_resumed = journal is not None and journal.earlier is not None
        if journal and journal.earlier:
            self._forget()
            self.__dict__.update(journal.earlier.__slopewise_fields__()[1])
        continues = is_resumed or self._goes_on(call)
        given = self._read_targets(call.y)
        notify_of_unlike_indexes(call.X, call.y)
        if continues:
            examples = self._examples(self._encode(call.X), given, call.sample_weight, call.exposure)
        else:
            examples = self._start(call, given, loss)
        return Lesson(
            call=call,
            y=given.values,
            examples=examples,
            validation=self._given_validation(call),
            split=call.split(len(examples.targets)),
            loss=self._targets.adapt(loss),
            penalty=self._resolved_penalty(),
            seed=self._earlier_seed(journal) if continues else self._seed(),
            budget=budget,
            journal=journal,
            continues=continues,
        )

    def _open_checkpoints(self, call: Call) -> Checkpoints | None:
        return None

    def _goes_on(self, call: Call) -> bool:
        """Whether this call trains the present model further."""
        return False

    def _earlier_seed(self, journal: Checkpoints | None) -> int:
        assert journal
        return journal.seed

    def _start(self, call: Call, given: GivenTargets, loss: Loss) -> Examples:
        """Forget any earlier model, and fit the encodings of the targets and of the inputs."""
        self._forget()
        inputs = self._checked_inputs(call.X)
        _check_counts(count_rows(inputs), len(given.values), "")
        self._note_target_names(call.y)
        self._fit_targets(call, given, loss)
        examples = self._examples(inputs, given, call.sample_weight, call.exposure)
        self._encoding, encoded = self._fit_encoding(inputs, examples, call)
        self._note_columns(inputs)
        self.history_ = {}
        return replace(examples, inputs=encoded)

    def _checked_inputs(self, X: UserData) -> UserData:
        return as_inputs(X)

    def _standardizes_targets(self) -> bool:
        """Whether numbers to predict are brought to a mean of 0 and a deviation of 1, where the loss allows."""
        return self._dtype is np.float32

    def _evens_targets(self) -> bool:
        """Whether several that are not standardised are at least brought to one scale."""
        return False

    def _read_targets(self, y: UserData) -> GivenTargets:
        return as_targets(y, type(self).__name__, one_column=self._is_classification)

    def _note_target_names(self, y: UserData) -> None:
        """So that a workflow can find them in a table."""
        names = getattr(y, "columns", [getattr(y, "name", None)])
        self._target_columns = tuple(Column(name) for name in names if isinstance(name, str) and name)

    def _note_columns(self, inputs: UserData) -> None:
        images = images_of(self._encoding)
        table = inputs.sample if isinstance(inputs, Stream) else inputs
        if isinstance(table, FramePart):
            table = table.frame
        if images:
            self.n_features_in_ = math.prod(images.example)
        elif not isinstance(table, list):
            self.n_features_in_ = math.prod(table.shape[1:])
        if isinstance(table, pd.DataFrame) and all(isinstance(name, str) for name in table.columns):
            self.feature_names_in_ = table.columns.to_numpy(object)
        elif isinstance(table, NamedMatrix):
            self.feature_names_in_ = np.array(table.names, object)

    def _examples(
        self, inputs: Encoded, given: GivenTargets, sample_weight: UserData, exposure: UserData, suffix: str = ""
    ) -> Examples:
        """The rows that have a target and some weight. `suffix` ends the arguments' names, in errors."""
        count = count_rows(inputs)
        y, known = given
        _check_counts(count, len(y), suffix)
        if not known.all():
            notify(f"{(~known).sum():,} of {count:,} rows have no target, and are left out.")
        exposure = checked_exposure(exposure, count, suffix)
        targets = self._encode_targets(given, exposure, suffix)
        weights = self._with_class_weights(checked_weights(sample_weight, count, suffix), targets, known)
        if exposure is not None:
            weights = self.planned_link(has_exposure=True).weights_for(exposure) * (1 if weights is None else weights)
        rows = np.flatnonzero(known if weights is None else known & (weights > 0)).astype(np.int32)
        if not len(rows):
            raise ValueError("Sample weights must contain at least one non-zero number.")
        return Examples(inputs, targets, weights, rows, exposure)

    def _given_validation(self, call: Call) -> Examples | None:
        if call.X_val is not None:
            given = self._read_targets(call.y_val)
            return self._examples(self._encode(call.X_val), given, call.sample_weight_val, call.exposure_val, "_val")
        if call.sample_weight_val is not None:
            raise ValueError("X_val and y_val must be given together.")
        return None

    # What a family may use while it learns.

    def _portions(self, lesson: Lesson, fraction: float | None, count: int = 1) -> list[Portion]:
        """For each of `count` members: the user's validation rows, or else a `fraction` held out for it alone."""
        examples = lesson.examples
        if lesson.validation or not fraction:
            return [Portion(examples, lesson.validation)] * count
        strata = self._targets.strata(examples.targets)
        is_asked = not is_auto(self.validation_fraction)
        portions = []
        for turn in range(count):
            pair = lesson.split.hold_out(examples.rows, fraction, lesson.seed, strata, (turn, count))
            pair = pair and pair.keeping_every_class(strata)
            if pair is None:
                if is_asked or not lesson.split.is_random:
                    cause = f"{len(examples):,} rows are too few to split so"
                    notify(f"No rows are held out: {cause}. Training runs to its end.")
                return [Portion(examples)] * count
            portions.append(Portion(examples.only(pair.kept), examples.only(pair.held)))
        if is_asked and strata is not None and self._labels:
            singles = self._labels.classes[np.flatnonzero(np.bincount(strata[examples.rows]) == 1)].tolist()
            if singles:
                notify(f"The class {singles[0]!r} has one row, so none of it is held out.")
        return portions

    def _learns_again(self, lesson: Lesson, portions: list[Portion]) -> bool:
        """Whether the newest rows are held out only to choose the length of training, which then takes all rows."""
        return lesson.split.times is not None and not lesson.validation and portions[0].held is not None

    def _judge(self, loss: Loss) -> Judge:
        return Judge(self._targets, loss, given_or(self._stopping_score(), "loss"))

    def _observing(self, lesson: Lesson, epochs: int, score_name: str = "") -> AbstractContextManager[Observer]:
        return observing(self, lesson.call, epochs, score_name, shows_progress=bool(self.verbose))


def _check_counts(rows: int, targets: int, suffix: str) -> None:
    if rows != targets:
        raise ValueError(
            f"X{suffix} has {rows:,} rows, but y{suffix} has {targets:,}: inconsistent numbers of samples."
        )


def checked_weights(sample_weight: UserData, count: int, suffix: str) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, np.float64)
    if np.isscalar(sample_weight):
        weights = np.full(count, weights)
    if weights.shape != (count,) or not np.isfinite(weights).all() or weights.min() < 0:
        raise ValueError(f"sample_weight{suffix} must be {count:,} finite numbers that are not negative.")
    return weights


def checked_exposure(given: UserData, count: int, suffix: str = "", is_new: bool = False) -> np.ndarray | None:
    """A new row may have none, or a gap."""
    if given is None:
        return None
    exposure = np.array(given, np.float64)
    if exposure.ndim == 0:
        exposure = np.full(count, exposure)
    if exposure.shape != (count,):
        raise ValueError(f"exposure{suffix} must be one number, or {count:,} of them; its shape is {exposure.shape}.")
    is_bad = np.isinf(exposure) | (exposure < 0 if is_new else ~(exposure > 0))
    if is_bad.any():
        at = int(is_bad.argmax())
        least = "at least 0" if is_new else "above 0"
        raise ValueError(f"exposure{suffix} must be finite and {least}, but is {exposure[at]:g} at index {at}.")
    return exposure
