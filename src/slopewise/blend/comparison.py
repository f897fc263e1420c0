"""Try models on the same folds, and say which of them differ."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from slopewise.errors import notify, quietly
from slopewise.families.registry import FAMILIES
from slopewise.training.loop import Budget
from slopewise.training.stopping import Stop
from slopewise.validation.bounds import Bounds
from slopewise.validation.estimates import Estimate
from slopewise.validation.measures import MEASURES
from slopewise.validation.predictor import Chooses, HasMembers, Predictor
from slopewise.validation.rows import Fold, Rows
from slopewise.validation.standings import INTERRUPTED, Standing
from slopewise.validation.trials import Attempt, Effort, Trial, TrialInterrupted, cross_validate, workers_for

SUREST_FIRST = "linear", "trees", "network", "kernel"  # the order of trying, in case time runs out
LEAST_TRUSTED_ROWS = 500
SHARE_FOR_FOLDS = 0.7  # of a time budget; the rest is for the fits on all rows


def in_turn(names: Sequence[str]) -> list[str]:
    return [name for name in SUREST_FIRST if name in names] + [name for name in names if name not in SUREST_FIRST]


def share_of_time(seconds: float, waiting: Sequence[Predictor]) -> float:
    """The first model's part of the seconds that are left for all of them."""
    return seconds * waiting[0].traits.cost / sum(model.traits.cost for model in waiting)


@dataclass
class Tried:
    """It is filled as the families are tried, so that Ctrl-C leaves what has finished."""

    trials: dict[str, Trial] = field(default_factory=dict)
    efforts: dict[str, Effort] = field(default_factory=dict)  # of those that failed or never ran, too
    finished: dict[str, Predictor] = field(default_factory=dict)  # fitted on all rows, with the folds as members


def try_families(
    models: Mapping[str, Predictor], folds: list[Fold], whole: Rows | None, budget: Budget, stop: Stop, verbose: bool
) -> Tried:
    """It raises only if no family could run. Given the `whole` data, those that have members are fitted just once."""
    tried = Tried()
    try:
        _try_in_turn(models, folds, whole, budget, verbose, tried)
    except KeyboardInterrupt as interruption:
        stop.is_asked = True
        waiting = [name for name in in_turn(list(models)) if name not in tried.efforts]
        tried.efforts |= dict.fromkeys(waiting, Effort(remark=INTERRUPTED))
        # Families are compared on the same rows, so a part of the folds is of use only if no family has them all.
        if not tried.trials and isinstance(interruption, TrialInterrupted):
            attempts = interruption.attempts or _cut_short(interruption.unfinished, folds[0])
            if attempts:
                tried.trials[waiting[0]] = Trial(attempts)
        if not tried.trials:
            raise
    return tried


def _on_folds(model: Predictor, folds: list[Fold]) -> Trial:
    """Among enough rows, what a family chose for the first fold serves the others, and hardly flatters it there."""
    if not isinstance(model, Chooses) or len(folds) == 1 or len(folds[0].training) < LEAST_TRUSTED_ROWS:
        return cross_validate(model, folds)
    if folds[0].training.split.times is not None:  # the first has the fewest rows
        return cross_validate(model, folds)
    (first,) = cross_validate(model, folds[:1]).attempts
    assert isinstance(first.model, Chooses)
    return _after(first, model.copy_for_fold(**first.model.choices()), folds[1:])


def _on_folds_in_time(model: Predictor, folds: list[Fold], allowed: float) -> Trial:
    """If the least possible fit takes far longer than one is `allowed`, a single fold has to do."""
    (first,) = cross_validate(model, folds[:1]).attempts
    if len(folds) == 1 or first.seconds > 2 * allowed + 0.3:
        return Trial([first])
    return _after(first, model, folds[1:])


def _after(first: Attempt, model: Predictor, folds: list[Fold]) -> Trial:
    try:
        return Trial([first, *cross_validate(model, folds).attempts])
    except TrialInterrupted as interruption:
        raise TrialInterrupted([first, *interruption.attempts], None) from None


def _try(name: str, model: Predictor, folds: list[Fold], whole: Rows | None, tried: Tried) -> Trial:
    if whole is None or not isinstance(model, HasMembers):
        return _on_folds(model, folds)
    try:
        with quietly():
            model.fit_members(whole, folds)
    except KeyboardInterrupt:
        trial = None if tried.trials or not model.has_learned() else model.members_trial(whole)
        if trial is None:
            raise
        tried.finished[name] = model
        raise TrialInterrupted(trial.attempts, None) from None
    trial = model.members_trial(whole) or cross_validate(model, folds)
    tried.finished[name] = model
    return trial


