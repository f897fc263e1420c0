"""What "auto" means for boosted trees."""

from __future__ import annotations

from typing import Any

import numpy as np

from slopewise.training.situation import is_auto

BAGGED_ROWS = 100_000
T = dict(leaves=24, rate=0.05, sub=0.8, col=0.5, least=5, l2=1.0, coarse=4, noise=0.3, prior=10, members=5)


def resolve(given: dict[str, Any], rows: int, outputs: int, is_newton: bool, has_validation: bool) -> dict[str, Any]:
    """Whoever names `n_trees` gets the textbook's: one sequence of that many trees, grown on everything."""
    is_counted = not is_auto(given["n_trees"])
    usual = {
        "max_leaves": 31, "learning_rate": 0.1, "subsample": 1.0, "column_subsample": 1.0, "n_members": 1,
        "min_leaf_rows": int(np.clip(rows // 20, 1, 20)), "validation_fraction": None, "patience": None,
        "leaf_penalty": 1.0 * is_newton, "coarseness": 1,
    }  # fmt: skip
    if not is_counted:
        is_bagged = rows < BAGGED_ROWS
        rate = (
            given["learning_rate"]
            if not is_auto(given["learning_rate"])
            else T["rate"] * (2 if outputs > 2 or not is_bagged else 1)
        )
        usual |= {
            "n_trees": int(min(150 / rate, 20_000)), "learning_rate": rate, "patience": int(max(3 / rate, 20)),
            "max_leaves": int(np.clip(T["leaves"] * (rows / 7_500) ** 0.4, 4, 255)),
            "subsample": T["sub"], "column_subsample": T["col"], "min_leaf_rows": int(np.clip(rows // 20, 1, T["least"])),
            "n_members": T["members"] if is_bagged else 1, "coarseness": T["coarse"], "leaf_penalty": T["l2"] * is_newton,
            "validation_fraction": None if rows < 20 else 1 / T["members"] if is_bagged else min(0.1, 100_000 / rows),
        }  # fmt: skip
    recipe = usual | {name: value for name, value in given.items() if not is_auto(value)}
    if not is_counted and not has_validation and not recipe["validation_fraction"]:
        recipe["n_trees"] = int(min(10 / recipe["learning_rate"], 20_000))  # nothing will say when to stop
    return recipe
