"""`Estimator`: the way from the user's rows to a family's examples, and back. It implements `Predictor`."""

from __future__ import annotations

import math
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from slopewise.data.encoding.contract import Encoding
from slopewise.data.encoding.pixels import ImageEncoding, images_of
from slopewise.data.encoding.targets import GivenTargets, Labels, Targets, as_targets
from slopewise.data.forms import Encoded, NamedMatrix, UserData
from slopewise.data.inputs import as_inputs, count_rows, notify_of_unlike_indexes
from slopewise.data.readers.streams import Stream, as_stream
from slopewise.data.schema.columns import Column
from slopewise.data.schema.schema import Kinds, Schema
from slopewise.data.views import FramePart
from slopewise.engine.formulas.losses import Loss
from slopewise.errors import given_or, is_auto, notify
from slopewise.estimator.lessons import Call, Lesson
from slopewise.estimator.model import Model
from slopewise.estimator.observers import observing
from slopewise.host.writing import PathLike
from slopewise.training.checkpoints import Checkpoints
from slopewise.training.examples import Examples, Portion
from slopewise.training.loop import Budget, Observer
from slopewise.validation.answers import Answers
from slopewise.validation.intervals import Held, Intervals
from slopewise.validation.judging import Judge, Scoring
from slopewise.validation.predictor import Curve, LearningCurve, Traits
from slopewise.validation.provenance import Provenance
from slopewise.validation.trials import Contest

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from slopewise.onnx.graph import Graph, Tensor


def resolve_loss(loss: object, is_classification: bool) -> Loss:
    resolved = Loss.resolve(loss, "loss")
    task = "classification" if is_classification else "regression"
    if resolved.task not in (None, task):
        raise ValueError(f"The loss {type(resolved).__name__} is for {resolved.task}, not {task}.")
    return resolved


