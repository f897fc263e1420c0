"""Pictures of a fitted model. Each function draws on `ax`, or on new Matplotlib axes, and returns them.

Give `X` and `y` that the model was not trained on, or the pictures will flatter it.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from slopewise.assessment import charts, contribution_charts, effects, importance, layer_charts
from slopewise.assessment import saliency as looking
from slopewise.assessment.explanation import Explanation
from slopewise.assessment.probe import Probe
from slopewise.data.encoding.targets import as_targets
from slopewise.data.forms import UserData
from slopewise.data.readers.tables import find_column
from slopewise.docstrings.composing import documented
from slopewise.docstrings.plots import OF_CLASSIFIER, OF_IMAGES, OF_NETWORK, OF_REGRESSOR, PLOT
from slopewise.errors import check_whole
from slopewise.estimator.model import Model
from slopewise.text import chart_text
from slopewise.training.range_test import RangeTest
from slopewise.training.traces import LayerTrace, Trace
from slopewise.validation.measures import measure_name
from slopewise.validation.predictor import Predictor
from slopewise.validation.rows import Rows
from slopewise.validation.trials import Trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "activations", "alpha_path", "calibration", "comparison", "confusion", "dead_units", "decision_boundary", "effect",
    "feature_maps", "filters", "gradients", "importances", "learning_curve", "mistakes", "range_test", "residuals",
    "saliency", "summary", "waterfall",
]  # fmt: skip


GRID_POINTS = 200  # along each side of a decision boundary
MOST_SHADED_CLASSES = 100


def _axes(ax: Axes | None) -> Axes:
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _trial(model: Predictor, X: UserData, y: UserData) -> Trial:
    """On the rows that have a target."""
    values, known = as_targets(y, type(model).__name__, one_column=model.labels_ is not None)
    return Trial.of(model, Rows.of(X, values).take(np.flatnonzero(known)))


def _require(model: Model, name: str, lacking: str) -> None:
    check_is_fitted(model)
    if not getattr(model, name, None):
        raise ValueError(lacking)


@documented(OF_NETWORK)
def learning_curve(model: Model, *, ax: Axes | None = None) -> Axes:
    """The training and validation loss by epoch, or by the number of trees.

    Examples:
        >>> ax = sw.plot.learning_curve(model)
    """
    _require(model, "history_", f"This {type(model).__name__} was not fitted step by step: it has no curve.")
    return charts.learning_curve(_axes(ax), model.history_)


@documented(OF_REGRESSOR)
def alpha_path(model: Model, *, ax: Axes | None = None) -> Axes:
    """The held-out loss for each alpha that was tried.

    Args:
        model: A linear model that chose its alpha.

    Examples:
        >>> ax = sw.plot.alpha_path(model)
    """
    _require(model, "path_", "The model tried no path of alphas. A linear model with alpha='auto' does.")
    return charts.alpha_path(_axes(ax), model.path_, model.recipe_.alpha)


@documented(PLOT)
def comparison(model: Model, *, ax: Axes | None = None) -> Axes:
    """How far each family of an Auto estimator is from the best, with paired 95% intervals.

    Args:
        model: A fitted `AutoClassifier` or `AutoRegressor`.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> model = sw.AutoClassifier(families=["linear", "kernel"], folds=2).fit(*load_iris(return_X_y=True))
        >>> ax = sw.plot.comparison(model)
    """
    _require(model, "comparison_", "Only AutoClassifier and AutoRegressor compare models.")
    return charts.comparison(_axes(ax), model.comparison_, model.recipe_.scoring)


@documented(OF_CLASSIFIER)
def confusion(model: Predictor, X: UserData, y: UserData, *, ax: Axes | None = None) -> Axes:
    """Counts by true and predicted class.

    Examples:
        >>> ax = sw.plot.confusion(model, X[1::2], y[1::2])
    """
    predictions = _trial(model, X, y).predictions
    if predictions.labels is None or predictions.labels.several:
        raise ValueError("A confusion matrix is for a classifier with one label a row.")
    return charts.confusion(_axes(ax), predictions)


@documented(OF_CLASSIFIER)
def calibration(model: Predictor, X: UserData, y: UserData, *, ax: Axes | None = None) -> Axes:
    """How often things happened, against how probable the model said they were, with 95% intervals.

    Examples:
        >>> ax = sw.plot.calibration(model, X[1::2], y[1::2])
    """
    return charts.calibration(_axes(ax), _trial(model, X, y).predictions)


@documented(OF_REGRESSOR)
def residuals(model: Predictor, X: UserData, y: UserData, *, target: int = 0, ax: Axes | None = None) -> Axes:
    """Errors against predictions.

    Args:
        target: Which of several targets, counted from 0.

    Examples:
        >>> ax = sw.plot.residuals(model, X[300:], y[300:])
    """
    predictions = _trial(model, X, y).predictions
    if predictions.labels or target not in range(predictions.truth.shape[1]):
        raise ValueError(f"Residuals are for a regressor, and one of its targets; {target!r} is none.")
    return charts.residuals(_axes(ax), predictions, target)


@documented(OF_REGRESSOR)
def importances(model: Predictor, X: UserData, y: UserData, *, scoring: str = "auto", ax: Axes | None = None) -> Axes:
    """How much worse the score is with each column shuffled, with 95% intervals.

    Args:
        scoring: One of our scores, such as "auc". "auto" is the main score that `train` would report.

    Examples:
        >>> ax = sw.plot.importances(model, X[300:], y[300:], scoring="mae")
    """
    trial = _trial(model, X, y)
    scoring = measure_name(scoring, model.labels_, model.link_)
    return charts.importances(_axes(ax), importance.importances(trial, scoring), scoring)


@documented(OF_REGRESSOR)
def effect(model: Predictor, X: UserData, column: Hashable, *, ax: Axes | None = None) -> Axes:
    """The mean prediction if every row of X had each value of this column: its partial dependence.

    Args:
        column: The column's name.

    Examples:
        >>> ax = sw.plot.effect(model, X, "bmi")
    """
    probe = Probe.of(model, X)
    return charts.effect(_axes(ax), effects.effect(probe, find_column(probe.frame, column, "What the model reads")))


def _explained(why: Explanation) -> Explanation:
    if not isinstance(why, Explanation):
        raise ValueError(f"Give what slopewise.explain(model, data) returns, not a {type(why).__name__}.")
    return why


@documented(OF_REGRESSOR)
def waterfall(why: Explanation, row: Hashable = None, *, count: int = 10, ax: Axes | None = None) -> Axes:
    """The way from one row's base to its score, by its largest contributions.

    Args:
        row: A label in the index of `why.contributions`. Unless given, the first row of `why.reasons`.
        count: How many contributions are shown.

    Examples:
        >>> ax = sw.plot.waterfall(sw.explain(model, X[300:]), row=310)
    """
    found = _explained(why).of_rows
    places = why.shown_places[:1]
    if row is not None:
        places = np.flatnonzero(found.index[found.trial.numbers].isin([row]))[:1]
    if not len(places):
        raise ValueError(f"No row that was explained has the label {row!r}.")
    shares = found.of(places)
    steps = found.steps(places[0], shares.values[0], count)
    return contribution_charts.waterfall(_axes(ax), shares.bases[0], steps, why.score)


@documented(OF_REGRESSOR)
def summary(why: Explanation, *, count: int = 15, ax: Axes | None = None) -> Axes:
    """Every row's contributions, for the columns in which they are largest.

    Args:
        count: How many columns are shown.

    Examples:
        >>> ax = sw.plot.summary(sw.explain(model, X[300:]), count=5)
    """
    found = _explained(why).of_rows
    return contribution_charts.summary(_axes(ax), found, count, why.score)


@documented(OF_IMAGES)
def mistakes(model: Predictor, X: UserData, y: UserData, *, count: int = 12, ax: Axes | None = None) -> Axes:
    """The images that the model got most wrong.

    Args:
        count: How many are shown.

    Examples:
        >>> ax = sw.plot.mistakes(model, X[400:], y[400:])
    """
    pixels = looking.pixels_of(model, X)
    trial = _trial(model, X, y)
    rows = trial.predictions.worst(count)
    return charts.pictures(_axes(ax), pixels[trial.numbers[rows]], charts.captions(trial.predictions, rows))


@documented(OF_IMAGES)
def saliency(model: Predictor, X: UserData, *, count: int = 6, ax: Axes | None = None) -> Axes:
    """The first images of X, coloured where hiding a patch most weakens the prediction.

    Args:
        count: How many are shown.

    Examples:
        >>> ax = sw.plot.saliency(model, X[400:], count=2)
    """
    pixels = looking.pixels_of(model, X)[:count]
    captions = [chart_text(answer, 16) for answer in model.answer(pixels).predictions.tolist()]
    return charts.pictures(_axes(ax), pixels, captions, [looking.saliency(model, image) for image in pixels])


@documented(OF_IMAGES)
def filters(model: Predictor, *, ax: Axes | None = None) -> Axes:
    """The filters of a network's first convolution, each stretched from black to white.

    Examples:
        >>> ax = sw.plot.filters(model)
    """
    weights = looking.first_filters(model)
    if weights is None:
        raise ValueError("The model does not begin with a convolution.")
    return charts.pictures(_axes(ax), list(weights[:64]))


def _layers(trace: Trace) -> dict[str, LayerTrace]:
    if not isinstance(trace, Trace):
        raise TypeError(f"This picture is of a trace, not of a {type(trace).__name__}. Give it model.trace(X, y).")
    return trace.innermost()


def _activations(trace: Trace) -> dict[str, LayerTrace]:
    return {name: layer for name, layer in _layers(trace).items() if layer.slope is not None}


@documented(OF_NETWORK)
def activations(trace: Trace, *, ax: Axes | None = None) -> Axes:
    """The spread of each activation's outputs; or of every layer's, in a network without activations.

    Examples:
        >>> ax = sw.plot.activations(model.trace(X))
    """
    outputs = {name: layer.output for name, layer in (_activations(trace) or _layers(trace)).items()}
    return layer_charts.spreads(_axes(ax), outputs, "output")


@documented(OF_NETWORK)
def gradients(trace: Trace, *, ax: Axes | None = None) -> Axes:
    """The spread of the sizes of the weights' gradients, by layer. Vanishing ones fall towards the first layer.

    Args:
        trace: ... It needs the targets.

    Examples:
        >>> ax = sw.plot.gradients(model.trace(X, y))
    """
    layers = _layers(trace)
    if trace.loss is None:
        raise ValueError("Gradients need the targets. Give it model.trace(X, y).")
    sizes = {name: np.abs(layer.gradients["weight"]) for name, layer in layers.items() if "weight" in layer.gradients}
    return layer_charts.spreads(_axes(ax), sizes, "size of a weight's gradient", is_logarithmic=True)


@documented(OF_NETWORK)
def dead_units(trace: Trace, *, ax: Axes | None = None) -> Axes:
    """The share of each activation's units that are flat for every row, and so no longer learn.

    Examples:
        >>> ax = sw.plot.dead_units(model.trace(X))
    """
    if not _activations(trace):
        raise ValueError("The network has no activation, so no unit of it can be dead.")
    return layer_charts.dead_units(_axes(ax), _activations(trace))


@documented(OF_IMAGES)
def feature_maps(
    trace: Trace, layer: str | None = None, *, row: int = 0, count: int = 64, ax: Axes | None = None
) -> Axes:
    """The first channels of a layer's output for one image.

    Args:
        layer: The layer's name in the trace. Unless given, the first activation that makes images.
        row: Which of the traced images, counted from 0.
        count: The most channels that are shown.

    Examples:
        >>> ax = sw.plot.feature_maps(model.trace(X[:1]), "network.1")
    """
    check_whole("count", count)
    images = [name for name, each in (_activations(trace) | _layers(trace)).items() if each.output.ndim == 4]
    if layer is None and images:
        layer = images[0]
    if layer is None or trace[layer].output.ndim != 4:
        raise ValueError(f"Feature maps are of a layer that makes images. Here: {', '.join(images) or 'none'}.")
    maps = trace[layer].output[row].transpose(2, 0, 1)[:count, :, :, None]
    return charts.pictures(_axes(ax), maps)


@documented(OF_NETWORK)
def range_test(found: RangeTest, *, ax: Axes | None = None) -> Axes:
    """The loss by learning rate.

    Args:
        found: What `find_learning_rate` returned, or a model's `range_test_`.

    Examples:
        >>> ax = sw.plot.range_test(sw.find_learning_rate(model, X, y))
    """
    return layer_charts.range_test(_axes(ax), found)


@documented(PLOT)
def decision_boundary(model: Predictor, X: UserData, y: UserData = None, *, ax: Axes | None = None) -> Axes:
    """The predictions all over the plane of a model with two numeric inputs, with the rows of X on top.

    Args:
        y: ... They colour the rows.

    Examples:
        >>> from sklearn.datasets import make_moons
        >>> X, y = make_moons(60, noise=0.1, random_state=0)
        >>> ax = sw.plot.decision_boundary(sw.KernelClassifier().fit(X, y), X, y)
    """
    probe = Probe.of(model, X)
    labels = model.labels_
    kinds = [column.kind for column in probe.columns.values()]
    if kinds != ["number", "number"] or (labels and labels.outputs > MOST_SHADED_CLASSES):
        raise ValueError("A decision boundary needs a model that reads exactly two columns, both of numbers.")

    def shades_of(values: UserData) -> np.ndarray:
        if labels and not labels.several:
            return labels.numbers_of(np.asarray(values))
        return np.reshape(values, (len(values), -1))[:, 0]

    across, up = probe.columns
    points = probe.values(across), probe.values(up)
    xs, ys = np.meshgrid(*map(_with_rim, points))
    guess = shades_of(model.answer(pd.DataFrame({across: xs.ravel(), up: ys.ravel()})).predictions).reshape(xs.shape)
    colours = "viridis"
    low = guess.min()
    high = guess.max()
    alpha = 0.7
    if labels and not labels.several:
        colours = "tab10"
        low = -0.5
        high = max(len(labels.classes), 10) - 0.5
        alpha = 0.25
    ax = _axes(ax)
    ax.pcolormesh(xs, ys, guess, alpha=alpha, rasterized=True, cmap=colours, vmin=low, vmax=high)
    if y is None:
        ax.scatter(*points, 12, charts.GREY)
    else:
        ax.scatter(*points, 16, shades_of(y), edgecolors="white", linewidths=0.4, cmap=colours, vmin=low, vmax=high)
    return charts.finish(ax, chart_text(across), chart_text(up))


def _with_rim(values: np.ndarray) -> np.ndarray:
    low = np.nanmin(values)
    high = np.nanmax(values)
    rim = 0.08 * (high - low) or 1
    return np.linspace(low - rim, high + rim, GRID_POINTS)
