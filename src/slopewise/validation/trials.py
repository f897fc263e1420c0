"""Fit copies of a model on folds, and predict the rows that each never saw."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from slopewise.data.encoding.quantities import Link
from slopewise.errors import quietly
from slopewise.host.blas import blas_threads
from slopewise.host.forks import cached_property
from slopewise.splits.split import Split
from slopewise.training.stopping import Stop, heeding
from slopewise.validation.answers import Answers
from slopewise.validation.estimates import Estimate, buckets_of
from slopewise.validation.predictions import Predictions
from slopewise.validation.predictor import Predictor
from slopewise.validation.rows import Fold, Rows


@dataclass(frozen=True, eq=False)
class Attempt:
    """A model, with its answers for rows that it never saw. Where those have an exposure, the answers are rates."""

    model: Predictor
    training: Rows | None
    held: Rows
    answers: Answers
    seconds: float = 0.0
    link: Link | None = None  # that it is measured under, if that is not its model's

    @cached_property
    def predictions(self) -> Predictions:
        return self.beside_truth(self.answers, slice(None))

    def beside_truth(self, answers: Answers, places: np.ndarray | slice) -> Predictions:
        """Any answers for the held-out rows at these places."""
        held = self.held
        weights = None if held.weights is None else held.weights[places]
        exposure = None if held.exposure is None else held.exposure[places]
        return Predictions.of(
            self.model.labels_, answers, held.y[places], weights, self.link or self.model.link_, exposure
        )

    @property
    def baseline(self) -> Predictions:
        return self.predictions.trivial(self.training or self.held)


@dataclass(frozen=True, eq=False)
class Trial:
    """One attempt for each fold. Its arrays hold the attempts' held-out rows, one attempt after another."""

    attempts: Sequence[Attempt]

    @staticmethod
    def of(model: Predictor, held: Rows, training: Rows | None = None) -> Trial:
        return Trial([Attempt(model, training, held, model.answer(held.X))])

    @property
    def model(self) -> Predictor:
        return self.attempts[0].model

    def __len__(self) -> int:
        return sum(len(attempt.held) for attempt in self.attempts)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each row's position in the data."""
        return np.concatenate([attempt.held.numbers for attempt in self.attempts])

    @cached_property
    def y(self) -> np.ndarray:
        return np.concatenate([attempt.held.y for attempt in self.attempts])

    @cached_property
    def weights(self) -> np.ndarray | None:
        parts = [attempt.held.weights for attempt in self.attempts if attempt.held.weights is not None]
        return np.concatenate(parts) if parts else None

    @cached_property
    def split(self) -> Split:
        return Split.joined([attempt.held.split for attempt in self.attempts])

    @cached_property
    def answers(self) -> Answers:
        return Answers.joined([attempt.answers for attempt in self.attempts])

    @cached_property
    def predictions(self) -> Predictions:
        return Predictions.joined([attempt.predictions for attempt in self.attempts])

    @cached_property
    def baseline(self) -> Predictions:
        return Predictions.joined([attempt.baseline for attempt in self.attempts])

    @cached_property
    def buckets(self) -> np.ndarray:
        return buckets_of(len(self), self.split)

    @property
    def totals(self) -> Answers:
        """The answers, over each row's exposure if it has one."""
        return self.answers.over(self.predictions.exposure)

    def estimate(self, name: str) -> Estimate:
        return Estimate.of(name, self.predictions, self.buckets)

    def cut_like(self, other: Trial) -> Trial:
        """The same held-out rows in the other trial's parts and order, so that the two can be compared row by row."""
        order = np.argsort(self.numbers)
        attempts = []
        for part in other.attempts:
            places = order[np.searchsorted(self.numbers, part.held.numbers, sorter=order)]
            source = self.attempts[self.predictions.folds[places[0]]]
            answers = self.answers.take(places)
            attempts.append(Attempt(source.model, part.training, part.held, answers, link=part.predictions.link))
        return Trial(attempts)


class Effort(NamedTuple):
    """What trying a model took, and what went wrong if anything did."""

    seconds: float = 0.0
    remark: str = ""


@dataclass(frozen=True, eq=False)
class Contest:
    """Several models' trials on the same folds, by name. `own` is that of the model which held the contest."""

    folds: Sequence[Fold]
    trials: dict[str, Trial]
    efforts: dict[str, Effort]  # of those that failed or never ran, too
    shares: dict[str, float]  # in the blend
    own: Trial
    was_interrupted: bool = False
    fitted_rows: int | None = None  # the fewest that a kept member learned from, if Ctrl-C left one short of all


class ContestInterrupted(KeyboardInterrupt):
    """The model is fitted, from what had finished."""

    def __init__(self, contest: Contest) -> None:
        super().__init__()
        self.contest = contest


class TrialInterrupted(KeyboardInterrupt):
    """`attempts` are those of the first folds. `unfinished` is the next fold's model, if no thread still fits it."""

    def __init__(self, attempts: Sequence[Attempt], unfinished: Predictor | None) -> None:
        super().__init__()
        self.attempts = attempts
        self.unfinished = unfinished


def workers_for(model: Predictor, folds: Sequence[Fold]) -> int:
    """Fits side by side need no barriers, but each takes its own memory."""
    if model.traits.runs_alone or folds[0].training.is_images:
        return 1
    return min(model.count_threads(), len(folds))


def cross_validate(model: Predictor, folds: Sequence[Fold], tell: Callable[[int], None] | None = None) -> Trial:
    """The fits go through joblib: on our threads, or on a cluster under `joblib.parallel_config`."""
    workers = workers_for(model, folds)
    threads = model.count_threads() // workers
    arguments = model.get_params(deep=False)
    copies = [model.copy_for_fold(n_threads=threads, verbose=arguments["verbose"]) for _ in folds]
    checkpoints = []
    if arguments.get("checkpoint"):
        for number, copy in enumerate(copies, 1):
            checkpoints.append(Path(f"{arguments['checkpoint']}.fold{number}"))
            copy.set_params(checkpoint=checkpoints[-1])
    # Ray's back end, for one, cannot give results as they come.
    backend, _ = get_active_backend(prefer="threads")
    form = "generator" if backend.supports_return_generator else "list"
    parallel = Parallel(workers, prefer="threads", return_as=form)
    attempts: list[Attempt] = []
    stop = Stop()
    try:
        with blas_threads(threads):  # or the first fold to end would lift the limit on the others
            results = parallel(map(delayed(_fit_and_answer), copies, folds, [stop] * len(folds)))
            for fold, (fitted, answers, seconds) in zip(folds, results, strict=True):
                attempts.append(Attempt(fitted, fold.training, fold.held, answers, seconds))
                if tell:
                    tell(len(attempts))
    except KeyboardInterrupt:
        stop.is_asked = True
        is_at_rest = workers == 1 and len(attempts) < len(folds)
        raise TrialInterrupted(attempts, copies[len(attempts)] if is_at_rest else None) from None
    for path in checkpoints:
        path.unlink(missing_ok=True)
    return Trial(attempts)


def _fit_and_answer(model: Predictor, fold: Fold, stop: Stop) -> tuple[Predictor, Answers, float]:
    start = time.perf_counter()
    with quietly(), heeding(stop), blas_threads(model.count_threads()):
        model.fit_rows(fold.training)
        return model, model.answer(fold.held.X), time.perf_counter() - start
