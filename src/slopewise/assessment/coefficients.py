"""Show a linear model's coefficients."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from slopewise.text import Block, Grid

MOST_ROWS = 30
MOST_OF_A_COLUMN = 6
MOST_OUTPUTS = 8


def as_records(table: pd.DataFrame) -> list[dict[str, object]]:
    records = []
    for (column, level), *numbers in table.itertuples():
        by_output = dict(zip(map(str, table.columns), numbers, strict=True))
        records.append({"column": column, "level": level, "coefficient": by_output if len(numbers) > 1 else numbers[0]})
    return records


def blocks(table: pd.DataFrame, first: Sequence[Hashable] = ()) -> list[Block]:
    """The intercept, and the columns in the order of `first`. Of one with many levels, those that are largest."""
    places = pd.Series(range(len(table))).groupby(table.index.get_level_values("column"), sort=False).indices
    sizes = table.abs().max(axis=1).to_numpy()
    shown: list[int] = []
    for column in dict.fromkeys([table.index[-1][0], *map(str, first), *table.index.get_level_values("column")]):
        own = places.get(column, np.empty(0, int))
        shown += sorted(own[np.argsort(-sizes[own], kind="stable")[:MOST_OF_A_COLUMN]])
        if len(shown) >= MOST_ROWS:
            break
    part = table.iloc[shown, :MOST_OUTPUTS]
    rows = [["column", "level", *map(str, part.columns)]]
    rows += [[*names, *(f"{number:+.4g}" for number in numbers)] for names, *numbers in part.itertuples()]
    some = f" ({len(part)} of {len(table):,}; --json has all)" if part.shape != table.shape else ""
    return [f"The coefficients, for one of each column's own units{some}:", Grid(rows, range(2, len(rows[0])))]
