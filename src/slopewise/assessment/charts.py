"""Draw what has been measured. Each function fills the Matplotlib axes that it is given."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slopewise.assessment.effects import Effect
from slopewise.assessment.importance import Importance
from slopewise.data.schema.columns import Column
from slopewise.text import chart_text, score_name
from slopewise.validation.bounds import Bounds
from slopewise.validation.measures import MEASURES
from slopewise.validation.predictions import Predictions
from slopewise.validation.standings import Standing

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

BLUE = "#2563a8"
ORANGE = "#d9772b"
GREY = "#8a919c"
MOST_POINTS = 3_000
MOST_BARS = 15
MOST_CLASSES = 30
MOST_COUNTED_CLASSES = 16  # with more, a confusion matrix has no room for its numbers
MOST_LINES = 6


def finish(ax: Axes, x: str = "", y: str = "", legend: Sequence[tuple[Artist, str]] = ()) -> Axes:
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    if len(legend) > 1:
        ax.legend([line for line, _ in legend], [name for _, name in legend], frameon=False, fontsize="small")
    return ax


def name_rows(ax: Axes, names: Sequence[object]) -> None:
    ax.set_yticks(range(len(names)), [chart_text(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)


def learning_curve(ax: Axes, history: Mapping[str, Sequence[float]]) -> Axes:
    unit = "trees" if "trees" in history else "epoch"
    legend: list[tuple[Artist, str]] = []
    for key, name, colour in (("loss", "training", BLUE), ("validation_loss", "validation", ORANGE)):
        if key in history:
            (line,) = ax.plot(history[unit], history[key], color=colour, marker="." if len(history[key]) < 20 else "")
            legend.append((line, name))
    if "validation_loss" in history and not np.isnan(history["validation_loss"]).all():
        best = history[unit][int(np.nanargmin(history["validation_loss"]))]
        legend.append((ax.axvline(best, color=GREY, linestyle=":"), "lowest validation loss"))
    ax.locator_params("x", integer=True)
    return finish(ax, unit, "loss", legend)


def alpha_path(ax: Axes, path: Mapping[str, np.ndarray], chosen: float) -> Axes:
    (line,) = ax.semilogx(path["alpha"], path["validation_loss"], ".-", color=BLUE)
    mark = ax.axvline(chosen, color=GREY, linestyle=":")
    return finish(ax, "alpha", "loss", [(line, "held-out rows"), (mark, "chosen")])


def confusion(ax: Axes, predictions: Predictions) -> Axes:
    """Shaded by the share of each true class. Of very many classes, those with the most mistakes are shown."""
    assert predictions.labels
    counts = predictions.confusion()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    shown = np.sort(np.argsort(np.diag(counts) - counts.sum(axis=1), kind="stable")[:MOST_CLASSES])
    counts = counts[np.ix_(shown, shown)]
    shares = shares[np.ix_(shown, shown)]
    places = np.arange(len(shown))
    ax.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=1.15)
    has_room = len(shown) <= MOST_COUNTED_CLASSES
    if has_room:
        size = "medium" if len(shown) < 7 else "x-small"
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.6 else "black"
            ax.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", color=colour, fontsize=size)
    names = [chart_text(label, 18) for label in predictions.labels.classes[shown]]
    if sum(map(len, names)) > 40:
        ax.set_xticks(places, names, rotation=45, ha="right")
    else:
        ax.set_xticks(places, names, rotation=0, ha="center")
    ax.set_yticks(places, names)
    ax.invert_yaxis()
    ax.tick_params(length=0, labelsize="medium" if has_room else "x-small")
    ax.spines[:].set_visible(False)
    return finish(ax, "predicted", "true")


def residuals(ax: Axes, predictions: Predictions, target: int = 0, name: str = "") -> Axes:
    step = math.ceil(len(predictions.truth) / MOST_POINTS)
    guess = predictions.guess[::step, target]
    truth = predictions.truth[::step, target]
    ax.axhline(0, color=GREY, linewidth=1)
    ax.scatter(guess, truth - guess, 9, BLUE, alpha=0.35, linewidths=0, rasterized=True)
    return finish(ax, f"predicted {chart_text(name)}".strip(), "true minus predicted")


def calibration(ax: Axes, predictions: Predictions) -> Axes:
    """For two classes, the positive one's probability; for more, that of the predicted class."""
    said, happened, name = _said_and_happened(predictions)
    # Fixed tenths, but that thin ones are joined to their neighbours.
    tenths = np.minimum(said * 10, 9).astype(int)
    bins = np.unique((np.cumsum(np.bincount(tenths)) - 1) // 20, return_inverse=True)[1][tenths]
    bins = np.unique(bins, return_inverse=True)[1]
    counts = np.bincount(bins)
    x = np.bincount(bins, said) / counts
    y = np.bincount(bins, happened) / counts
    padded = (y * counts + 2) / (counts + 4)
    reach = 1.96 * np.sqrt(padded * (1 - padded) / (counts + 4))
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=1, linestyle="--")
    ax.errorbar(x, y, [np.minimum(reach, y), np.minimum(reach, 1 - y)], marker="o", ms=4, color=BLUE, elinewidth=0.8)
    return finish(ax, f"predicted probability of {name}", "share that was so")


def _said_and_happened(predictions: Predictions) -> tuple[np.ndarray, np.ndarray, str]:
    """Probabilities, whether each came true, and what they are of."""
    labels = predictions.labels
    shares = predictions.probabilities
    if labels is None or shares is None:
        raise ValueError("The model gives no probabilities to check.")
    if labels.several:
        return shares.ravel(), predictions.truth.ravel() == 1, "each label"
    if labels.outputs == 1:
        at = labels.positive
        return shares[:, at], predictions.truth[:, 0] == at, chart_text(labels.classes[at])
    return shares.max(axis=1), (predictions.truth == predictions.guess)[:, 0], "the predicted class"


