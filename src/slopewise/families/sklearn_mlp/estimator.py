"""scikit-learn's multi-layer perceptrons, argument for argument, on our engine."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from sklearn import metrics
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.model_selection import train_test_split
from sklearn.utils import Tags, check_random_state, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from slopewise import nn, zoo
from slopewise.data.encoding.quantities import Quantities
from slopewise.data.encoding.targets import Labels
from slopewise.data.forms import Matrix, UserData
from slopewise.docstrings.composing import documented
from slopewise.docstrings.sklearn_mlp import MLP, MLP_METHODS
from slopewise.engine.backends import create_backend
from slopewise.engine.formulas import losses
from slopewise.estimator.saving import Saveable
from slopewise.families.network.architecture import Architecture
from slopewise.families.network.network import Network, Placement
from slopewise.families.sklearn_mlp.arguments import check_arguments
from slopewise.families.sklearn_mlp.divergence import Watch
from slopewise.families.sklearn_mlp.training import Epochs, Pace, as_float32, minimize
from slopewise.host.blas import blas_threads
from slopewise.host.cores import available_cores
from slopewise.host.filters import filters_lock, one_at_a_time
from slopewise.host.writing import PathLike
from slopewise.training.examples import Examples

if TYPE_CHECKING:
    from slopewise.onnx.graph import Graph, Tensor

ACTIVATIONS = {"identity": nn.Identity(), "logistic": nn.Sigmoid(), "tanh": nn.Tanh(), "relu": nn.ReLU()}
LOSSES = {
    "identity": losses.Squared(),
    "exp": losses.Poisson(),
    "logistic": losses.Logistic(),
    "softmax": losses.Softmax(),
}


def _is_stochastic(model: Perceptron) -> bool:
    if model.solver not in ("sgd", "adam"):
        raise AttributeError(
            f"partial_fit is only available for stochastic optimizers. {model.solver} is not stochastic."
        )
    return True


class _FittedAttributes:
    """They stand apart, since a dataclass would take them for arguments."""

    n_iter_: int
    t_: int
    loss_: float
    loss_curve_: list[float]
    # scikit-learn sets to None those that its kind of stopping does not use.
    best_loss_: Any
    best_validation_score_: Any
    validation_scores_: Any


@dataclass(eq=False, repr=False)
class Perceptron(_FittedAttributes, Saveable):
    """What the classifier and the regressor share."""

    hidden_layer_sizes: Sequence[int] | int = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 0.0001
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: int | np.random.RandomState | None = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: int | float = 10
    max_fun: int = 15000

    _saved: ClassVar[tuple[str, ...]] = "_labels", "_network", "_rate", "_stalled_epochs"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @documented(MLP_METHODS)
    def fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """Train until the loss, or the validation score, stops improving, or for `max_iter` epochs."""
        return self._run_epochs(X, y, sample_weight, incremental=False)

    def _targets(self, y: np.ndarray, is_first: bool, incremental: bool) -> tuple[np.ndarray, int, str]:
        """The encoded targets, the number of outputs, and the name of the output's activation."""
        raise NotImplementedError

    def _run_epochs(self, X: UserData, y: UserData, sample_weight: UserData, incremental: bool) -> Self:
        widths = check_arguments(self, incremental)
        is_first = not hasattr(self, "coefs_") or not (self.warm_start or incremental)
        with filters_lock:
            X, y = validate_data(
                self, X, y, accept_sparse=["csr", "csc"], multi_output=True, y_numeric=not is_classifier(self),
                dtype=(np.float64, np.float32), reset=is_first,
            )  # fmt: skip
            y = column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y
            targets, self.n_outputs_, self.out_activation_ = self._targets(y, is_first, incremental)
        examples = Examples(
            as_float32(X), targets, _weights(sample_weight, len(targets)), np.arange(len(targets), dtype=np.int32)
        )
        random = check_random_state(self.random_state)
        loss = LOSSES[self.out_activation_]
        if is_first:
            self._initialize([X.shape[1], *widths, self.n_outputs_], random, X.dtype)
        if is_first or not incremental:
            phi = zoo.mlp(*(len(bias) for bias in self.intercepts_[:-1]), activation=ACTIVATIONS[self.activation])
            self._network = Network(
                Architecture(phi, (1, 1, X.shape[1]), self.n_outputs_), create_backend("cpu", available_cores())
            )
            self._network.placement = Placement("cpu", available_cores())
            self._rate = self.learning_rate_init
        else:
            self._network.move_to("cpu", available_cores())
        # The arrays are the truth: users read and change them between calls.
        arrays = [array for pair in zip(self.coefs_, self.intercepts_, strict=True) for array in pair]
        self._network.write(dict(zip(self._network.parameters, arrays, strict=True)))
        if self.solver == "lbfgs":
            with blas_threads(1):  # its idle threads would spin on the cores that ours need
                self._adopt(minimize(self, self._network, examples, loss))
            self._refuse_infinite_weights()
            return self
        watch = Watch(examples, loss, self._forward)
        earlier = getattr(self, "loss_curve_", [])
        done = len(earlier)
        first_loss = earlier[0] if earlier else watch.present_loss()
        self._descend(examples, y, loss, random, incremental)
        self._refuse_infinite_weights()
        watch.check(first_loss, self.loss_curve_[done:], self.n_outputs_, self.learning_rate_init)
        return self

    def _refuse_infinite_weights(self) -> None:
        if not all(np.isfinite(array).all() for array in (*self.coefs_, *self.intercepts_)):
            raise ValueError(
                "Solver produced non-finite parameter weights. The input data may contain large values and need to be "
                "preprocessed, or learning_rate_init may be too large."
            )

    def _initialize(self, units: list[int], random: np.random.RandomState, dtype: DTypeLike) -> None:
        self.n_iter_ = 0
        self.t_ = 0
        self.n_layers_ = len(units)
        self.coefs_: list[np.ndarray] = []
        self.intercepts_: list[np.ndarray] = []
        for inputs, outputs in itertools.pairwise(units):
            bound = np.sqrt((2 if self.activation == "logistic" else 6) / (inputs + outputs))  # Glorot's
            self.coefs_.append(random.uniform(-bound, bound, (inputs, outputs)).astype(dtype))
            self.intercepts_.append(random.uniform(-bound, bound, outputs).astype(dtype))
        self.__dict__.pop("loss_curve_", None)

    def _adopt(self, arrays: dict[str, np.ndarray]) -> None:
        values = [array.astype(self.coefs_[0].dtype) for array in arrays.values()]
        self.coefs_ = values[::2]
        self.intercepts_ = values[1::2]

    def _descend(
        self, examples: Examples, y: UserData, loss: losses.Loss, random: np.random.RandomState, incremental: bool
    ) -> None:
        if not hasattr(self, "loss_curve_"):
            self.loss_curve_ = []
            self._stalled_epochs = 0
            self.validation_scores_ = [] if self.early_stopping else None
            self.best_validation_score_ = -np.inf if self.early_stopping else None
            self.best_loss_ = None if self.early_stopping else np.inf
        network = self._network
        best = [self._network.read()]
        validate = None
        if self.early_stopping:
            strata = examples.targets > 0 if is_classifier(self) and self.n_outputs_ == 1 else None
            kept, held = one_at_a_time(train_test_split)(
                examples.rows, test_size=self.validation_fraction, random_state=random, stratify=strata
            )
            if len(held) < 2:
                raise ValueError(
                    "The validation set is too small. Increase 'validation_fraction' or the size of your dataset."
                )
            weights = None if examples.weights is None else examples.weights[held]
            examples = Examples(examples.inputs, examples.targets, examples.weights, kept)

            def validate() -> float:
                scores = network.evaluate(examples.inputs, held)
                measure = one_at_a_time(metrics.accuracy_score if is_classifier(self) else metrics.r2_score)
                score = (
                    measure(y[held], self._predictions(scores), sample_weight=weights)
                    if np.isfinite(scores).all()
                    else np.nan
                )
                if score > self.best_validation_score_:
                    self.best_validation_score_ = score
                    best[0] = network.read()
                return score

        pace = Pace(self._rate, self._stalled_epochs)
        try:
            Epochs(self, network, examples, loss, pace).run(random, validate, incremental)
        except KeyboardInterrupt:
            warnings.warn("Training interrupted by user.", stacklevel=4)
        self._rate = pace.rate
        self._stalled_epochs = pace.stalled_epochs
        self._adopt(best[0] if self.early_stopping else network.read())

    def _scores(self, X: UserData) -> np.ndarray:
        """In NumPy, from `coefs_` as they are now and in their precision."""
        check_is_fitted(self, "coefs_")
        is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.shape[1:] == self.coefs_[0].shape[:1] and len(X)
        if not is_plain or hasattr(self, "feature_names_in_") or not np.isfinite(X.sum()):
            X = one_at_a_time(validate_data)(self, X, accept_sparse=["csr", "csc"], reset=False)
        return self._forward(X)

    def _forward(self, X: Matrix) -> np.ndarray:
        for weight, bias in zip(self.coefs_[:-1], self.intercepts_[:-1], strict=True):
            X = ACTIVATIONS[self.activation].value(np, X @ weight + bias)
        return X @ self.coefs_[-1] + self.intercepts_[-1]

    def _check_loaded(self) -> None:
        row = np.zeros((1, self.n_features_in_))
        self.predict(pd.DataFrame(row, columns=self.feature_names_in_) if hasattr(self, "feature_names_in_") else row)

    @documented(MLP_METHODS)
    def to_onnx(self, path: PathLike, *, dtype: DTypeLike = "float64") -> None:
        """Write the model as an ONNX file, whose one input is called "input". It needs the `onnx` extra."""
        check_is_fitted(self, "coefs_")
        from slopewise.estimator.onnx import write_onnx
        from slopewise.onnx.programs import through_formula

        def scores_in(graph: Graph) -> Tensor:
            x = graph.input("input", graph.numbers, self.n_features_in_).cast(np.float32)
            for weight, bias in zip(self.coefs_[:-1], self.intercepts_[:-1], strict=True):
                x = through_formula(ACTIVATIONS[self.activation].value, x @ weight + bias, len(bias))
            return (x @ self.coefs_[-1] + self.intercepts_[-1]).cast(np.float64)

        numbers = Quantities(np.zeros(self.n_outputs_), np.ones(self.n_outputs_), self.n_outputs_ == 1)
        write_onnx(path, dtype, scores_in, getattr(self, "_labels", numbers), LOSSES[self.out_activation_])

    def _predictions(self, scores: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @documented(MLP_METHODS)
    def predict(self, X: UserData) -> np.ndarray:
        """Each row's label or number, or row of them."""
        return self._predictions(self._scores(X))


def _weights(sample_weight: UserData, count: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = np.full(count, sample_weight, float) if np.isscalar(sample_weight) else np.asarray(sample_weight, float)
    if weights.shape != (count,) or not np.isfinite(weights).all():
        raise ValueError(f"sample_weight must be finite, with shape {(count,)}, but has shape {weights.shape}.")
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number.")
    return weights


@documented(MLP)
@dataclass(eq=False, repr=False)
class MLPClassifier(ClassifierMixin, Perceptron):
    """`sklearn.neural_network.MLPClassifier`, with the same arguments, defaults and fitted attributes.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> model = sw.MLPClassifier((16,), learning_rate_init=0.02, tol=1e-3, random_state=0).fit(X, y)
        >>> model.score(X, y) > 0.9, [weights.shape for weights in model.coefs_]
        (True, [(4, 16), (16, 3)])
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(_is_stochastic)
    @documented(MLP_METHODS)
    def partial_fit(self, X: UserData, y: UserData, sample_weight: UserData = None, classes: UserData = None) -> Self:
        """One epoch on these rows.

        Args:
            classes: All the labels that there will be. The first call needs them.
        """
        self._check_classes(y, classes)
        return self._run_epochs(X, y, sample_weight, incremental=True)

    @one_at_a_time
    def _check_classes(self, y: UserData, classes: UserData) -> None:
        if not hasattr(self, "classes_"):
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self._learn_classes(y if type_of_target(y).startswith("multilabel") else classes)
        elif classes is not None and not np.array_equal(self.classes_, unique_labels(classes)):
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit, was: {self.classes_!r}"
            )

    def _learn_classes(self, y: UserData) -> None:
        kind = type_of_target(y, input_name="y")
        if "multioutput" in kind:
            raise ValueError("Multioutput target data is not supported with label binarization")
        self.classes_ = unique_labels(y)
        self._labels = Labels(self.classes_, several=kind.startswith("multilabel"))

    def _targets(self, y: UserData, is_first: bool, incremental: bool) -> tuple[np.ndarray, int, str]:
        if not hasattr(self, "classes_") or not (self.warm_start or incremental):
            self._learn_classes(y)
        elif self.warm_start and set(unique_labels(y)) != set(self.classes_):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous call to fit. "
                f"Previously got {self.classes_}, `y` has {unique_labels(y)}"
            )
        labels = self._labels
        y = y.toarray() if hasattr(y, "toarray") else y
        if y.ndim == 1 and not np.isin(y, self.classes_).all():
            raise ValueError(
                f"`y` has classes not in `self.classes_`. "
                f"`self.classes_` has {self.classes_}. 'y' has {unique_labels(y)}."
            )
        exclusive = labels.outputs > 1 and not labels.several
        return labels.encode(y, np.ones(len(y), bool)), labels.outputs, "softmax" if exclusive else "logistic"

    def _predictions(self, scores: np.ndarray) -> np.ndarray:
        if len(self.classes_) == 1:
            return self.classes_.repeat(len(scores))
        return self._labels.predict(scores, LOSSES[self.out_activation_])

    @documented(MLP_METHODS)
    def predict_proba(self, X: UserData) -> np.ndarray:
        """(rows, classes), in the order of `classes_`."""
        scores = self._scores(X)
        return self._labels.probabilities(scores, LOSSES[self.out_activation_]).astype(scores.dtype, copy=False)

    @documented(MLP_METHODS)
    def predict_log_proba(self, X: UserData) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))


@dataclass(eq=False, repr=False)
class _WithLoss:
    loss: str = "squared_error"


@documented(MLP)
@dataclass(eq=False, repr=False)
class MLPRegressor(RegressorMixin, Perceptron, _WithLoss):
    """`sklearn.neural_network.MLPRegressor`, with the same arguments, defaults and fitted attributes.

    Args:
        loss: "squared_error", or "poisson" for counts.

    Examples:
        >>> import numpy as np
        >>> import slopewise as sw
        >>> X = np.linspace(-1, 1, 100)[:, None]
        >>> y = X[:, 0] ** 2
        >>> model = sw.MLPRegressor(hidden_layer_sizes=(16,), learning_rate_init=0.02, random_state=0).fit(X, y)
        >>> model.score(X, y) > 0.8
        True
    """

    @available_if(_is_stochastic)
    @documented(MLP_METHODS)
    def partial_fit(self, X: UserData, y: UserData, sample_weight: UserData = None) -> Self:
        """One epoch on these rows."""
        return self._run_epochs(X, y, sample_weight, incremental=True)

    def _targets(self, y: UserData, is_first: bool, incremental: bool) -> tuple[np.ndarray, int, str]:
        targets = as_float32(y).reshape(len(y), -1)
        return targets, targets.shape[1], "exp" if self.loss == "poisson" else "identity"

    def _predictions(self, scores: np.ndarray) -> np.ndarray:
        numbers = LOSSES[self.out_activation_].prediction(np, scores)
        return numbers[:, 0] if numbers.shape[1] == 1 else numbers
