"""Draw Shapley values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slopewise.assessment.charts import BLUE, GREY, MOST_POINTS, ORANGE, finish, name_rows
from slopewise.assessment.contributions import Contributions, Step
from slopewise.text import chart_text, figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def waterfall(ax: Axes, base: float, steps: Sequence[Step], score: str) -> Axes:
    amounts = np.array([step.amount for step in steps])
    ends = base + np.cumsum(np.append(0, amounts))
    places = np.arange(len(steps)) + 1
    bars = ax.barh(places, amounts, 0.7, ends[:-1], color=[ORANGE if amount > 0 else BLUE for amount in amounts])
    ax.bar_label(bars, [figure(float(f"{amount:.3g}"), sign="+") for amount in amounts], padding=3, fontsize="small")
    ax.vlines(ends, np.arange(len(ends)), np.arange(len(ends)) + 1, GREY, linewidth=0.8)
    ax.plot(ends[[0, -1]], [0, len(ends)], "o", color=GREY)
    name_rows(ax, [f"base: {figure(base)}", *(step.words for step in steps), f"this row: {figure(ends[-1])}"])
    ax.use_sticky_edges = False
    ax.margins(x=0.15)
    return finish(ax, chart_text(score, 60))


def summary(ax: Axes, found: Contributions, count: int, score: str) -> Axes:
    """A dot for each row. Numbers and dates are coloured by their rank within the column."""
    places = found.order[:: -(-len(found.order) // MOST_POINTS)]
    values = found.of_all.values[places] if len(places) == len(found.order) else found.of(places).values
    rows = found.probe.take(found.trial.numbers[places])
    shown = np.argsort(-np.abs(values).mean(axis=0), kind="stable")[:count]
    scatter = np.random.default_rng(0).uniform(-0.3, 0.3, len(places))
    ax.axvline(0, color=GREY, linewidth=1)
    coloured = None
    for height, at in enumerate(shown):
        cells = rows.values(found.names[at])
        ranks = np.full(len(cells), np.nan) if cells.dtype == object else pd.Series(cells).rank(pct=True).to_numpy()
        plain = np.isnan(ranks)
        x = values[:, at]
        y = height + scatter
        ax.scatter(x[plain], y[plain], 7, GREY, alpha=0.5, linewidths=0, rasterized=True)
        if not plain.all():
            coloured = ax.scatter(
                x[~plain], y[~plain], 7, ranks[~plain], cmap="coolwarm", vmin=0, vmax=1, linewidths=0, rasterized=True
            )
    if coloured is not None and ax.figure is not None:
        key = ax.figure.colorbar(coloured, ax=ax, aspect=40, label="the column's value")
        key.set_ticks([0, 1], labels=["low", "high"])
    name_rows(ax, [found.names[at] for at in shown])
    return finish(ax, f"contribution to the {chart_text(score, 60)}")
