"""Draw what a model of two classes would decide at each threshold."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from slopewise.assessment import decisions
from slopewise.assessment.charts import BLUE, GREY, ORANGE, finish
from slopewise.validation.cuts import Outcomes
from slopewise.validation.predictions import Predictions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS = 200


def _outcomes(predictions: Predictions, threshold: float) -> Outcomes:
    """As far as any row's probability reaches, so that the thresholds of a rare class fill the picture."""
    assert predictions.labels
    assert predictions.probabilities is not None
    highest = max(predictions.probabilities[:, predictions.labels.positive].max(), threshold)
    return Outcomes.of(predictions, np.linspace(0, highest, POINTS))


def precision_recall(ax: Axes, predictions: Predictions, threshold: float) -> Axes:
    outcomes = _outcomes(predictions, threshold)
    measured = outcomes.measured()
    (precision,) = ax.plot(outcomes.thresholds, measured["precision"], color=BLUE)
    (recall,) = ax.plot(outcomes.thresholds, measured["recall"], color=ORANGE)
    ax.axvline(threshold, color=GREY, linestyle=":")
    return finish(ax, "threshold", legend=[(precision, "precision"), (recall, "recall")])


def cost(ax: Axes, predictions: Predictions, threshold: float) -> Axes:
    outcomes = _outcomes(predictions, threshold)
    ax.plot(outcomes.thresholds, outcomes.measured()["cost"], color=BLUE)
    ax.axvline(threshold, color=GREY, linestyle=":")
    ax.set_ylim(bottom=0)
    return finish(ax, "threshold", "cost for each row")


def gains(ax: Axes, predictions: Predictions) -> Axes:
    taken = np.linspace(0, 1, POINTS + 1)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle="--")
    ax.plot(taken, np.interp(taken, *decisions.gains(predictions)), color=BLUE)
    caught = decisions.caught_in_top(predictions)
    ax.plot(caught.index, caught, "o", ms=4, color=BLUE)
    return finish(ax, "share of the rows", "share of the positives")
