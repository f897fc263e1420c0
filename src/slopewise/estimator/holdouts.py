"""A model's answers for rows that it did not learn from, while it is fitted: for its intervals, or its threshold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from slopewise.data.schema.schema import Schema
from slopewise.errors import quietly
from slopewise.estimator.lessons import Lesson
from slopewise.training.examples import Examples
from slopewise.validation.predictor import Predictor
from slopewise.validation.rows import make_folds
from slopewise.validation.trials import Trial, cross_validate


class Held(NamedTuple):
    """Rows that a fit held out, and the function that gives its scores for some positions among them."""

    examples: Examples
    score: Callable[[np.ndarray], np.ndarray]


def rows_of(held: Sequence[Held]) -> np.ndarray:
    return np.unique(np.hstack([np.empty(0, int), *(each.examples.rows for each in held)]))


def pooled(held: Sequence[Held], most: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to about `most` of the rows, and their scores. One that several members held out gets the mean."""
    step = -(-sum(len(each.examples) for each in held) // most)
    numbers = np.hstack([each.examples.rows[::step] for each in held])
    found = np.vstack([each.score(np.arange(0, len(each.examples), step)) for each in held])
    rows, places, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    totals = np.zeros((len(rows), found.shape[1]))
    np.add.at(totals, places, found)
    return rows, totals / counts[:, None]


def refitted(
    model: Predictor, lesson: Lesson, schema: Schema | None, count: int, seed: int, is_classification: bool
) -> Trial | None:
    """A copy of the model on so many folds of the lesson's rows; or None if a fold is too little to learn from."""
    data = lesson.given_rows().view(lesson.examples.rows).settled(schema)
    changes = {"kinds": schema.kinds} if schema else {}
    if "checkpoint" in model.get_params(deep=False):
        model.set_params(checkpoint=None, resume=False)
    with quietly():
        try:
            folds = make_folds(data, count, seed, is_classification)
            model.set_params(random_state=seed, seconds=lesson.budget.part(1 / len(folds)).seconds, **changes)
            return cross_validate(model, folds)
        except ValueError:
            return None
