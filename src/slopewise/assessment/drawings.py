"""Which charts a page has, with their titles and captions. Nothing is drawn until a page is made."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from slopewise.assessment import charts, decision_charts, decisions, layer_charts, saliency
from slopewise.assessment.effects import Effect
from slopewise.assessment.importance import Importance
from slopewise.text import chart_text
from slopewise.training.range_test import RangeTest
from slopewise.validation.predictions import Predictions
from slopewise.validation.predictor import Curve, PenaltyCurve, Predictor

NARROW = 4.6  # inches
WIDE = 9.4
MOST_TARGETS = 6
MOST_MISTAKES = 12
SALIENT_PICTURES = 6


class Drawing(NamedTuple):
    title: str
    caption: str
    draw: Callable[..., object]  # a function of `charts`
    arguments: tuple[object, ...]  # those after its axes
    size: tuple[float, float] = NARROW, 3.2


def of_predictions(predictions: Predictions, target_names: Sequence[str]) -> list[Drawing]:
    found = []
    if predictions.labels is None:
        caption = "An even band around zero means that no pattern is left in the errors."
        for at, name in enumerate(target_names[:MOST_TARGETS]):
            found.append(Drawing(f"Errors for {name}", caption, charts.residuals, (predictions, at, name)))
    elif not predictions.labels.several:
        caption = "Darker cells hold more of their true class."
        found.append(Drawing("Confusion", caption, charts.confusion, (predictions,)))
    if predictions.probabilities is not None:
        caption = "On the dashed line, a probability means what it says. Bars are 95% intervals."
        found.append(Drawing("Calibration", caption, charts.calibration, (predictions,)))
    return found


def of_decisions(predictions: Predictions, threshold: float) -> list[Drawing]:
    if not decisions.has_two_classes(predictions):
        return []
    caption = "The rows are ranked from the likeliest. Rows taken at random lie on the dashed line."
    found = [Drawing("What the top rows hold", caption, decision_charts.gains, (predictions,))]
    if predictions.probabilities is None:
        return found
    arguments = predictions, threshold
    caption = "The dotted line is the model's own threshold."
    found.append(Drawing("Precision and recall by threshold", caption, decision_charts.precision_recall, arguments))
    if not (predictions.labels and predictions.labels.costs):
        caption = "Each mistake costs 1 here. Say what they really cost with --cost."
    return [*found, Drawing("Cost by threshold", caption, decision_charts.cost, arguments)]


def of_curve(curve: Curve) -> Drawing:
    if isinstance(curve, PenaltyCurve):
        caption = "A larger alpha holds the weights back more."
        return Drawing("Choice of the penalty", caption, charts.alpha_path, (curve.path, curve.chosen))
    if isinstance(curve, RangeTest):
        caption = f"The rate rose at each step of a short trial. Training used {curve.suggestion:g}, the dotted line."
        return Drawing("Choice of the learning rate", caption, layer_charts.range_test, (curve,))
    title = f"Learning curve, {curve.member}" if curve.member else "Learning curve"
    caption = "The saved model keeps its best stage, not its last. Training loss includes any dropout."
    return Drawing(title, caption, charts.learning_curve, (curve.history,))


def of_columns(
    ranked: Sequence[Importance], effects: Sequence[Effect], scoring: str, has_truth: bool = True
) -> list[Drawing]:
    against = "on held-out rows" if has_truth else "against the model's own predictions"
    caption = f"Measured {against}, by shuffling one column at a time. Lines are 95% intervals."
    size = WIDE, 0.8 + 0.24 * min(len(ranked), charts.MOST_BARS)
    found = [Drawing("What the model relies on", caption, charts.importances, (ranked, scoring), size)]
    return found + [Drawing(f"Effect of {each.name}", "", charts.effect, (each,), (NARROW, 2.7)) for each in effects]


def of_mistaken_pictures(predictions: Predictions, images: np.ndarray, numbers: np.ndarray) -> list[Drawing]:
    """`numbers` are the places among the images of the rows that were predicted."""
    rows = predictions.worst(MOST_MISTAKES)
    if not len(rows):
        return []
    caption = "The true label stands first. A mistake made with confidence is often a wrong label."
    arguments = images[numbers[rows]], charts.captions(predictions, rows)
    return [Drawing("The worst mistakes", caption, charts.pictures, arguments, (WIDE, 1.9 * math.ceil(len(rows) / 6)))]


def of_sight(stranger: Predictor, model: Predictor, images: np.ndarray) -> list[Drawing]:
    """Where a model that never saw some of these images looks in them; and the filters of the model that is kept."""
    some = np.unique(np.linspace(0, len(images) - 1, SALIENT_PICTURES).astype(int))
    pixels = saliency.pixels_of(stranger, images[some])
    heat = [saliency.saliency(stranger, image) for image in pixels]
    captions = [chart_text(answer, 16) for answer in stranger.answer(pixels).predictions.tolist()]
    caption = "Hiding the coloured parts weakens the prediction most."
    found = [Drawing("Saliency", caption, charts.pictures, (pixels, captions, heat), (WIDE, 1.9))]
    filters = saliency.first_filters(model)
    if filters is not None:
        height = 1.2 * math.ceil(len(filters) / 8) if len(filters) <= 32 else 2.4
        found.append(Drawing("The first layer's filters", "", charts.pictures, (list(filters[:64]),), (WIDE, height)))
    return found
