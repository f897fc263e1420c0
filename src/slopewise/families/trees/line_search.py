"""Leaf values for a loss with no curvature: where the sum of each leaf's gradients changes sign."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from slopewise.engine.formulas.losses import per_output
from slopewise.families.trees.workspace import Rows, Rules, Tree

MOST_ROWS = 2_000  # of each leaf; more would hardly move its median
HALVINGS = 20
USUAL_REACH = 16  # deviations of the targets


def best_steps(loss: Any, rules: Rules, rows: Rows, tree: Tree, leaves: int, output: int) -> np.ndarray:
    bits = (np.unpackbits((mask & rows.sampled).view(np.uint8), bitorder="little") for mask in tree.masks[:leaves])
    members = [each[:: len(each) // MOST_ROWS + 1] for each in (np.flatnonzero(x.view(bool)) for x in bits)]
    chosen = np.hstack(members)
    counts = np.array([len(each) for each in members])
    if not counts.all():  # a sample of a few rows may be empty
        return np.zeros(leaves)
    scores = rows.scores.take(chosen, axis=1).T
    firsts = np.cumsum(counts) - counts
    truth = per_output(np, rows.targets.take(chosen, axis=1).T, np.arange(len(rows.scores)))
    now = scores[:, output].copy()
    weights = rows.weights[chosen] * np.repeat(tree.sizes[:leaves] / counts, counts)

    def slopes(steps: np.ndarray) -> np.ndarray:
        scores[:, output] = now + np.repeat(steps, counts)
        sums = np.add.reduceat(weights * loss.gradient(np, scores, truth)[:, output], firsts)
        return sums + rules.l2 * steps + rules.l1 * np.sign(steps)

    # From zero and downhill, so that a flat stretch is entered no further than it must be.
    downhill = -np.sign(slopes(np.zeros(leaves)))
    near = np.zeros(leaves)
    far = np.maximum.reduceat(np.abs(truth[:, output] - now), firsts) + (loss.task != "regression")
    # A wild target widens the search, and must not coarsen its result.
    for _ in range(HALVINGS + math.ceil(math.log2(max(far.max() / USUAL_REACH, 1)))):
        middle = (near + far) / 2
        falls = slopes(downhill * middle) * downhill < 0
        near = np.where(falls, middle, near)
        far = np.where(falls, far, middle)
    return np.clip(downhill * (near + far) / 2, *tree.bounds[:leaves].T)
