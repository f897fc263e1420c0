"""`Fitted`: what a model of rows does once it has been fitted. It predicts, describes itself and is exported."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from sklearn.utils import Tags

from slopewise.data.encoding.contract import Encoding
from slopewise.data.encoding.pixels import ImageEncoding, images_of
from slopewise.data.encoding.quantities import Link, Quantities
from slopewise.data.encoding.targets import Costs, Labels, Targets
from slopewise.data.forms import Encoded, UserData
from slopewise.data.readers.streams import as_stream
from slopewise.data.schema.columns import Column
from slopewise.data.schema.schema import Schema
from slopewise.docstrings.composing import documented
from slopewise.docstrings.estimators import FOR_WORKFLOWS, METHODS
from slopewise.engine.formulas.losses import LogLink, Loss
from slopewise.estimator.model import Model
from slopewise.host.writing import PathLike
from slopewise.validation.answers import Answers
from slopewise.validation.intervals import Intervals
from slopewise.validation.predictor import ONLY_CLASSIFIERS, Curve, LearningCurve, Traits
from slopewise.validation.provenance import Provenance

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from slopewise.onnx.graph import Graph, Tensor


class _FittedAttributes:
    """They stand apart, since a dataclass would take them for arguments."""

    _encoding: Encoding
    _targets: Targets
    _target_columns: tuple[Column, ...]
    _loss: Loss
    _intervals: Intervals | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class Fitted(_FittedAttributes, Model):
    """It implements `Predictor`. `Estimator` adds the learning."""

    _saved: ClassVar[tuple[str, ...]] = "_encoding", "_targets", "_target_columns", "_loss", "_intervals"
    _traits: ClassVar[Traits] = Traits("a model")

    # What a family provides.

    def _evaluate(self, inputs: Encoded) -> np.ndarray:
        """f(x) for each encoded row, with one column per output."""
        raise NotImplementedError

    def _export(self, inputs: Tensor) -> Tensor:
        """`_evaluate`, on a tensor of an ONNX graph."""
        raise ValueError(f"A {type(self).__name__} cannot be exported to ONNX. Serve it with slopewise.load.")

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
    def link_(self) -> Link:
        """Whether a regressor's scores are logarithms, and its predictions rates. A classifier's is the plain one."""
        self._check_fitted()
        return self._link_under(self._loss)

    def _link_under(self, loss: Loss) -> Link:
        return self._targets.link_under(loss) if isinstance(self._targets, Quantities) else Link()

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

    @documented(FOR_WORKFLOWS)
    def answer(self, X: UserData) -> Answers:
        """The scores, the predictions and any probabilities of these rows, from one pass."""
        scores = self._scores(X)
        return Answers.of(self._targets, self._loss, scores)

    @documented(FOR_WORKFLOWS)
    def remember(self, provenance: Provenance, target_columns: tuple[Column, ...] = ()) -> None:
        """Keep what a workflow knows of the training, so that later ones can tell these rows from new ones."""
        super().remember(provenance)
        self._target_columns = target_columns

    @documented(FOR_WORKFLOWS)
    def steered(self, positive: object, threshold: float | str | None, costs: Costs | None = None) -> Self:
        """A copy that looks for this class, from this probability. Only a classifier has one."""
        raise ValueError(ONLY_CLASSIFIERS)

    @documented(FOR_WORKFLOWS)
    def exact_contributions(self, X: UserData, background: UserData, output: int) -> np.ndarray | None:
        """Each row's Shapley values by column of the training table; or None if this model has no way to find them."""
        self._check_fitted()
        if isinstance(self._targets, Quantities) and not self._loss.is_built_in():  # it may have any link
            return None
        found = self._apportion(X, background, output)
        if found is None or isinstance(self._targets, Labels) or isinstance(self._loss, LogLink):
            return found
        return found * float(self._targets.scale[output])

    def _apportion(self, X: UserData, background: UserData, output: int) -> np.ndarray | None:
        """`exact_contributions`, to one column of `_evaluate`."""
        return None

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

    @documented(METHODS)
    def to_onnx(self, path: PathLike, *, dtype: DTypeLike = "float64") -> None:
        """Write the model, with its preprocessing, as an ONNX file. It needs the `onnx` extra.

        It has one input, "input", for an array or images, or one for each column of a table; and the outputs
        "prediction" and, for a classifier, "probabilities". A model of rates also takes an exposure, if it is given
        one. docs/jobs/serving.md gives their types and shapes.
        """
        self._check_fitted()
        from slopewise.estimator.onnx import write_onnx

        column = self._provenance and self._provenance.exposure
        write_onnx(path, dtype, self._graph_scores, self._targets, self._loss, column.name if column else "exposure")

    def _graph_scores(self, graph: Graph) -> Tensor:
        return self._export(self._encoding.to_onnx(graph))

    def __slopewise_onnx__(self, graph: Graph) -> Tensor:
        """As a member of a blend: its scores, and for a regressor without its own centre and scale."""
        from slopewise.estimator.onnx import unscaled

        scores = self._graph_scores(graph)
        if isinstance(self._targets, Labels):
            return scores
        return unscaled(scores, self._targets, self._loss)
