"""Score a quick linear rule and quick trees on a run's own rows, and say if either is clearly better."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from slopewise.assessment import scores
from slopewise.assessment.result import Result
from slopewise.data.derived import pilot
from slopewise.data.derived.means import Evidence, Signal, described_levels
from slopewise.data.encoding.contract import Settings
from slopewise.data.encoding.flat import FlatEncoding
from slopewise.data.encoding.quantities import Link, Quantities, per_exposure
from slopewise.data.encoding.targets import Labels
from slopewise.data.forms import Matrix
from slopewise.data.inputs import as_inputs
from slopewise.data.schema.kinds.encoded import Encoders
from slopewise.data.schema.parts import Parts, is_sparse, parts_again
from slopewise.engine.formulas import losses
from slopewise.errors import given_or, is_auto, notify, quietly
from slopewise.families import registry
from slopewise.host.blas import blas_threads
from slopewise.text import figure, score_name
from slopewise.training.loop import Budget
from slopewise.validation import cuts
from slopewise.validation.answers import Answers
from slopewise.validation.judging import Scoring
from slopewise.validation.measures import MEASURES
from slopewise.validation.predictor import Chooses, Predictor
from slopewise.validation.rows import Rows
from slopewise.validation.trials import Attempt, Trial

SHARE_OF_TIME = 0.2
LEAST_SECONDS = 1.0
MOST_ROWS = 20_000  # that they learn from
MOST_FITS = 5  # more folds are taken two at a time
MOST_OUTPUTS = 30
CLEARLY = 0.05  # of the model's distance from a perfect score
WORDS = {"linear": "A quick linear rule", "trees": "A quick run of trees"}


class _Fold(NamedTuple):
    kept: np.ndarray  # positions in the table
    held: np.ndarray
    attempts: Sequence[Attempt]  # whose held-out rows these are

    def joined(self, other: _Fold) -> _Fold:
        kept = np.intersect1d(self.kept, other.kept)
        return _Fold(kept, np.append(self.held, other.held), [*self.attempts, *other.attempts])


@dataclass(frozen=True, eq=False)
class _Table:
    """The rows that are learned from, and below them all that are scored. They are read once, for every fold."""

    learned: Rows
    parts: Parts
    matrix: Matrix
    folds: list[_Fold]
    labels: Labels | None
    link: Link

    @property
    def loss(self) -> losses.Loss:
        """One that suits the scores by which the model is measured."""
        if self.labels:
            return self.labels.adapt(losses.Logistic())
        return losses.Squared() if self.link.power is None else losses.Tweedie(self.link.power)

    @staticmethod
    def of(model: Predictor, data: Rows, trial: Trial) -> _Table:
        learned = data.sample(MOST_ROWS).in_memory().settled(model.schema_)
        kinds = model.schema_.kinds if model.schema_ else None
        encoders = model.schema_.encoders if model.schema_ else Encoders()
        encoding, _ = FlatEncoding.fit(
            as_inputs(learned.X), Settings(kinds=kinds, encoders=encoders, scaling="standard")
        )
        assert isinstance(encoding, FlatEncoding)
        own = all(attempt.training is not data for attempt in trial.attempts) and len(learned) == len(data)
        tables = [learned] if own else [learned, *(attempt.held for attempt in trial.attempts)]
        parts = _stacked([parts_again(encoding.schema, encoding.numbers, rows.X) for rows in tables])
        folds = []
        start = len(learned)
        for attempt in trial.attempts:
            assert attempt.training
            kept = np.flatnonzero(np.isin(learned.numbers, attempt.training.numbers))
            held = learned.places_of(attempt.held) if own else start + np.arange(len(attempt.held))
            folds.append(_Fold(kept, held, [attempt]))
            start += len(held)
        if len(folds) > MOST_FITS and data.split.times is None:
            folds = [functools.reduce(_Fold.joined, folds[at : at + 2]) for at in range(0, len(folds), 2)]
        return _Table(learned, parts, encoding.assemble(parts), folds, model.labels_, model.link_)


def _stacked(tables: list[Parts]) -> Parts:
    categories = zip(*(parts.categories for parts in tables), strict=True)
    return Parts(
        np.vstack([parts.numbers[:] for parts in tables]),
        categories=tuple((np.concatenate([codes for codes, _ in each]), each[0][1]) for each in categories),
        texts=tuple(sparse.vstack(each, "csr") for each in zip(*(parts.texts for parts in tables), strict=True)),
    )


def _linear(table: _Table, budget: Budget) -> Iterator[Answers]:
    """The first fold chooses alpha for all."""
    labels = table.labels
    arguments: dict[str, object] = {"scaling": None, "n_threads": 1, "tolerance": 1e-3, "random_state": 0}
    arguments["validation_fraction"] = 0.25
    if labels is None:
        arguments |= {"intervals": False, "loss": table.loss, "log_target": table.link.log_target}
    for kept, held, _ in table.folds:
        # Its own clock cuts a fit short only once the budget is gone, and the rival is dropped.
        model = registry.create("linear", labels is not None).set_params(**arguments, seconds=2 * budget.left() + 0.01)
        rows = replace(table.learned, X=table.matrix).take(kept)
        model.fit_rows(rows.with_classes(labels.classes) if labels and not labels.several else rows)
        assert isinstance(model, Chooses)
        arguments |= model.choices()
        answers = model.answer(table.matrix[held])
        yield answers if labels is None else Answers.of(labels, table.loss, answers.scores)


def _trees(table: _Table, budget: Budget) -> Iterator[Answers]:
    learned = table.learned
    loss = table.loss
    y = per_exposure(learned.y, learned.exposure)
    all_weights = learned.weights
    if learned.exposure is not None:
        all_weights = table.link.weights_for(learned.exposure) * (1 if all_weights is None else all_weights)
    targets = table.labels or Quantities.fit(y, loss, True, table.link, all_weights)
    truth = targets.encode(y, np.ones(len(learned), bool), np.float64)
    signal = Signal.fit(truth, truth.shape[1] < targets.outputs)
    numbers = [pilot.binned(values) for values in table.parts.numbers[:].T]
    for words in table.parts.texts:
        numbers += list((words[:, : pilot.MOST_WORDS] > 0).T.toarray().astype(np.intp))
    for kept, held, _ in table.folds:
        weights = None if all_weights is None else all_weights[kept]
        evidence = Evidence.of(signal.of(truth[kept]), weights, learned.split.take(kept))
        bins = [each[np.append(kept, held)] for each in numbers]
        for codes, _ in table.parts.categories:
            bins += map(pilot.binned, described_levels(codes[kept] + 1, evidence, codes[held] + 1))
        found = pilot.boost(np.array(bins), truth[kept], evidence.weights, loss, targets.outputs)
        yield Answers.of(targets, loss, found[len(kept) :])


def _trial(rival: Callable[[_Table, Budget], Iterator[Answers]], table: _Table, budget: Budget) -> Trial | None:
    """None if it fails, or its time runs out."""
    attempts = []
    try:
        for fold, answers in zip(table.folds, rival(table, budget), strict=True):
            start = 0
            for attempt in fold.attempts:
                attempts.append(replace(attempt, answers=answers.take(start + np.arange(len(attempt.held)))))
                start += len(attempt.held)
            if budget.used() >= 1:
                return None
    except ValueError:  # such as a fold of too few rows, which the model itself was spared
        return None
    return Trial(attempts)


def with_quick_rivals(result: Result, model: Predictor, data: Rows, trial: Trial, seconds: float) -> Result:
    """For a table in memory. `seconds` is how long the run has taken."""
    outputs = trial.answers.scores.shape[1]
    if data.is_streamed or data.is_images or outputs > MOST_OUTPUTS or is_sparse(data.X):
        return result
    budget = Budget(max(SHARE_OF_TIME * seconds, LEAST_SECONDS))
    trials = {}
    with quietly(), blas_threads(1):
        table = _Table.of(model, data, trial)
        for name, rival in (("linear", _linear), ("trees", _trees)):
            is_own_family = type(model) is registry.FAMILIES[name].estimator(table.labels is not None)
            found = None if is_own_family or budget.used() >= 1 else _trial(rival, table, budget)
            if found and is_auto(model.get_params(deep=False).get("threshold")):
                found = cuts.recut(found, cast(Scoring, model.get_params(deep=False)["scoring"]))
            if found:
                trials[name] = found
    assert result.measured.main
    if _aims_at_the_score(model):
        _notify_of_better(trials, trial, result.measured.main)
    rivals = {name: scores.assess(found, result.targets, result.measured.main) for name, found in trials.items()}
    return replace(result, quick_rivals=rivals)


def _aims_at_the_score(model: Predictor) -> bool:
    """A model that was asked for a quantile, say, gives up some of the score on purpose. The rivals do not."""
    arguments = model.get_params(deep=False)
    if arguments.get("class_weight") is not None or arguments.get("monotonic") is not None:
        return False
    loss = given_or(arguments.get("loss", "auto"), "squared")
    return model.labels_ is not None or isinstance(losses.Loss.resolve(loss, "loss"), losses.Squared | losses.LogLink)


def _notify_of_better(rivals: dict[str, Trial], trial: Trial, scoring: str) -> None:
    sign = MEASURES[scoring].sign
    own = trial.estimate(scoring)
    estimates = {name: rival.estimate(scoring) for name, rival in rivals.items()}
    if not estimates:
        return
    name = max(estimates, key=lambda each: sign * estimates[each].value)
    gap = estimates[name].minus(own)
    shortfall = own.value if sign < 0 else 1 - own.value
    if sign * gap.value > max(gap.margin, CLEARLY * shortfall):
        notify(
            f"{WORDS[name]} does clearly better on the same rows: its {score_name(scoring)} is "
            f"{figure(estimates[name].value)}, against {figure(own.value)}. Try --model {name}, or --model auto."
        )
