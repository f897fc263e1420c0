"""The estimators whose f is w . phi(x) + b, with the fixed phi that a kernel implies."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy import sparse

from slopewise.data.forms import Encoded, Matrix
from slopewise.docstrings.composing import documented
from slopewise.docstrings.convex import KERNEL
from slopewise.docstrings.estimators import CLASSIFIER, REGRESSOR
from slopewise.engine.formulas.losses import LogLink, Squared, per_output
from slopewise.engine.formulas.penalties import L2
from slopewise.errors import check_choice, check_number, check_whole, given_or, is_auto
from slopewise.estimator.classification import Classifier
from slopewise.estimator.lessons import Lesson
from slopewise.estimator.regression import Regressor
from slopewise.families.kernel import selection
from slopewise.families.kernel.features import Basis, KernelDesign
from slopewise.families.kernel.functions import KERNELS, Kernel
from slopewise.families.linear.convex import ConvexEstimator
from slopewise.host.blas import blas_threads
from slopewise.splits.copies import alike
from slopewise.training.examples import Examples
from slopewise.validation.predictor import Curve, Traits

if TYPE_CHECKING:
    from slopewise.onnx.graph import Tensor

EXACT_ROWS = 3_000  # up to so many, every row is a centre
MOST_CENTERS = 10_000
MOST_FEATURE_NUMBERS = 2.5e8
SAMPLE_ROWS = 800  # the kernel and alpha are chosen on so many
MOST_GRAM_WORK = 3e10  # multiplications; past it, conjugate gradients are faster than a factorisation
UNHURRIED_SECONDS = 10  # with fewer, the sample is smaller
HURRIED_OUTPUTS = 20
WORK_PER_SECOND = 1e10  # multiplications by one thread, on a modest CPU
RADIAL_WIDTHS = {"rbf": 0.7, "laplacian": 4}  # the first bandwidth that is tried, over the rows' spread


@dataclass(kw_only=True, eq=False, repr=False)
class _KernelEstimator(ConvexEstimator):
    kernel: str | Callable[[Matrix, Matrix], np.ndarray] = "auto"
    bandwidth: float | str = "auto"
    degree: int = 3
    n_centers: int | str = "auto"

    _saved: ClassVar[tuple[str, ...]] = ("_expansion",)
    _traits: ClassVar[Traits] = Traits("a kernel machine", cost=2, lighter={"n_centers": 1_200})

    def _check_arguments(self) -> None:
        super()._check_arguments()
        if not callable(self.kernel):
            check_choice("kernel, unless it is a function,", self.kernel, ("auto", *KERNELS))
        self._check_given(check_number, "bandwidth", ends="()")
        self._check_given(check_whole, "n_centers")
        check_whole("degree", self.degree)

    def _learn(self, lesson: Lesson) -> None:
        if lesson.penalty is not None and type(lesson.penalty) is not L2:
            raise ValueError("A kernel's features have no meaning one by one, so its penalty must be 'l2' or None.")
        with blas_threads(self.count_threads() if len(lesson.examples) > SAMPLE_ROWS else 1):
            distinct, sample = self._distinct(lesson)
            choice = self._choose_kernel(lesson, sample)
            alpha = self._alpha_for(lesson, sample, choice)
            basis, on_features = self._features(lesson, choice.kernel, distinct)
            tolerance = 2e-3 if isinstance(on_features.examples.inputs, KernelDesign) else None
            self._weights = basis.on_centres(self._solve(on_features, alpha, tolerance))
        self._expansion = basis.expansion
        self._loss = lesson.loss
        self.recipe_.update(kernel=choice.kernel.kind, bandwidth=choice.kernel.bandwidth, n_centers=len(basis))
        if choice.kernel.stretch is not None:
            self.recipe_.scaling = "minmax"
        is_cheap = is_auto(self.alpha) or len(lesson.examples) <= SAMPLE_ROWS
        self._fit_on_held_rows(lesson, self._held(lesson.validation), is_cheap, **self.choices())

    def choices(self) -> dict[str, object]:
        """The arguments that would spare a fit on like rows the search that this one made."""
        return {name: self.recipe_[name] for name in ("kernel", "bandwidth", "scaling")} | super().choices()

    def _distinct(self, lesson: Lesson) -> tuple[np.ndarray, Examples]:
        """One row of each kind in random order, and the first few as examples that carry their copies' weight."""
        examples = lesson.examples
        copies = alike(examples.inputs, examples.targets)[examples.rows]
        _, first, kinds = np.unique(copies, return_index=True, return_inverse=True)
        weights = np.zeros(len(examples.targets))
        weights[examples.rows[first]] = np.bincount(kinds, examples.own_weights())
        generator = np.random.default_rng(0 if self.random_state is None else lesson.seed)
        rows = generator.permutation(examples.rows[first])
        count = int(SAMPLE_ROWS * np.clip(lesson.budget.left() / UNHURRIED_SECONDS, 0.01, 1) ** (1 / 3))
        return rows, replace(examples, weights=weights, rows=rows[:count]).tamed_for(lesson.loss)

    def _choose_kernel(self, lesson: Lesson, sample: Examples) -> selection.Choice:
        x = sample.inputs[sample.rows]
        weights = sample.own_weights()
        assert weights is not None
        kinds = list(RADIAL_WIDTHS) if is_auto(self.kernel) else [self.kernel]
        origin = weights @ x / weights.sum() if str(kinds[0]) in RADIAL_WIDTHS and not sparse.issparse(x) else None
        stretches: list[np.ndarray | None] = [None]
        # Standard scaling blows up columns that are nearly always the same, such as an image's corners.
        if origin is not None and is_auto(self.scaling) and is_auto(self.bandwidth) and self.fit_intercept:
            ranges = np.ptp(_own_inputs(lesson.examples), axis=0)
            stretches.append(1 / np.where(ranges > 0, ranges, 1))
        kernels = []
        for stretch in stretches:
            spread = selection.spread_of(Kernel("linear", 1, 1, origin, stretch).prepare(x), weights)
            for kind in kinds:
                bandwidth = given_or(self.bandwidth, spread * RADIAL_WIDTHS.get(str(kind), 1))
                kernels.append(Kernel(kind, bandwidth, self.degree, origin, stretch))
        ridge = None
        if not is_auto(self.alpha) and type(lesson.loss) is Squared:
            ridge = float(self.alpha or 0) * lesson.examples.total_weight()
        targets = per_output(np, sample.targets[sample.rows], np.arange(self._targets.outputs))
        if not self._is_classification and self._targets.outputs > 1:  # or the largest would choose for all
            targets = targets / np.where(np.ptp(targets, axis=0) > 0, targets.std(axis=0), 1)
        if self.seconds:
            targets = targets[:, np.argsort(-targets.std(axis=0), kind="stable")[:HURRIED_OUTPUTS]]
        search = lesson.budget.part(0.25) if is_auto(self.bandwidth) else None
        return selection.choose(kernels, search, x, targets, weights, ridge, self.count_threads())

    def _alpha_for(self, lesson: Lesson, sample: Examples, choice: selection.Choice) -> float:
        if not is_auto(self.alpha) or not lesson.penalty:
            return self._choose_alpha(lesson)
        # The kernel's own choice left out one row at a time, under the squared loss.
        is_like_choice = type(lesson.loss) is Squared and not lesson.validation and lesson.split.is_random
        ridge = choice.ridge if is_like_choice else self._ridge_on_sample(lesson, sample, choice)
        return ridge / lesson.examples.total_weight()

    def _ridge_on_sample(self, lesson: Lesson, sample: Examples, choice: selection.Choice) -> float:
        """Alpha times the sample's weight. The path stays near what suits least squares."""
        rows = sample.rows
        total = sample.total_weight()
        centres = rows if type(lesson.loss) is Squared else rows[: SAMPLE_ROWS // 4]
        basis = Basis(choice.kernel, sample.inputs[centres], 1e-8, self.count_threads())
        features = basis.features(sample.inputs[rows])
        examples = Examples(features, sample.targets[rows], sample.own_weights(), np.arange(len(rows)))
        small = _on_features(basis, lesson, examples)
        # A loss with a kink has the units of y, where the squared loss has their square.
        unit = 1.0 if hasattr(lesson.loss, "curvature") or self._is_classification else examples.targets.std() or 1.0
        if isinstance(lesson.loss, LogLink):  # it bends as a power of the mean, where the squared loss bends by 1
            unit = (examples.mean(examples.targets.mean(axis=1)) or 1.0) ** (lesson.loss.power - 2)
        highest = 1 if lesson.split.times is None else 2
        alphas = choice.ridge / total / unit * 10.0 ** np.arange(highest, -3, -1)
        return self._choose_alpha(replace(small, split=lesson.split.take(rows)), alphas) * total

    def _features(self, lesson: Lesson, kernel: Kernel, distinct: np.ndarray) -> tuple[Basis, Lesson]:
        """The basis, and the lesson with its features as inputs."""
        examples = lesson.examples
        loss = lesson.loss
        rows = len(examples)
        is_smooth = loss.is_built_in() and hasattr(loss, "curvature") and not hasattr(loss, "kink")
        can_stream = is_smooth and is_auto(self.solver) and kernel.kind in ("rbf", "laplacian")
        most = min(40 * math.sqrt(rows), MOST_CENTERS) if can_stream else min(EXACT_ROWS, MOST_FEATURE_NUMBERS / rows)
        usual = len(distinct) if len(distinct) <= EXACT_ROWS else max(most, 200)
        grams = 1 if type(loss) is Squared else 5 * self._targets.outputs
        count = given_or(self.n_centers, int(min(usual, self._affordable_centres(lesson, grams))))
        is_exact = count >= len(distinct)
        basis = Basis(kernel, examples.inputs[distinct[:count]], 1e-11 if is_exact else 1e-6, self.count_threads())
        if can_stream and grams * rows * len(basis) ** 2 > MOST_GRAM_WORK and (not is_exact or grams > 1):
            design = KernelDesign(basis, _own_inputs(examples), self.fit_intercept)
            return basis, replace(lesson, examples=replace(examples, inputs=design))
        return basis, _on_features(basis, lesson, replace(examples, inputs=basis.features(examples.inputs)))

    def _affordable_centres(self, lesson: Lesson, grams: int) -> float:
        """m centres take about rows (m^2 (2 + grams) + m (200 + 4 outputs)) multiplications."""
        work = 0.7 * lesson.budget.left() * WORK_PER_SECOND * self.count_threads() / len(lesson.examples)
        half = (100 + 2 * self._targets.outputs) / (2 + grams)
        return max(math.sqrt(half**2 + work / (2 + grams)) - half, 20)

    def _evaluate(self, inputs: Encoded) -> np.ndarray:
        return self._expansion.scores(inputs, self._weights, self.count_threads())

    def _export(self, inputs: Tensor) -> Tensor:
        from slopewise.families.kernel.onnx import kernel_scores

        return kernel_scores(self._expansion, self._weights, inputs)

    def curves(self) -> list[Curve]:
        """None: its path of alphas is on a sample, and its solver takes few steps."""
        return []


def _own_inputs(examples: Examples) -> Matrix:
    """Those of its rows, with no copy if they are all."""
    return examples.inputs if len(examples) == examples.inputs.shape[0] else examples.inputs[examples.rows]


def _on_features(basis: Basis, lesson: Lesson, examples: Examples) -> Lesson:
    """The lesson on these examples of features, with the features of its validation rows."""
    held = lesson.validation
    if held is not None:
        held = replace(held, inputs=basis.features(held.inputs))
    return replace(lesson, examples=examples, validation=held)


@documented(KERNEL, CLASSIFIER)
@dataclass(kw_only=True, eq=False, repr=False)
class KernelClassifier(Classifier, _KernelEstimator):
    """A kernel machine for labels. It minimises mean loss(f(x), y) + alpha |f|^2 / 2, in the kernel's own norm.

    Args:
        kernel: ...
        loss: ... "auto" is "squared". "logistic" gives probabilities, and is what "auto" means with a `threshold`.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import make_circles
        >>> X, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
        >>> model = sw.KernelClassifier().fit(X[:100], y[:100])
        >>> model.score(X[100:], y[100:]) > 0.9
        True
    """

    def _usual_loss(self, has_exposure: bool = False) -> str:
        return "squared" if self.threshold is None else "logistic"


@documented(KERNEL, REGRESSOR)
@dataclass(kw_only=True, eq=False, repr=False)
class KernelRegressor(Regressor, _KernelEstimator):
    """A kernel machine for numbers. It minimises mean loss(f(x), y) + alpha |f|^2 / 2, in the kernel's own norm.

    Examples:
        >>> import numpy as np
        >>> import slopewise as sw
        >>> X = np.linspace(0, 6, 100)[:, None]
        >>> y = np.sin(X[:, 0])
        >>> model = sw.KernelRegressor(kernel="rbf").fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.99
        True
    """
