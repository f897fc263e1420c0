"""Add trees one round at a time, as a solver for the shared loop."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from slopewise.engine.formulas.losses import per_output
from slopewise.engine.jit.threads import pool
from slopewise.families.trees import team
from slopewise.families.trees.forest import Forest, Grown
from slopewise.families.trees.growth import grow
from slopewise.families.trees.histograms import AHEAD
from slopewise.families.trees.line_search import best_steps
from slopewise.families.trees.workspace import CANDIDATE, CHUNK, Room, Rows, Rules, Table, Tree
from slopewise.host.system import waiting_functions
from slopewise.solvers.compiled import compile_formulas
from slopewise.training.loop import Budget, State

ROWS_PER_THREAD = 2 * CHUNK
LATE = 1.05  # of the budget; an epoch is cut short only from here, so that the members mostly end level
WATCHED_ROWS = 20_000  # the training loss is that of so many rows


def table_of(columns: np.ndarray, bins: np.ndarray, is_category: np.ndarray, directions: np.ndarray) -> Table:
    spare = -len(columns) % 8
    by_row = np.zeros((columns.shape[1], len(columns) + spare), np.uint8)
    for start in range(0, len(by_row), CHUNK):
        by_row[start : start + CHUNK, : len(columns)] = columns[:, start : start + CHUNK].T
    offsets = np.cumsum([0, *bins, *[1] * spare], dtype=np.int64)
    return Table(columns, by_row.view("<u8"), offsets, is_category, directions)


def _unit_curvature(xp: Any, f: Any, y: Any) -> Any:
    return 0 * f + 1


class Booster:
    """It learns from the rows with a weight, and keeps the scores of the others too. An epoch is `stride` rounds."""

    advice = "Lower the learning rate, or raise alpha."

    def __init__(
        self, table: Table, targets: np.ndarray, weights: np.ndarray, outputs: int, loss: Any, rules: Rules,
        leaves: int, rate: float, rounds: int, stride: int, seed: int, threads: int, budget: Budget,
    ) -> None:  # fmt: skip
        self.loss = loss
        self.rate = rate
        self.rounds = rounds
        self.stride = stride
        self.seed = seed
        self.budget = budget
        self.trees: list[Grown] = []
        self.columns = table.columns
        self.targets = targets
        self.weights = weights
        self.outputs = outputs
        self.threads = max(1, min(threads, len(targets) // ROWS_PER_THREAD))
        rows = np.flatnonzero(weights)
        self.watched = rows[:: -(-len(rows) // WATCHED_ROWS)].copy()
        shares = (weights[rows] / weights.sum(dtype=np.float64))[:, None]
        self.start = np.asarray(loss.best_constant(self._truth(rows), shares), np.float64)
        del rows, shares
        self.work = table, rules, self._rows(table), _tree(table, leaves), _room(table, self.threads)
        self.board = np.zeros(team.BOARD, np.int64)
        self.board[team.YIELD : team.NAP + 1] = waiting_functions()
        self.first_loss = self._loss()

    def _truth(self, rows: np.ndarray) -> np.ndarray:
        return per_output(np, self.targets[rows], np.arange(self.outputs))

    def _rows(self, table: Table) -> Rows:
        padded = len(table.words)
        outputs = self.outputs
        chunks = -(-len(table.words) // CHUNK)
        formulas = self.loss.gradient, getattr(self.loss, "curvature", _unit_curvature)
        targets = np.zeros((self.targets.shape[1], padded), np.float32)
        weights = np.zeros(padded, np.float32)
        targets[:, : len(self.targets)] = self.targets.T
        weights[: len(self.targets)] = self.weights
        self.weights = weights
        training = np.packbits(weights > 0, bitorder="little").view("<u8")
        return Rows(
            compile_formulas(formulas, outputs, len(targets)), np.tile(self.start[:, None].astype(np.float32), padded),
            targets, np.zeros((2 * outputs, padded), np.float32), weights, training, training.copy(),
            np.zeros((chunks, outputs, 3)), np.zeros(padded, np.int64), np.zeros(chunks, np.int64),
        )  # fmt: skip

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.work[2].scores.take(rows, axis=1).T

    def _loss(self) -> float:
        with np.errstate(all="ignore"):
            values = self.loss.value(np, self.scores(self.watched), self._truth(self.watched)).sum(axis=1)
        return float(np.average(values, weights=self.weights[self.watched]))

    @contextmanager
    def _helpers(self) -> Iterator[None]:
        shift = int(self.board[team.SHIFT_NUMBER])
        pool.offer([functools.partial(team.take_part, self.work, self.board, x, shift) for x in range(1, self.threads)])
        try:
            yield
        finally:
            self.board[team.SHIFT_NUMBER] += 1

    def advance(self, epoch: int, losses: Sequence[float], report: Callable[[float, float], None]) -> float | None:
        with self._helpers():
            for number in range(epoch * self.stride, min((epoch + 1) * self.stride, self.rounds)):
                team.run_from_python(self.work, self.board, team.SLOPES, 0, 0)
                if not math.isfinite(self.work[2].totals.sum()):
                    return math.inf
                self.trees += [self._add_tree(number, output) for output in range(self.outputs)]
                if self.budget.used() >= LATE:
                    break
        report(1.0, loss := self._loss())
        return loss

    def _add_tree(self, number: int, output: int) -> Grown:
        _, rules, rows, tree, _ = self.work
        leaves = grow(self.work, self.board, output, self.seed << 30 | number * self.outputs + output)
        if not hasattr(self.loss, "curvature"):
            tree.values[:leaves] = best_steps(self.loss, rules, rows, tree, leaves, output)
        tree.values[:leaves] = values = (self.rate * tree.values[:leaves]).astype(np.float32)
        team.run_from_python(self.work, self.board, team.APPLY, leaves, 0)
        return Grown(tree.splits[: leaves - 1].copy(), values, tree.gains[: leaves - 1].copy())

    def forest(self) -> Forest:
        return Forest.of(self.start, self.trees, len(self.work[0].columns))

    def settle(self) -> None: ...

    def snapshot(self) -> int:
        return len(self.trees)

    def restore(self, snapshot: int) -> None:
        del self.trees[snapshot:]

    def state(self) -> State:
        """The trees are joined, since thousands of small arrays would be slow to write."""
        sizes = np.array([len(tree.gains) for tree in self.trees])
        joined = [np.concatenate(field) for field in zip(*self.trees, strict=True)]
        return {"sizes": sizes, "trees": joined, "scores": self.work[2].scores}

    def continue_from(self, state: State) -> None:
        sizes = state["sizes"]
        candidates, values, gains = state["trees"]
        ends = np.cumsum(sizes)[:-1]
        value_ends = np.cumsum(sizes + 1)[:-1]
        self.trees = list(map(Grown, np.split(candidates, ends), np.split(values, value_ends), np.split(gains, ends)))
        self.work[2].scores[...] = state["scores"]

    def is_finite(self) -> bool:
        return all(np.isfinite(tree.values).all() for tree in self.trees[-self.outputs :])


def _tree(table: Table, leaves: int) -> Tree:
    def whole(*shape: int) -> np.ndarray:
        return np.zeros((leaves, *shape), np.int64)

    return Tree(
        np.zeros((leaves, len(table.words) // 64), np.uint64), whole(table.offsets[-1]), whole(), whole(), whole(),
        whole(), np.zeros((leaves, 2)), np.zeros(leaves), whole(CANDIDATE), np.zeros(leaves), whole(CANDIDATE),
        np.zeros(leaves), np.zeros(3),
    )  # fmt: skip


def _room(table: Table, threads: int) -> Room:
    features = len(table.columns)
    return Room(
        np.zeros((threads, table.offsets[-1] + 16), np.int64), np.zeros((threads, CHUNK + AHEAD), np.uint32),
        np.zeros((threads, 2, 264)), np.zeros((threads, 2, 264), np.int64), np.zeros((2, features), bool),
        np.zeros((2, features, CANDIDATE), np.int64), np.zeros((2, features)),
    )  # fmt: skip