def _cut_short(model: Predictor | None, fold: Fold) -> list[Attempt]:
    if model is None or not model.has_learned():
        return []
    with quietly():
        return [Attempt(model, fold.training, fold.held, model.answer(fold.held.X))]


def _try_in_turn(
    models: Mapping[str, Predictor], folds: list[Fold], whole: Rows | None, budget: Budget, verbose: bool, tried: Tried
) -> None:
    trials = tried.trials
    efforts = tried.efforts
    failure = None
    names = in_turn(list(models))
    for at, name in enumerate(names):
        model = models[name]
        start = time.perf_counter()
        allowed = math.inf
        if budget.seconds:
            left = (SHARE_FOR_FOLDS - budget.used()) * budget.seconds
            if left <= 0 and trials:
                efforts[name] = Effort(remark="not tried: time ran out")
                continue
            turns = math.ceil(len(folds) / workers_for(model, folds))
            allowed = max(share_of_time(left, [models[each] for each in names[at:]]) / turns, 0.01)
            model.set_params(seconds=allowed)
        try:
            if budget.seconds and not trials:
                trials[name] = _on_folds_in_time(model, folds, allowed)
                folds = folds[: len(trials[name].attempts)]
            else:
                trials[name] = _try(name, model, folds, whole, tried)
        except (ValueError, MemoryError) as error:
            notify(f"The {name} model is left out. {error}")
            failure = error
            remark = "failed"
        else:
            remark = "cut short" if any(attempt.seconds >= allowed for attempt in trials[name].attempts) else ""
        efforts[name] = Effort(time.perf_counter() - start, remark)
        if verbose:
            print(f"{name}: {efforts[name].seconds:.1f} s {remark}".rstrip(), file=sys.stderr)
    if failure and not trials:
        raise failure


def standings_of(trials: Mapping[str, Trial], efforts: Mapping[str, Effort], scoring: str) -> list[Standing]:
    """A row for each model and for the baseline, best first. One is tied if its paired interval reaches the best."""
    estimates = {name: trial.estimate(scoring) for name, trial in trials.items()}
    any_trial = next(iter(trials.values()))
    estimates["baseline"] = Estimate.of(scoring, any_trial.baseline, any_trial.buckets)
    rivals = [name for name in trials if name not in FAMILIES and name != "blend"]
    simplicity = ["baseline", *FAMILIES, *rivals, "blend"].index

    def badness(name: str) -> tuple[bool, float, int]:
        value = estimates[name].value
        return math.isnan(value), -MEASURES[scoring].sign * value, simplicity(name)

    order = sorted(estimates, key=badness)
    best = estimates[order[0]]
    bounds = Bounds.of(scoring)
    rows = [_standing(name, estimates[name], best, efforts.get(name, Effort()), bounds) for name in order]
    rows += [_absent(name, effort) for name, effort in efforts.items() if name not in trials]
    simplest = min((row for row in rows if row["tied"]), key=lambda row: simplicity(row["model"]))
    simplest["simplest_tied"] = True
    return rows


def _standing(name: str, estimate: Estimate, best: Estimate, effort: Effort, bounds: Bounds) -> Standing:
    interval = bounds.interval(estimate.value, estimate.margin)
    gap = estimate.minus(best)
    # A model that lacks this score, as one without probabilities lacks a log loss, ties with none that has it.
    lacks_score = math.isnan(estimate.value) and not math.isnan(best.value)
    return Standing(
        model=name,
        score=estimate.value,
        margin=interval.margin,
        difference=gap.value,
        difference_margin=bounds.of_differences().interval(gap.value, gap.margin).margin,
        tied=not abs(gap.value) > gap.margin and not lacks_score,
        seconds=effort.seconds,
        remark=effort.remark,
        simplest_tied=False,
        low=interval.low,
        high=interval.high,
    )


def _absent(name: str, effort: Effort) -> Standing:
    return Standing(
        model=name,
        score=math.nan,
        margin=math.nan,
        difference=math.nan,
        difference_margin=math.nan,
        tied=False,
        seconds=effort.seconds,
        remark=effort.remark,
        simplest_tied=False,
        low=math.nan,
        high=math.nan,
    )
