"""Shapley values: how far each column moves a row's score from the mean score of some background rows.

A walk starts at a background row, and takes over the row's cells one column at a time. A column's value is the mean
change at its step, over all background rows and all orders.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopewise.assessment.probe import Probe
from slopewise.data.readers.joining import join_chunks
from slopewise.errors import quietly
from slopewise.host.forks import cached_property
from slopewise.solvers.parallel import spans
from slopewise.validation.answers import Answers
from slopewise.validation.predictor import Apportions, Blends, Predictor

STEPS = 1_000  # that a row's walks may take together
LEAST_WALKS = 4
REFERENCES = 8  # rows in which each background cell is tried
BATCH_CELLS = 2**22


def takes_logarithms(model: Predictor) -> bool:
    """Another library's model does not say that it has a log link."""
    return model.link_.is_logarithmic and isinstance(model, Apportions)


def scores_in(model: Predictor, answers: Answers) -> np.ndarray:
    """A column for each class or target: the decision function that speaks for it, or else the prediction."""
    labels = model.labels_
    if labels is None:
        numbers = answers.outputs(None).astype(np.float64)
        return np.log(np.maximum(numbers, 1e-300)) if takes_logarithms(model) else numbers
    scores = answers.scores.astype(np.float64)
    return np.hstack([-scores, scores]) if labels.outputs == 1 else scores


class Shares(NamedTuple):
    """Each row's values add up to its score minus its base."""

    values: np.ndarray  # (rows, columns)
    bases: np.ndarray
    scores: np.ndarray
    is_exact: bool


def shapley(probe: Probe, background: Probe, outputs: np.ndarray) -> Shares:
    """Of all the probe's rows, each for its own one of the `outputs`."""
    both = join_chunks([probe.frame, background.frame.set_axis(probe.frame.columns, axis=1)])
    return _Game(Probe(probe.model, both, probe.columns), outputs).shares()


