"""Predictions beside the truth, in the one form that every measure and chart reads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from slopewise.data.encoding.quantities import Link, as_numbers, per_exposure, times_exposure
from slopewise.data.encoding.targets import Labels
from slopewise.host.forks import cached_property
from slopewise.validation.answers import Answers
from slopewise.validation.rows import Rows

MOST_RANKED_CLASSES = 100


class Question(NamedTuple):
    """Is a row of this class, or has it this label?"""

    column: int  # of `ranks`
    is_true: np.ndarray
    is_guessed: np.ndarray


class Ranking(NamedTuple):
    """One fold's rows in order of one question's ranks. Folds are ranked apart, since their scales may differ."""

    rows: np.ndarray
    places: np.ndarray  # from the top; equal ranks share one
    is_true: np.ndarray


@dataclass(frozen=True, eq=False)
class Predictions:
    """`truth` and `guess` have two axes: a column of class numbers, a 0 or 1 for each label, or the targets."""

    labels: Labels | None
    truth: np.ndarray  # -1 is a class that the model does not know
    guess: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    ranks: np.ndarray | None = None  # (rows, classes): the higher, the likelier
    probabilities: np.ndarray | None = None
    link: Link = field(default_factory=Link)
    exposure: np.ndarray | None = None  # `truth` and `guess` are totals over it

    @staticmethod
    def of(
        labels: Labels | None,
        answers: Answers,
        y: np.ndarray,
        weights: np.ndarray | None = None,
        link: Link | None = None,
        exposure: np.ndarray | None = None,
    ) -> Predictions:
        count = len(y)
        weights = np.ones(count) if weights is None else weights
        folds = np.zeros(count, int)
        scores, guess, probabilities = answers
        if labels is None:
            truth = y.reshape(count, -1).astype(float)
            totals = times_exposure(guess.reshape(count, -1), exposure)
            return Predictions(None, truth, totals, weights, folds, link=link or Link(), exposure=exposure)
        if labels.several:
            return Predictions(labels, (y == 1).astype(int), guess, weights, folds, scores, probabilities)
        if labels.outputs == 1:
            ranks = np.hstack([-scores, scores])
        else:
            ranks = scores if probabilities is None else probabilities
        truth = labels.numbers_of(y).astype(int)[:, None]
        guess = labels.numbers_of(guess).astype(int)[:, None]
        return Predictions(labels, truth, guess, weights, folds, ranks, probabilities)

    @staticmethod
    def joined(parts: Sequence[Predictions]) -> Predictions:
        """Each part is a fold."""
        ranks = [part.ranks for part in parts if part.ranks is not None]
        probabilities = [part.probabilities for part in parts if part.probabilities is not None]
        exposures = [part.exposure for part in parts if part.exposure is not None]
        return Predictions(
            parts[0].labels,
            np.concatenate([part.truth for part in parts]),
            np.concatenate([part.guess for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.repeat(np.arange(len(parts)), [len(part.truth) for part in parts]),
            np.concatenate(ranks) if ranks else None,
            np.concatenate(probabilities) if probabilities else None,
            parts[0].link,
            np.concatenate(exposures) if exposures else None,
        )

    def take(self, rows: np.ndarray) -> Predictions:
        return replace(
            self,
            truth=self.truth[rows],
            guess=self.guess[rows],
            weights=self.weights[rows],
            folds=self.folds[rows],
            ranks=None if self.ranks is None else self.ranks[rows],
            probabilities=None if self.probabilities is None else self.probabilities[rows],
            exposure=None if self.exposure is None else self.exposure[rows],
        )

    def trivial(self, earlier: Rows) -> Predictions:
        """What a model that ignores its input would say, having seen the `earlier` rows."""
        labels = self.labels
        ones = np.ones((len(self.truth), 1))
        weights = np.ones(len(earlier)) if earlier.weights is None or not earlier.weights.any() else earlier.weights
        if labels is None:
            return replace(self, guess=times_exposure(ones * self._usual_number(earlier, weights), self.exposure))
        if labels.several:
            shares = ones * np.average(earlier.y == 1, axis=0, weights=weights)
            guess = (shares > 0.5).astype(int)
        else:
            counts = np.bincount(labels.numbers_of(earlier.y) + 1, weights, len(labels.classes) + 1)[1:]
            shares = ones * counts / weights.sum()
            costs = labels.costs or (1.0,)
            stakes = counts * np.array(costs if labels.positive else costs[::-1])  # of missing every row of a class
            guess = np.full((len(ones), 1), stakes.argmax())
        return replace(self, guess=guess, ranks=shares, probabilities=None if self.probabilities is None else shares)

    def _usual_number(self, earlier: Rows, weights: np.ndarray) -> np.ndarray:
        """The mean; for a model of logarithms the geometric one, and for a model of rates the mean rate."""
        numbers = as_numbers(per_exposure(earlier.y, earlier.exposure))
        if earlier.exposure is not None:
            weights = weights * self.link.weights_for(earlier.exposure)
        takes_logarithms = self.link.log_target and (numbers > 0).all()
        mean: np.ndarray = np.average(np.log(numbers) if takes_logarithms else numbers, axis=0, weights=weights)
        return np.exp(mean) if takes_logarithms else mean

    def column(self, at: int) -> Predictions:
        """Of one target among several."""
        return replace(
            self,
            truth=self.truth[:, [at]],
            guess=self.guess[:, [at]],
            ranks=None if self.ranks is None else self.ranks[:, [at]],
            probabilities=None if self.probabilities is None else self.probabilities[:, [at]],
        )

    @cached_property
    def questions(self) -> list[Question]:
        """Those that a measure of labels is averaged over."""
        assert self.labels
        if self.labels.several:
            return [Question(at, self.truth[:, at] == 1, self.guess[:, at] == 1) for at in range(self.truth.shape[1])]
        classes = [self.labels.positive] if self.labels.outputs == 1 else np.unique(self.truth[self.truth >= 0])
        return [Question(at, self.truth[:, 0] == at, self.guess[:, 0] == at) for at in classes]

    @cached_property
    def rankings(self) -> list[list[Ranking]]:
        """By question, and then by fold."""
        if len(self.questions) > MOST_RANKED_CLASSES:
            return []
        folds = [np.flatnonzero(self.folds == fold) for fold in np.unique(self.folds)]
        return [[self._ranking(question, rows) for rows in folds] for question in self.questions]

    def _ranking(self, question: Question, rows: np.ndarray) -> Ranking:
        assert self.ranks is not None
        places = np.unique(-self.ranks[rows, question.column], return_inverse=True)[1]
        return Ranking(rows, places, question.is_true[rows])

    def confusion(self, is_weighted: bool = False) -> np.ndarray:
        """Counts, or weights, by true class and predicted class."""
        assert self.labels
        count = len(self.labels.classes)
        known = self.truth >= 0
        cells = self.truth[known] * count + self.guess[known]
        weights = self.weights[known[:, 0]] if is_weighted else None
        return np.bincount(cells, weights, count * count).reshape(count, count)

    def worst(self, count: int) -> np.ndarray:
        """The rows with the largest errors, or the surest wrong answers."""
        is_wrong = self.truth != self.guess
        if self.labels is None or self.ranks is None:
            badness = (np.abs(self.guess - self.truth) / (self.truth.std(axis=0) + 1e-300)).max(axis=1)
        elif self.labels.several:
            badness = np.where(is_wrong, np.abs(self.ranks), 0).sum(axis=1)
        else:
            of_guess = np.take_along_axis(self.ranks, self.guess, 1)
            of_truth = np.take_along_axis(self.ranks, np.maximum(self.truth, 0), 1)
            badness = np.where(is_wrong, np.abs(of_guess - of_truth) + 1e-9, 0)[:, 0]
        order = np.argsort(-badness, kind="stable")[:count]
        return order[badness[order] > 0]

    def in_words(self, row: int) -> list[str]:
        """A row's truth and its prediction."""
        both = self.truth[row], self.guess[row]
        if self.labels is None or self.labels.several:
            return [", ".join(f"{number:.5g}" for number in each) for each in both]
        return [str(self.labels.classes[at]) if at >= 0 else "(unknown)" for (at,) in both]
