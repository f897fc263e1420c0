"""Exact Shapley values of a sum of trees, against a background of rows.

A mixture of a row and a background row reaches a leaf if, in each column on the leaf's path, the one that supplies the
cell passes all the tests. So a row matters to a leaf only through the set of those columns in which it fails: a bit
mask. Many rows share a mask, and each pair of different masks is worked out once.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import special

from slopewise.engine.jit.intrinsics import lowest_bit
from slopewise.families.trees.forest import Forest
from slopewise.families.trees.workspace import BY_SET, CUT, FEATURE, LEAF, SHIFT, Array, inner, native
from slopewise.solvers.parallel import in_parallel, spans

MOST_PATH_COLUMNS = 64
MOST_BLOCK_ROWS = 2048
SLOT_BITS = 13  # of a hash table that a block, or a background, fills to a quarter at most
SPREAD = np.uint64(0x9E3779B97F4A7C15)
ONE = np.uint64(1)


@inner
def _trace(
    splits: Array, sets: Array, bins: Array, column_of: Array, paths: Array, depths: Array, masks: Array
) -> bool:
    """Find each leaf's columns, and each row's mask. It returns False if a path has more columns than a mask bits."""
    depths[0] = 0
    masks[0] = 0
    for at in range(len(splits)):
        old = splits[at, LEAF]
        new = at + 1
        column = column_of[splits[at, FEATURE]]
        place = 0
        while place < depths[old] and paths[old, place] != column:
            place += 1
        if place == MOST_PATH_COLUMNS:
            return False
        paths[old, place] = column
        depths[old] = max(depths[old], place + 1)
        depths[new] = depths[old]
        for step in range(depths[old]):
            paths[new, step] = paths[old, step]
        cells = bins[splits[at, FEATURE]]
        shift = splits[at, SHIFT]
        cut = splits[at, CUT]
        bit = ONE << np.uint64(place)
        for row in range(masks.shape[1]):
            level = np.int64(cells[row])
            if shift == BY_SET:
                leaves = (sets[cut, level >> 6] >> (level & 63) & 1) == 1
            else:
                leaves = ((level - shift) & 255) > cut
            mask = masks[old, row]
            masks[new, row] = mask if leaves else mask | bit
            masks[old, row] = mask | bit if leaves else mask
    return True


@inner
def _number(masks: Array, slots: Array, distinct: Array, facts: Array, numbers: Array) -> int:
    """Number the different masks, and return how many there are. `facts` gets each one's rows, bits and slot."""
    count = 0
    for row in range(len(masks)):
        mask = masks[row]
        slot = np.int64(mask * SPREAD >> np.uint64(64 - SLOT_BITS))
        while slots[slot] >= 0 and distinct[slots[slot]] != mask:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = count
            distinct[count] = mask
            facts[count, 0] = 0
            facts[count, 1] = 0
            facts[count, 2] = slot
            while mask:
                facts[count, 1] += 1
                mask &= mask - ONE
            count += 1
        numbers[row] = slots[slot]
        facts[slots[slot], 0] += 1
    for at in range(count):
        slots[facts[at, 2]] = -1
    return count


@inner
def _credit(own: np.uint64, size: int, others: Array, facts: Array, weights: Array, credits: Array) -> None:
    """Each column's part of a leaf of value 1, for a row that fails in `size` columns, summed over the background."""
    credits[:] = 0
    loss = 0.0
    for at in range(len(others)):
        needed = others[at]
        if needed & own:  # both fail in one column, so no mixture gets here
            continue
        loss += facts[at, 0] * weights[size, facts[at, 1]]
        gain = facts[at, 0] * weights[facts[at, 1], size]
        while needed:
            credits[lowest_bit(needed)] += gain
            needed &= needed - ONE
    while own:
        credits[lowest_bit(own)] -= loss
        own &= own - ONE


@native
def _add_trees(
    splits: Array, sets: Array, starts: Array, values: Array, trees: Array, bins: Array, column_of: Array,
    weights: Array, paths: Array, depths: Array, masks: Array, slots: Array, distinct: Array, facts: Array,
    numbers: Array, credits: Array, sums: Array,
) -> bool:  # fmt: skip
    """`bins` holds the rows of `sums`, and then the background."""
    rows = len(sums)
    for tree in trees:
        if not _trace(splits[starts[tree] : starts[tree + 1]], sets, bins, column_of, paths, depths, masks):
            return False
        for leaf in range(starts[tree + 1] - starts[tree] + 1):
            depth = depths[leaf]
            others = _number(masks[leaf, rows:], slots, distinct[1], facts[1], numbers)
            for at in range(_number(masks[leaf, :rows], slots, distinct[0], facts[0], numbers)):
                _credit(distinct[0, at], facts[0, at, 1], distinct[1, :others], facts[1], weights, credits[at, :depth])
            value = values[starts[tree] + tree + leaf]
            for row in range(rows):
                for step in range(depth):
                    sums[row, paths[leaf, step]] += value * credits[numbers[row], step]
    return True


def _order_weights() -> np.ndarray:
    """[a, b]: the share of orders in which one of a columns comes after the rest of them, and before b others."""
    sizes = np.arange(MOST_PATH_COLUMNS + 1)
    weights = np.zeros((len(sizes), len(sizes)))
    weights[1:] = special.beta(sizes[1:, None], sizes + 1)
    return weights


def shapley_values(
    forests: Sequence[Forest], output: int, bins: Array, background: Array, column_of: Array, threads: int
) -> np.ndarray | None:
    """(rows, columns), for the mean of the forests; or None if a path has too many columns.

    `bins` and `background` are (features, rows), and `column_of` gives each feature's column.
    """
    sums = np.zeros((bins.shape[1], column_of.max() + 1))
    weights = _order_weights()
    leaves = max(np.diff(forest.starts).max(initial=0) for forest in forests) + 1

    def work(rows: slice) -> bool:
        both = np.ascontiguousarray(np.hstack([bins[:, rows], background]))
        count = both.shape[1]
        room = (
            np.empty((leaves, MOST_PATH_COLUMNS), np.int64),
            np.empty(leaves, np.int64),
            np.empty((leaves, count), np.uint64),
            np.full(2**SLOT_BITS, -1, np.int32),
            np.empty((2, count), np.uint64),
            np.empty((2, count, 3), np.int64),
            np.empty(count, np.int64),
            np.empty((count, MOST_PATH_COLUMNS)),
        )
        for forest in forests:
            trees = np.arange(output, len(forest.starts) - 1, len(forest.start))
            arrays = forest.splits, forest.sets, forest.starts, forest.values
            if not _add_trees(*arrays, trees, both, column_of, weights, *room, sums[rows]):
                return False
        return True

    assert background.shape[1] <= MOST_BLOCK_ROWS
    if not all(in_parallel(work, spans(len(sums), min(-(-len(sums) // threads), MOST_BLOCK_ROWS)), threads)):
        return None
    means: np.ndarray = sums / (len(forests) * background.shape[1])
    return means
