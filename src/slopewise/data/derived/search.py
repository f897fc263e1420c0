"""Choose what to derive from one table, for one family."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from slopewise.data.derived import pilot
from slopewise.data.derived.arithmetic import Combination, Ranking
from slopewise.data.derived.columns import Derived
from slopewise.data.derived.levels import Code, Commonest, Cross, are_whole, joined
from slopewise.data.derived.means import (
    MOST_SIGNALS,
    Evidence,
    Means,
    Signal,
    caution_for,
    described_levels,
    from_other_rows,
)
from slopewise.data.derived.pieces import DIRECTIONS, Pieces
from slopewise.data.derived.screening import PairSearch, code_merit, find_crosses
from slopewise.data.schema.columns import NumericColumn
from slopewise.data.schema.kinds import CategoryColumn
from slopewise.data.schema.parts import Parts
from slopewise.data.schema.schema import Schema
from slopewise.data.views import column_of
from slopewise.splits.split import Split

MOST_LEVELS = 1000  # that a family reads one by one
LEAST_ROWS = 100
MOST_NUMBERS = 500  # among more, a search is slow and finds mostly chance
PILOT_CELLS = 1_000_000
PILOT_ROWS = 2_000, 40_000
PAIR_ROWS = 8_000
MOST_CELLS = 2**24  # that may be added to a long table
MOST_PAIRS = 24
MOST_CROSSED = 48  # columns
LEAST_AVERAGED = 10  # levels
LEAST_CODE_MERIT = 4.0
LEAST_CODED = 10  # values
HEAVY_TAIL = 8.0  # the range of all but a hundredth of the values, over that of the middle half; normal values have 4


class Taste(NamedTuple):
    """What suits a family."""

    most_levels: int  # that it reads one by one, beside their means
    ranks: bool  # whether the spacing of a number's values matters to it


@dataclass(frozen=True, eq=False, kw_only=True)
class Goal:
    """The encoded targets of every row, and the rows that count."""

    targets: np.ndarray
    are_class_numbers: bool
    weights: np.ndarray | None
    rows: np.ndarray
    split: Split
    taste: Taste
    searches: bool = True  # whether there is time for a pilot
    # For each of so many columns, whether nothing may be derived from it.
    kept_apart: Callable[[Schema | None, int], np.ndarray] | None = None

    def evidence(self, signal: Signal, rows: np.ndarray) -> Evidence:
        weights = None if self.weights is None else self.weights[rows]
        return Evidence.of(signal.of(self.targets[rows]), weights, self.split.take(rows))


def derive(schema: Schema | None, parts: Parts, goal: Goal | None) -> Derived | None:
    """None if the family is to read the parts as they are."""
    derived = Derived(schema, parts.numbers.shape[1])
    if goal is not None and len(goal.rows) >= LEAST_ROWS:
        derived = _Search(derived, parts, goal).run()
        if derived.pairs or derived.pieces or derived.rankings or derived.means or derived.codes:
            return derived
    if any(len(column.levels) > MOST_LEVELS for column in derived.factors):
        return _with_levels(derived, MOST_LEVELS)
    return None


def _with_levels(derived: Derived, most: int) -> Derived:
    levels = [Commonest.fit(at, column.shares, most) for at, column in enumerate(derived.factors)]
    return replace(derived, levels=tuple(levels))


def _with_rare_levels(derived: Derived, parts: Parts, rows: np.ndarray) -> Derived:
    """One row says something of its level's mean, though too little to learn a weight from."""
    wholes = []
    for wording in parts.wordings:
        column = wording.column
        if isinstance(column, CategoryColumn) and len(wording.cells.distinct) > len(column.levels):
            is_counted = np.isin(np.arange(len(wording.cells.distinct)), wording.places()[rows])
            wholes.append(column.with_rare_levels(wording.cells, is_counted))
    return replace(derived, wholes=tuple(wholes))


