"""What "auto" means for boosted trees."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from sklearn.utils import Bunch

from slopewise.data.derived.search import Taste
from slopewise.errors import is_auto

BAGGED_ROWS = 100_000
MEMBERS = 5
TASTE = Taste(most_levels=32, ranks=False)
MOST_TREES = 20_000
# How far a category's many levels are distrusted.
LEVEL_NOISE = 0.3
LEVEL_PRIOR = 10.0


def resolve(given: Mapping[str, object], rows: int, outputs: int, is_newton: bool, has_validation: bool) -> Bunch:
    """Whoever names `n_trees` gets the textbook's: one sequence of that many trees, grown on everything."""
    chosen = Bunch(**{name: value for name, value in given.items() if not is_auto(value)})
    recipe = Bunch(
        max_leaves=31,
        learning_rate=0.1,
        subsample=1.0,
        column_subsample=1.0,
        n_members=1,
        min_leaf_rows=int(np.clip(rows // 20, 1, 20)),
        validation_fraction=None,
        patience=None,
        leaf_penalty=1.0 if is_newton else 0.0,
        coarseness=1,
        in_folds=False,
    )
    if "n_trees" not in chosen:
        recipe.update(_stopped_early(chosen, rows, outputs))
    recipe.update(chosen)
    if "n_trees" not in chosen and not has_validation and not recipe.validation_fraction:
        recipe.n_trees = int(np.clip(10 / recipe.learning_rate, 1, MOST_TREES))  # nothing will say when to stop
    return recipe


def _stopped_early(chosen: Bunch, rows: int, outputs: int) -> dict[str, object]:
    is_bagged = rows < BAGGED_ROWS
    rate = chosen.get("learning_rate", 0.05 if is_bagged and outputs <= 2 else 0.1)
    members = chosen.get("n_members", MEMBERS if is_bagged else 1)
    held_share = min(0.2 if members > 1 or rows < 2_000 else 0.1, 100_000 / rows)
    return {
        "n_trees": int(np.clip(150 / rate, 1, MOST_TREES)),
        "learning_rate": rate,
        "max_leaves": int(np.clip(24 * (rows / 7_500) ** 0.4, 4, 255)),
        "subsample": 0.8,
        "column_subsample": 0.5,
        "min_leaf_rows": int(np.clip(rows // 20, 1, 5)),
        "n_members": members,
        "coarseness": 4,
        "in_folds": True,
        "validation_fraction": None if rows < 20 else held_share,
        "patience": int(max(3 / rate, 20)),
    }