@dataclass(frozen=True, eq=False)
class _Game:
    probe: Probe  # the rows to explain, and then the background
    outputs: np.ndarray

    @property
    def _rows(self) -> np.ndarray:
        return np.arange(len(self.outputs))

    @property
    def _background(self) -> np.ndarray:
        return np.arange(len(self.outputs), len(self.probe))

    @cached_property
    def _scores(self) -> np.ndarray:
        return scores_in(self.probe.model, self.probe.answer(np.arange(len(self.probe))))

    def shares(self) -> Shares:
        model = self.probe.model
        values = self._from_terms() or self._from_trees()
        found, is_exact = values or (self._from_walks(), model.traits.is_additive)
        bases = self._scores[self._background].mean(axis=0)[self.outputs]
        scores = self._scores[self._rows, self.outputs]
        return Shares(_adding_up_to(scores - bases, found), bases, scores, is_exact)

    def _from_terms(self) -> tuple[np.ndarray, bool] | None:
        """The values of a sum are the sum of its terms' values, so each member of a blend can go its own way."""
        model = self.probe.model
        if not isinstance(model, Blends):
            return None
        terms = model.terms()
        if any(Probe.of(member, self.probe.frame).columns.keys() != self.probe.columns.keys() for _, member in terms):
            return None
        parts = [
            _Game(Probe(member, self.probe.frame, self.probe.columns), self.outputs).shares() for _, member in terms
        ]
        values = np.sum([factor * part.values for (factor, _), part in zip(terms, parts, strict=True)], axis=0)
        return values, all(part.is_exact for part in parts)

    def _from_trees(self) -> tuple[np.ndarray, bool] | None:
        model = self.probe.model
        if not isinstance(model, Apportions):
            return None
        frame = self.probe.frame
        has_one_score = model.labels_ is not None and model.labels_.outputs == 1
        names = list(model.schema_.kinds) if model.schema_ else [column.name for column in self.probe.columns.values()]
        places = [names.index(column.name) for column in self.probe.columns.values()]
        values = np.empty((len(self.outputs), len(places)))
        for output in np.unique(self.outputs).tolist():
            rows = np.flatnonzero(self.outputs == output)
            with quietly():
                found = model.exact_contributions(
                    frame.take(rows), frame.take(self._background), 0 if has_one_score else output
                )
            if found is None:
                return None
            values[rows] = -found[:, places] if has_one_score and output == 0 else found[:, places]
        return values, True

    def _from_walks(self) -> np.ndarray:
        """Every row takes the same walks, so that its values do not depend on the rows beside it."""
        starts, orders = self._walks()
        width = orders.shape[1]
        codes = np.column_stack([pd.factorize(cells)[0] for _, cells in self.probe.frame.items()])
        values = np.empty((len(self.outputs), width))
        for part in spans(len(values), max(BATCH_CELLS // (orders.size * width), 1)):
            values[part] = self._mean_steps(self._rows[part], starts, orders, codes)
        if len(np.unique(starts)) < len(self._background):
            values += self._luck_of(starts, width)[:, self.outputs].T
        return values

    def _walks(self) -> tuple[np.ndarray, np.ndarray]:
        """Each one's background row, and its order of the columns.

        An order is followed by its reverse, which makes the pair exact for interactions of two columns.
        """
        width = len(self.probe.columns)
        count = len(self._background)
        if self.probe.model.traits.is_additive:
            return self._background[:1], np.arange(width)[None]
        pairs = max(STEPS // width, LEAST_WALKS) // 2
        if pairs >= count:
            pairs -= pairs % count
        ranked = self._background[np.argsort(self._scores[self._background, -1], kind="stable")]
        starts = ranked[((np.arange(pairs) + 0.5) * count / pairs).astype(int)]
        orders = np.random.default_rng(0).permuted(np.tile(np.arange(width), (pairs, 1)), axis=1)
        return np.tile(starts, 2), np.vstack([orders, orders[:, ::-1]])

    def _mean_steps(self, rows: np.ndarray, starts: np.ndarray, orders: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """A step between equal cells changes nothing, and the last lands on the row itself: neither is asked for."""
        turns = np.argsort(orders, axis=1)
        changes = codes[rows][:, orders] != np.take_along_axis(codes[starts], orders, axis=1)  # (rows, walks, steps)
        taken = np.cumsum(changes, axis=2)
        is_there = taken == taken[..., -1:]
        at, walk, step = np.nonzero(changes & ~is_there)
        outputs = self.outputs[rows]
        asked = np.empty(1)
        if len(at):
            sources = np.where(turns[walk] <= step[:, None], rows[at, None], starts[walk, None])
            asked = self._of_mixtures(sources)[np.arange(len(at)), outputs[at]]
        latest = np.maximum(np.cumsum(changes & ~is_there).reshape(changes.shape) - 1, 0)
        first = self._scores[starts][:, outputs].T[..., None]
        heights = np.where(is_there, self._scores[rows, outputs][:, None, None], asked[latest])
        steps = np.diff(np.where(taken == 0, first, heights), prepend=first)
        means: np.ndarray = np.take_along_axis(steps, turns[None], axis=2).mean(axis=1)
        return means

    def _of_mixtures(self, sources: np.ndarray) -> np.ndarray:
        return scores_in(self.probe.model, self.probe.answer_mixtures(sources))

    def _luck_of(self, starts: np.ndarray, width: int) -> np.ndarray:
        """(columns, outputs): what the cells of these few add to a score, beyond those of the whole background.

        With it, a score that is a sum over the columns has exact values, from however few walks.
        """
        background = self._background
        references = background[:: -(-len(background) // (1 if len(starts) == 1 else REFERENCES))]
        luck = []
        for columns in spans(width, max(BATCH_CELLS // (len(references) * len(background) * width), 1)):
            is_tried = np.eye(width, dtype=bool)[columns, None, None]
            sources = np.where(is_tried, background[:, None], references[:, None, None])
            effects = self._of_mixtures(sources.reshape(-1, width)).reshape(*sources.shape[:3], -1).mean(axis=1)
            effects = effects - effects[:, :1]  # so that a column with no effect gets exactly 0
            luck.append(effects[:, starts - background[0]].mean(axis=1) - effects.mean(axis=1))
        return np.vstack(luck)


def _adding_up_to(totals: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What sampling or rounding has left over is shared among the columns, by the size of their values."""
    sizes = np.abs(values)
    sizes[~sizes.any(axis=1)] = 1
    left = totals - values.sum(axis=1)
    whole: np.ndarray = values + left[:, None] * sizes / sizes.sum(axis=1, keepdims=True)
    return whole