class _Search:
    def __init__(self, plain: Derived, parts: Parts, goal: Goal) -> None:
        self.plain = _with_rare_levels(plain, parts, goal.rows)
        self.parts = parts
        self.goal = goal
        self.signal = Signal.fit(goal.targets[goal.rows], goal.are_class_numbers)
        self.room = MOST_CELLS // len(goal.targets)  # for more columns
        count = int(np.clip(PILOT_CELLS // max(plain.numbers + len(parts.categories), 1), *PILOT_ROWS))
        self.sample = np.random.default_rng(0).choice(goal.rows, min(count, len(goal.rows)), replace=False)
        self.evidence = goal.evidence(self.signal, self.sample)
        self.numbers = self._usable_numbers()

    def _usable_numbers(self) -> dict[int, np.ndarray]:
        """The sample's values, by their places."""
        if self.plain.numbers > MOST_NUMBERS:
            return {}
        block = np.asarray(self.parts.numbers[self.sample], np.float64)
        if np.isinf(block).any():  # the encoding is about to refuse it
            return {}
        return dict(enumerate(np.ascontiguousarray(block.T)))

    def _free_numbers(self) -> list[int]:
        """Those that others may be made from. The parts of a date are not."""
        schema = self.plain.schema
        origins = self.plain.number_origins
        width = len(schema.columns) if schema else self.plain.numbers
        is_apart = self.goal.kept_apart(schema, width) if self.goal.kept_apart else np.zeros(width, bool)
        free = []
        for at, values in self.numbers.items():
            (place,) = origins[at].columns
            column = schema.columns[place] if schema else None
            is_one = not isinstance(column, NumericColumn) or len(column.output_names()) == 1
            if is_one and not is_apart[place] and len(np.unique(values[~np.isnan(values)])) > 2:
                free.append(at)
        return free

    def run(self) -> Derived:
        parts = self.parts
        free = self._free_numbers()
        categories = len(parts.categories)
        crosses: list[tuple[int, ...]] = [
            (at,) for at, (_, shares) in enumerate(parts.categories) if len(shares) >= LEAST_AVERAGED
        ]
        self.room -= len(crosses) * (len(self.signal) + 1)
        derived = self.plain
        if self.goal.searches and (free or categories > 1):
            derived, found = self._from_residuals(free)
            crosses += found
        # Under another split a level's rows may all lie in one group, or at one time, and then have no mean.
        derived = _with_levels(derived, self.goal.taste.most_levels if self.goal.split.is_random else MOST_LEVELS)
        derived = replace(derived, pieces=self._pieces())
        if self.goal.taste.ranks:
            derived = replace(derived, rankings=self._rankings(derived, free))
        return self._with_means(derived, crosses)

    def _from_residuals(self, free: list[int]) -> tuple[Derived, list[tuple[int, ...]]]:
        """With the codes and combinations that the pilot lacks; and the crosses that it does."""
        categories = [codes[self.sample] for codes in self.plain.factors_of(self.parts)]
        features = list(self.numbers.values())
        owners = list(self.numbers)
        for at, levels in enumerate(categories):
            described = described_levels(levels + 1, self.evidence)
            features += described
            owners += [self.plain.numbers + at] * len(described)
        signals = self.evidence.signals / (self.evidence.signals.std(axis=0) + 1e-300)
        flown = pilot.fly(features, self.evidence.signals if self.goal.are_class_numbers else signals)
        gains = np.bincount(owners, flown.gains, self.plain.numbers + len(categories))
        residuals = _main_directions(flown.residuals * np.sqrt(self.evidence.weights)[:, None])
        codes: tuple[Code, ...] = ()
        crosses: list[tuple[int, ...]] = []
        if len(self.signal) < MOST_SIGNALS:  # with so many classes, their means would drown the table's own columns
            codes, crosses = self._crosses(free, gains, categories, residuals)
        self.room -= len(crosses) * (len(self.signal) + 1)
        pairs = self._pairs(sorted(free, key=lambda at: -gains[at]), residuals)
        self.room -= len(pairs)
        return replace(self.plain, codes=codes, pairs=pairs), crosses

    def _crosses(
        self, free: list[int], gains: np.ndarray, categories: list[np.ndarray], residuals: np.ndarray
    ) -> tuple[tuple[Code, ...], list[tuple[int, ...]]]:
        whole = [at for at in free if (are_whole(self.numbers[at]) | np.isnan(self.numbers[at])).all()]
        sampled = [Code.fit(at, self.numbers[at]) for at in whole]
        sampled = [code for code in sampled if np.count_nonzero(code.shares) >= LEAST_CODED]
        factors = categories + [code.apply(self.numbers[code.number]) for code in sampled]
        sizes = [len(column.levels) for column in self.plain.factors] + [len(code.values) for code in sampled]
        first = len(categories)
        alone = [at for at in range(first, len(factors)) if code_merit(factors[at], residuals) > LEAST_CODE_MERIT]
        worth = [*gains[self.plain.numbers :], *(gains[code.number] for code in sampled)]
        order = sorted([*range(first), *alone], key=lambda at: -worth[at])
        crossed = {at: factors[at] for at in order if sizes[at] >= LEAST_AVERAGED}
        most = min(MOST_CROSSED, self.room) // (len(self.signal) + 1)
        crosses = [(at,) for at in alone] + find_crosses(crossed, sizes, residuals, most)
        used = sorted({at for cross in crosses for at in cross if at >= first})
        places = {at: at for at in range(first)} | {at: place for place, at in enumerate(used, first)}
        numbers = [sampled[at - first].number for at in used]
        codes = [Code.fit(at, column_of(self.parts.numbers, at)[self.goal.rows].astype(np.float64)) for at in numbers]
        return tuple(codes), [tuple(places[at] for at in cross) for cross in crosses]

    def _pairs(self, order: list[int], residuals: np.ndarray) -> tuple[Combination, ...]:
        operands = {at: self.numbers[at][:PAIR_ROWS] for at in order}
        search = PairSearch(operands, self.plain.numbers, residuals[:PAIR_ROWS])
        most = MOST_PAIRS if len(self.signal) < MOST_SIGNALS else MOST_PAIRS // 3  # each costs a tree for each class
        return tuple(search.best(min(most, max(self.room, 0))))

    def _pieces(self) -> tuple[Pieces, ...]:
        found = []
        for wording in self.parts.wordings:
            texts, places = wording.texts()
            counted = sorted({texts[at] for at in np.unique(places[self.sample])})
            pieces = Pieces.fit(wording.column.name, counted) if self.room >= DIRECTIONS else None
            if pieces:
                found.append(pieces)
                self.room -= DIRECTIONS
        return tuple(found)

    def _rankings(self, derived: Derived, free: list[int]) -> tuple[Ranking, ...]:
        """Of every combination, and of the table's own numbers that have heavy tails."""
        values = dict(self.numbers)
        for at, pair in enumerate(derived.pairs, derived.numbers):
            values[at] = pair.apply(values[pair.left], values[pair.right])
        skewed = [at for at in free if _has_heavy_tail(values[at])][: max(self.room, 0)]
        combined = range(derived.numbers, derived.numbers + len(derived.pairs))
        return tuple(Ranking.fit(at, values[at]) for at in (*skewed, *combined))

    def _with_means(self, derived: Derived, crosses: list[tuple[int, ...]]) -> Derived:
        if not crosses:
            return derived
        rows = self.goal.rows
        evidence = self.goal.evidence(self.signal, rows)
        factors = derived.factors_of(self.parts)
        sizes = [len(column.levels) for column in derived.factors]
        means = []
        for cross in crosses:
            own_sizes = tuple(sizes[at] for at in cross)
            known, codes = np.unique(joined([factors[at][rows] for at in cross], own_sizes), return_inverse=True)
            if not evidence.split.is_random and not _are_shared(codes, evidence):
                continue
            found = Cross(cross, own_sizes, known)
            means.append(Means.fit(found, codes, evidence, caution_for(codes, evidence), len(rows)))
        return replace(derived, means=tuple(means), signal=self.signal, rows=len(rows))


def _are_shared(codes: np.ndarray, evidence: Evidence) -> bool:
    """Whether a tenth of the rows have others of their level, in other groups or at earlier times."""
    return bool(np.mean(from_other_rows(codes, evidence, 1.0, len(codes), 0)[:, -1] > 1e-6) > 0.1)


def _main_directions(residuals: np.ndarray) -> np.ndarray:
    """At most three columns, which are not correlated."""
    if residuals.shape[1] == 1:
        return residuals
    _, directions = np.linalg.eigh(np.einsum("ij,ik->jk", residuals, residuals))
    turned: np.ndarray = np.einsum("ij,jk->ik", residuals, directions[:, ::-1][:, : min(3, residuals.shape[1] - 1)])
    return turned


def _has_heavy_tail(values: np.ndarray) -> bool:
    lowest, low, high, highest = np.nanquantile(values, (0.005, 0.25, 0.75, 0.995))
    return bool(highest - lowest > HEAVY_TAIL * (high - low)) and len(np.unique(values)) > pilot.BINS
