"""Charts of what happens inside a network."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from slopewise.assessment.charts import BLUE, GREY, ORANGE, finish
from slopewise.training.range_test import RangeTest
from slopewise.training.traces import LayerTrace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMES = 30


def _name_layers(ax: Axes, names: list[str]) -> None:
    places = range(0, len(names), -(-len(names) // MOST_NAMES))
    ax.set_xticks(places, [names[at] for at in places], rotation=60, ha="right", rotation_mode="anchor", size="small")


def spreads(ax: Axes, arrays: Mapping[str, np.ndarray], label: str, is_logarithmic: bool = False) -> Axes:
    """Each array's median, with the ranges of its middle half and of its middle 90%."""
    quantiles = np.array([np.quantile(each, (0.05, 0.25, 0.5, 0.75, 0.95)) for each in arrays.values()])
    lowest, low, median, high, highest = quantiles.T
    places = np.arange(len(arrays))
    outer = ax.vlines(places, lowest, highest, color=BLUE, alpha=0.4, linewidth=2)
    inner = ax.vlines(places, low, high, color=BLUE, linewidth=5)
    (line,) = ax.plot(places, median, color=ORANGE, marker=".")
    if is_logarithmic and (quantiles > 0).any():
        ax.set_yscale("log")
    _name_layers(ax, list(arrays))
    return finish(ax, "", label, [(line, "median"), (inner, "middle half"), (outer, "middle 90%")])


def dead_units(ax: Axes, activations: Mapping[str, LayerTrace]) -> Axes:
    places = np.arange(len(activations))
    flat = ax.bar(places, [each.flat or 0.0 for each in activations.values()], color=GREY, alpha=0.5)
    dead = ax.bar(places, [each.dead or 0.0 for each in activations.values()], color=ORANGE)
    ax.set_ylim(0, 1)
    _name_layers(ax, list(activations))
    return finish(ax, "", "share", [(dead[0], "units flat for every row"), (flat[0], "values that are flat")])


def range_test(ax: Axes, test: RangeTest) -> Axes:
    (line,) = ax.plot(test.rates, test.losses, color=BLUE)
    mark = ax.axvline(test.suggestion, color=GREY, linestyle=":")
    ax.set_xscale("log")
    # The last losses may be thousands of times the first.
    lowest = test.losses.min()
    reach = test.losses[: test.losses.argmin() + 1].max() - lowest
    if reach > 0:
        ax.set_ylim(lowest - 0.1 * reach, lowest + 1.5 * reach)
    return finish(
        ax, "learning rate", "training loss", [(line, "smoothed"), (mark, f"suggestion, {test.suggestion:g}")]
    )
