"""`Split`: how rows are held out. Scoring, early stopping, calibration, intervals and blending all follow it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
import pandas as pd

from slopewise.host.filters import one_at_a_time

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Kind = Literal["random", "group", "time", "given"]


class Pair(NamedTuple):
    """The numbers of the rows that are learned from, and of those that are held out."""

    kept: np.ndarray
    held: np.ndarray

    def count_kept(self, classes: np.ndarray | None) -> float:
        """How many classes are learned from. Numbers to predict never run short."""
        return math.inf if classes is None else len(np.unique(classes[self.kept]))

    def keeping_every_class(self, classes: np.ndarray | None) -> Pair | None:
        """For a choice within a fit, whose model must learn every class: those that it would lack are not held out."""
        if classes is None:
            return self
        is_known = np.isin(classes[self.held], classes[self.kept])
        if is_known.all():
            return self
        if not is_known.any() or self.count_kept(classes) < 2:
            return None
        return Pair(np.sort(np.append(self.kept, self.held[~is_known])), self.held[is_known])


@dataclass(frozen=True, eq=False)
class Split:
    """At random, by whole groups, the latest in time, or as given. `groups` and `times` have a rank for each row."""

    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    group_column: str | None = None
    time_column: str | None = None
    source: str | None = None  # the name of held-out rows that the user gave

    @staticmethod
    def of(count: int, groups: ArrayLike | None = None, times: ArrayLike | None = None) -> Split:
        """From the user's own values, one for each of `count` rows."""
        return Split(_ranks_of("groups", groups, count), _ranks_of("times", times, count))

    @property
    def kind(self) -> Kind:
        if self.source is not None:
            return "given"
        if self.times is not None:
            return "time"
        if self.groups is not None:
            return "group"
        return "random"

    @property
    def is_random(self) -> bool:
        return self.kind == "random"

    def to_dict(self, folds: int) -> dict[str, object]:
        """As `--json` shows it."""
        if self.source is not None:
            return {"kind": self.kind, "source": self.source}
        return {"kind": self.kind, "folds": folds, **self.columns()}

    def columns(self) -> dict[str, str]:
        """The names of those that it follows."""
        named = {"time": self.time_column, "group": self.group_column}
        return {option: name for option, name in named.items() if name}

    def take(self, rows: np.ndarray | slice) -> Split:
        """The split of only these rows."""
        groups = None if self.groups is None else self.groups[rows]
        times = None if self.times is None else self.times[rows]
        return replace(self, groups=groups, times=times)

    @staticmethod
    def joined(parts: list[Split]) -> Split:
        """The split of some parts' rows, one after another."""
        groups = [part.groups for part in parts if part.groups is not None]
        times = [part.times for part in parts if part.times is not None]
        return replace(
            parts[0],
            groups=np.concatenate(groups) if groups else None,
            times=np.concatenate(times) if times else None,
        )

    def hold_out(
        self,
        rows: np.ndarray,
        fraction: float,
        seed: int,
        classes: np.ndarray | None = None,
        turn: tuple[int, int] = (0, 1),
    ) -> Pair | None:
        """Hold out about `fraction` of `rows`, or return None if there are too few.

        With times the latest rows are held out, and with groups whole groups; with both, the groups that begin
        last. Otherwise the choice is random, within each of the `classes`, and none loses all of its rows.
        `turn` is (k, n): the kth of n random choices that overlap as little as they can.
        """
        generator = np.random.default_rng([seed, 2**31])
        wanted = round(len(rows) * fraction)
        ranks = self._ranks_in_turn(rows, generator, turn)
        if ranks is None:
            is_held = _spread_over_classes(rows, wanted, classes, generator, turn)
        else:
            is_held = _last_ranks(ranks, wanted)
        pair = Pair(rows[~is_held], rows[is_held])
        if len(pair.kept) < 2 or len(pair.held) < 2:
            return None
        return pair

    def _ranks_in_turn(
        self, rows: np.ndarray, generator: np.random.Generator, turn: tuple[int, int]
    ) -> np.ndarray | None:
        """Rows of one rank go together, and the highest ranks go first. A random split has none."""
        times = None if self.times is None else _dense(self.times[rows])
        if self.groups is None:
            return times
        group = _dense(self.groups[rows])
        count = group.max() + 1
        if times is None:
            order = (generator.permutation(count) + turn[0] * count // turn[1]) % count
        else:
            order = np.full(count, len(rows))  # by when each group begins
            np.minimum.at(order, group, times)
        ranks: np.ndarray = order[group]
        return ranks

    def dealt(self, rows: int, count: int, seed: int) -> np.ndarray:
        """One of `count` folds for each row, at random but for whole groups."""
        group = np.arange(rows) if self.groups is None else _dense(self.groups)
        return _dealt(group, np.zeros(rows, int), count, seed)

    def starts(self) -> np.ndarray:
        """Each row's time; or with groups, that at which its group begins."""
        assert self.times is not None
        if self.groups is None:
            return self.times
        return _begins(_dense(self.groups), self.times)

    def folds(self, rows: np.ndarray, count: int, seed: int, classes: np.ndarray | None = None) -> list[Pair]:
        """Up to `count` pairs whose held-out rows do not overlap.

        Without times, every row is held out once: by whole groups, and evenly within each of the `classes`.
        With them, the later half is held out in stretches, each from the rows before it.
        """
        group = np.arange(len(rows)) if self.groups is None else _dense(self.groups[rows])
        label = np.zeros(len(rows), int) if classes is None else classes[rows]
        if self.times is None:
            fold = _dealt(group, label, count, seed)
            if self.groups is None:
                fold[np.bincount(label)[label] == 1] = -1  # a class of one row is needed in every fit
        else:
            fold = _stretches(group, self.times[rows], count)
        pairs = []
        for number in range(count):
            is_held = fold == number
            is_kept = ~is_held if self.times is None else fold < number
            if is_held.any() and is_kept.sum() > 1:
                pairs.append(Pair(rows[is_kept], rows[is_held]))
        return pairs


@one_at_a_time
def _ranks_of(name: str, values: ArrayLike | None, count: int) -> np.ndarray | None:
    if values is None:
        return None
    ranks: np.ndarray = pd.factorize(pd.Series(np.asarray(values).ravel()), sort=True)[0]
    if len(ranks) != count or ranks.min() < 0:
        raise ValueError(f"{name} must have one value, and no gap, for each of the {count:,} rows.")
    return ranks


def _dense(values: np.ndarray) -> np.ndarray:
    """The same order, numbered from 0 with no gaps."""
    return np.unique(values, return_inverse=True)[1]


def _last_ranks(ranks: np.ndarray, wanted: int) -> np.ndarray:
    """Whether each row lies past the cut that leaves closest to `wanted` rows there."""
    cuts = np.unique(ranks)[1:]
    if not len(cuts):
        return np.zeros(len(ranks), bool)
    rows_from = np.cumsum(np.bincount(ranks)[::-1])[::-1]
    is_past: np.ndarray = ranks >= cuts[np.abs(rows_from[cuts] - wanted).argmin()]
    return is_past


def _spread_over_classes(
    rows: np.ndarray, wanted: int, classes: np.ndarray | None, generator: np.random.Generator, turn: tuple[int, int]
) -> np.ndarray:
    """Evenly spaced picks from the rows in order of class give each class its share, to within one row."""
    label = np.zeros(len(rows), np.int8) if classes is None else classes[rows]
    order = generator.permutation(np.arange(len(rows), dtype=rows.dtype))
    order = order[np.argsort(label[order], kind="stable")]
    offset = (turn[0] + 0.5) / turn[1]
    picks = ((np.arange(wanted) + offset) * len(rows) / max(wanted, 1)).astype(int)
    is_held = np.zeros(len(rows), bool)
    is_held[order[picks]] = True
    first_of_each_class = order[np.searchsorted(label[order], np.unique(label))]
    is_held[first_of_each_class] = False
    return is_held


def _dealt(group: np.ndarray, label: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's fold, with the groups dealt out like cards, class by class."""
    groups = group.max() + 1
    order = np.random.default_rng([seed, 2**31]).permutation(groups)
    label_of_group = np.zeros(groups, int)
    label_of_group[group] = label
    fold_of_group = np.empty(groups, int)
    fold_of_group[order[np.argsort(label_of_group[order], kind="stable")]] = np.arange(groups) % count
    folds: np.ndarray = fold_of_group[group]
    return folds


def _begins(group: np.ndarray, times: np.ndarray) -> np.ndarray:
    """When each row's group begins."""
    begins = np.full(group.max() + 1, times.max())
    np.minimum.at(begins, group, times)
    by_row: np.ndarray = begins[group]
    return by_row


def _stretches(group: np.ndarray, times: np.ndarray, count: int) -> np.ndarray:
    """Each row's fold, by when its group begins. The earlier half gets negative numbers."""
    begins = _begins(group, times)
    share_before = np.searchsorted(np.sort(begins), begins) / len(group)
    folds: np.ndarray = np.floor((2 * share_before - 1) * count)
    return folds