class _FittedAttributes:
    """They stand apart, since a dataclass would take them for arguments."""

    _encoding: Encoding
    _targets: Targets
    _target_columns: tuple[Column, ...]
    _loss: Loss
    _intervals: Intervals | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(_FittedAttributes, Model):
    """A family adds its arguments, `_fit_encoding`, `_learn` and `_evaluate`. `Classifier` or `Regressor` fronts it."""

    loss: Loss | str = "auto"
    scaling: str | None = "auto"
    kinds: Kinds | None = None
    scoring: Scoring = "auto"

    _saved: ClassVar[tuple[str, ...]] = "_encoding", "_targets", "_target_columns", "_loss", "_intervals"
    _traits: ClassVar[Traits] = Traits("a model")
    _is_classification: ClassVar[bool]
    _dtype: ClassVar[type] = np.float32  # of the targets

    # What a family provides.

    def _fit_encoding(self, inputs: UserData, examples: Examples, call: Call) -> tuple[Encoding, Encoded]:
        """The encoding of a result of `_checked_inputs`, and those inputs encoded."""
        raise NotImplementedError

    def _learn(self, lesson: Lesson) -> Contest | None:
        """Set whatever `_evaluate` needs. A family that can stop half-way sets `_loss` as soon as it can predict."""
        raise NotImplementedError

    def _evaluate(self, inputs: Encoded) -> np.ndarray:
        """f(x) for each encoded row, with one column per output."""
        raise NotImplementedError

    def _export(self, inputs: Tensor) -> Tensor:
        """`_evaluate`, on a tensor of an ONNX graph."""
        raise ValueError(f"A {type(self).__name__} cannot be exported to ONNX. Serve it with slopewise.load.")

    # What a front provides.

    def _usual_loss(self) -> str:
        return "logistic" if self._is_classification else "squared"

    def _fit_targets(self, call: Call, given: GivenTargets, loss: Loss) -> None:
        raise NotImplementedError

    def _with_class_weights(
        self, weights: np.ndarray | None, targets: np.ndarray, known: np.ndarray
    ) -> np.ndarray | None:
        return weights

    def _fit_intervals(self, lesson: Lesson, held: list[Held], is_cheap: bool = False, **fixed: object) -> None:
        """Only a regressor has any."""

    # From a call to a lesson.

    def _fit_checked(self, call: Call, budget: Budget) -> Contest | None:
        lesson = self._lesson(call, budget)
        contest = self._learn(lesson)
        if not self.__sklearn_is_fitted__():
            self._loss = lesson.loss
        return contest

    def _lesson(self, call: Call, budget: Budget) -> Lesson:
        loss = resolve_loss(given_or(self.loss, self._usual_loss()), self._is_classification)
        journal = self._open_checkpoints(call)
        is_resumed = journal is not None and journal.earlier is not None
        if journal and journal.earlier:
            self._forget()
            self.__dict__.update(journal.earlier.__slopewise_fields__()[1])
        continues = is_resumed or self._goes_on(call)
        given = self._read_targets(call.y)
        notify_of_unlike_indexes(call.X, call.y)
        if continues:
            examples = self._examples(self._encode(call.X), given, call.sample_weight)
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
        examples = self._examples(inputs, given, call.sample_weight)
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

    def _examples(self, inputs: Encoded, given: GivenTargets, sample_weight: UserData, suffix: str = "") -> Examples:
        """The rows that have a target and some weight. `suffix` ends the arguments' names, in errors."""
        count = count_rows(inputs)
        y, known = given
        _check_counts(count, len(y), suffix)
        if not known.all():
            notify(f"{(~known).sum():,} of {count:,} rows have no target, and are left out.")
        targets = self._targets.encode(y, known, self._dtype)
        weights = self._with_class_weights(checked_weights(sample_weight, count, suffix), targets, known)
        rows = np.flatnonzero(known if weights is None else known & (weights > 0)).astype(np.int32)
        if not len(rows):
            raise ValueError("Sample weights must contain at least one non-zero number.")
        return Examples(inputs, targets, weights, rows)

    def _given_validation(self, call: Call) -> Examples | None:
        if call.X_val is not None:
            given = self._read_targets(call.y_val)
            return self._examples(self._encode(call.X_val), given, call.sample_weight_val, "_val")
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
        return Judge(self._targets, loss, given_or(self.scoring, "loss"))

    def _observing(self, lesson: Lesson, epochs: int, score_name: str = "") -> AbstractContextManager[Observer]:
        return observing(self, lesson.call, epochs, score_name, shows_progress=bool(self.verbose))

    # Predicting.

    def _encode(self, X: UserData) -> Encoded:
        return self._encoding.transform(X, type(self).__name__)

    def _scores(self, X: UserData) -> np.ndarray:
        """f(x) for each row, with one column per output."""
        self._check_fitted()
        stream = as_stream(X)
        if stream is not None:
            return np.vstack([self._scores(chunk) for chunk in stream.chunks()])
        return self._evaluate(self._encode(X))

    # The rest of `Predictor`.

    @property
    def traits(self) -> Traits:
        """What this model can do."""
        return self._traits

    @property
    def schema_(self) -> Schema | None:
        """What each column of the training table was taken to be, or None if the input was no frame."""
        return self.encoding_.schema

    @property
    def encoding_(self) -> Encoding:
        """The way from rows to the numbers that this family reads."""
        self._check_fitted()
        return self._encoding

    @property
    def images_(self) -> ImageEncoding | None:
        """How pictures are sized, or None for a model of a table."""
        return images_of(self.encoding_)

    @property
    def labels_(self) -> Labels | None:
        """The classes, with the positive one and its threshold; or None for a regressor."""
        self._check_fitted()
        return self._labels

    @property
    def _labels(self) -> Labels | None:
        return self._targets if isinstance(self._targets, Labels) else None

    @property
    def n_outputs_(self) -> int:
        """How many scores a row gets. Two classes share one."""
        self._check_fitted()
        return self._targets.outputs

    @property
    def target_columns_(self) -> tuple[Column, ...]:
        """How to find and read the targets in a table. It is empty if they had no names."""
        self._check_fitted()
        return self._target_columns

    def answer(self, X: UserData) -> Answers:
        """The scores, the predictions and any probabilities of these rows, from one pass."""
        scores = self._scores(X)
        return Answers.of(self._targets, self._loss, scores)

    def remember(self, provenance: Provenance, target_columns: tuple[Column, ...] = ()) -> None:
        """Keep what a workflow knows of the training, so that later ones can tell these rows from new ones."""
        super().remember(provenance)
        self._target_columns = target_columns

    def steered(self, positive: object, threshold: float | None) -> Self:
        """A copy that looks for this class, from this probability. Only a classifier has one."""
        raise ValueError("--positive and --threshold are for classification.")

    def has_learned(self) -> bool:
        """Whether a fit that Ctrl-C cut short left a model that is worth keeping."""
        return self.__sklearn_is_fitted__() and bool(getattr(self, "history_", None))

    def describe(self) -> str:
        """The model in a few words."""
        return self.traits.words

    def curves(self) -> list[Curve]:
        """What a report draws of the way that the fit took."""
        if len(self.history_.get("loss", ())) > 1:
            return [LearningCurve(self.history_)]
        return []

    # scikit-learn, files and ONNX.

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_loss")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags

    def _check_loaded(self) -> None:
        with np.errstate(all="ignore"):
            if self._outputs_for(self._encode(self._encoding.blank_rows(1))) != {self._targets.outputs}:
                raise ValueError("its weights do not fit its targets")
            self._targets.predict(np.zeros((1, self._targets.outputs)), self._loss)

    def _outputs_for(self, inputs: Encoded) -> set[int]:
        """How many scores each part of the model gives, found without compiling anything."""
        return {self._evaluate(inputs).shape[1]}

    def __slopewise_prepare__(self, device: str, warm: bool) -> None:
        if warm:
            self._scores(self._encoding.blank_rows(1))

    def to_onnx(self, path: PathLike, *, dtype: DTypeLike = "float64") -> None:
        """Write the model, with its preprocessing, as an ONNX file. `dtype` is that of the inputs that are numbers.

        It has one input, "input", for an array or images, or one for each column of a table; and the outputs
        "prediction" and, for a classifier, "probabilities". docs/deployment.md gives their types and shapes.
        """
        self._check_fitted()
        from slopewise.estimator.onnx import write_onnx

        write_onnx(path, dtype, self._graph_scores, self._targets, self._loss)

    def _graph_scores(self, graph: Graph) -> Tensor:
        return self._export(self._encoding.to_onnx(graph))

    def __slopewise_onnx__(self, graph: Graph) -> Tensor:
        """As a member of a blend: a classifier's scores, or a regressor's predictions."""
        from slopewise.estimator.onnx import quantities

        scores = self._graph_scores(graph)
        if isinstance(self._targets, Labels):
            return scores
        return quantities(scores, self._targets, self._loss)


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