def importances(ax: Axes, ranked: Sequence[Importance], scoring: str) -> Axes:
    names, losses, margins = zip(*ranked[:MOST_BARS], strict=True)
    lines = {"lw": 0.8, "ecolor": "#333"}
    ax.barh(range(len(names)), losses, 0.7, color=BLUE, xerr=np.nan_to_num(margins), error_kw=lines)
    name_rows(ax, names)
    change = "fall" if MEASURES[scoring].sign > 0 else "rise"
    return finish(ax, f"{change} in {score_name(scoring)} when shuffled")


def effect(ax: Axes, curve: Effect) -> Axes:
    shown = curve.most_moved(MOST_LINES) if curve.focus is None else [curve.focus]
    names = [chart_text(curve.output_names[at], 20) for at in shown]
    what = f"mean {curve.quantity}"
    colours = [f"C{number}" for number in range(len(shown))]
    if len(shown) == 1:
        what += f" of {names[0]}"
        colours = [BLUE]
    lines: list[Artist] = []
    if curve.column.kind == "category":
        order = np.argsort(-curve.means[:, shown[0]], kind="stable")
        for at, colour in zip(shown, colours, strict=True):
            lines += ax.plot(curve.means[order, at], range(len(order)), "o", color=colour)
        name_rows(ax, [curve.values[at] or "(missing)" for at in order])
        ax.grid(axis="y", color="#e5e7eb")
        return finish(ax, what, chart_text(curve.name), list(zip(lines, names, strict=True)))
    x = _along_axis(ax, curve.column, np.array(curve.values))
    for at, colour in zip(shown, colours, strict=True):
        lines += ax.plot(x, curve.means[:, at], ".-", color=colour)
    return finish(ax, chart_text(curve.name), what, list(zip(lines, names, strict=True)))


def _along_axis(ax: Axes, column: Column, values: np.ndarray) -> np.ndarray:
    if column.kind != "date":
        return values
    ax.tick_params("x", rotation=30)
    return values.astype("M8[s]")


def distribution(ax: Axes, column: Column, values: np.ndarray) -> Axes:
    """A histogram of numbers or dates, or bars for the commonest levels."""
    if values.dtype == object:
        return counts(ax, pd.Series(values).replace("", "(missing)").value_counts().head(8).to_dict())
    heights, edges = np.histogram(values[np.isfinite(values)], 30)
    ax.fill_between(_along_axis(ax, column, edges), np.append(heights, 0), step="post", color=BLUE, linewidth=0)
    ax.set_ylim(bottom=0)
    return finish(ax, y="rows")


def counts(ax: Axes, by_name: Mapping[object, int]) -> Axes:
    names = list(by_name)[:MOST_BARS]
    ax.barh(range(len(names)), [by_name[name] for name in names], 0.7, color=BLUE)
    name_rows(ax, names)
    return finish(ax, "rows")


def comparison(ax: Axes, standings: Sequence[Standing], scoring: str) -> Axes:
    rows = [row for row in standings if not np.isnan(row["score"]) and (row["model"] != "baseline" or row["tied"])]
    ax.axvline(0, color=GREY, linewidth=1, linestyle="--")
    for at, row in enumerate(rows):
        margin = np.nan_to_num(row["difference_margin"])
        ends = Bounds.of(scoring).of_differences().interval(row["difference"], margin)
        reach = [[row["difference"] - ends.low], [ends.high - row["difference"]]]
        ax.errorbar(row["difference"], at, xerr=reach, marker="o", color=BLUE if row["tied"] else GREY)
    name_rows(ax, [row["model"] for row in rows])
    return finish(ax, f"{score_name(scoring)}, minus that of the best model")


def pictures(
    ax: Axes,
    images: np.ndarray | Sequence[np.ndarray],
    captions: Sequence[str] = (),
    heat: Sequence[np.ndarray] | None = None,
) -> Axes:
    """A grid within the axes. Each of `heat` is laid over its picture."""
    most_across = 16 if len(images) > 32 else 8
    across = min(len(images), 6 if captions else most_across) or 1
    down = math.ceil(len(images) / across) or 1
    room = 0.76 if captions else 0.9
    for at, image in enumerate(images):
        row, column = divmod(at, across)
        cell = ax.inset_axes(((column + 0.05) / across, 1 - (row + 1) / down, 0.9 / across, room / down))
        shades = (image.astype(float) - image.min()) / (float(image.max()) - float(image.min()) or 1)
        cell.imshow(shades if shades.shape[2] == 3 else shades.mean(axis=2), cmap="gray", interpolation="nearest")
        if heat is not None:
            warmth = np.maximum(heat[at], 0) / (heat[at].max() if heat[at].max() > 0 else 1)
            cell.imshow(warmth, cmap="autumn_r", alpha=0.7 * warmth, vmin=-0.5, interpolation="bilinear")
        cell.set_axis_off()
        if captions:
            cell.set_title(captions[at], fontsize="small", pad=3)
    ax.set_axis_off()
    return ax


def captions(predictions: Predictions, rows: np.ndarray) -> list[str]:
    pairs = (predictions.in_words(row) for row in rows)
    return [f"{chart_text(truth, 16)}\ntaken for {chart_text(guess, 12)}" for truth, guess in pairs]
