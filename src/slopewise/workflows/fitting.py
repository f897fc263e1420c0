"""What `train` and `compare` share: fit on all rows, save, score on held-out rows, and say what may mislead."""

from __future__ import annotations

import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from slopewise.assessment import notices, sheets
from slopewise.assessment.fingerprints import fingerprints
from slopewise.assessment.importance import Importance, importances
from slopewise.assessment.mismatches import refuse_foreign_labels
from slopewise.assessment.probe import Probe, obstacle_to_probing
from slopewise.assessment.result import Result, Training
from slopewise.blend.comparison import standings_of
from slopewise.data.encoding.targets import Labels
from slopewise.data.readers.pictures import Size
from slopewise.engine.formulas.losses import Logistic
from slopewise.errors import quietly
from slopewise.splits.split import Split
from slopewise.text import listed
from slopewise.training.stopping import Stop
from slopewise.validation.measures import measure_name
from slopewise.validation.predictor import GivesIntervals, HasMembers, Predictor
from slopewise.validation.provenance import Provenance, Settings
from slopewise.validation.rows import Fold, Rows, make_folds
from slopewise.validation.trials import Contest, ContestInterrupted, Trial
from slopewise.workflows import model_inputs, models
from slopewise.workflows.datasets import Dataset
from slopewise.workflows.foreign import UNSAVED
from slopewise.workflows.interruptions import KEPT, Interrupted
from slopewise.workflows.job import Job
from slopewise.workflows.keeping import Keeper
from slopewise.workflows.quick_rivals import with_quick_rivals
from slopewise.workflows.rivals import with_rivals
from slopewise.workflows.scoring import Scored, try_folds
from slopewise.workflows.sources import Source


@dataclass(frozen=True, eq=False)
class Plan:
    """Which rows the kept model learns from, and which will score it."""

    data: Rows
    training: Rows
    folds: Sequence[Fold] = field(default_factory=list)  # none for a model that makes its own, or that has a test
    validation: Rows | None = None  # a source of images may bring this part with it, and the next
    own_test: Dataset | None = None
    asks_members: bool = False  # whether those of the kept model may stand in for the folds' models


@dataclass(frozen=True)
class Fit:
    seconds: float
    rows: int  # that the kept model learned from
    contest: Contest | None = None


def fit_and_score(
    job: Job, model: Predictor, dataset: Dataset, collected: list[str], rivals: Mapping[str, Predictor] | None = None
) -> Result:
    """`collected` is the list that this run's notices go to.

    The model is saved as soon as it is fitted, so that nothing later can lose it, and again once it has a score.
    """
    start = time.perf_counter()
    _suit_to_job(model, job, dataset)
    read = dataset.as_read_by(model)
    plan = _plan(job, model, read)
    stop = Stop()
    keeper = Keeper(job, model.save, stop)
    fit = _timed_fit(model, plan, job.verbose, stop)
    keys, provenance = stop.after(lambda: _remember(job, model, read, plan))
    keeper.save()
    scored = _score_unless_stopped(job, model, read, plan, fit, keeper, stop)
    if scored is None:
        raise Interrupted(models.as_given(model), file=keeper.file)
    result = stop.after(lambda: scored.result(job, collected, _introduction(model, read, fit)))
    result = replace(result, rows=len(dataset), training=Training(fit.rows, fit.seconds, job.out), ranked=[])
    model.remember(replace(provenance, scores=_main_score(result)), dataset.targets)
    keeper.save()
    if fit.contest:
        contest = replace(fit.contest, was_interrupted=stop.is_asked)
        result = _with_standings(result, model, with_rivals(contest, rivals or {}, dataset, job.verbose), stop)
    if not stop.is_asked and not job.is_helper:
        result = _with_traps(result, job, scored, read, keys, stop)
    if not (stop.is_asked or job.is_helper or fit.contest) and job.quick_rivals and model.traits.reads_cells:
        result = _with_quick_rivals(result, scored, plan, time.perf_counter() - start, stop)
    _write_outputs(job, scored, result, stop)
    if stop.is_asked:
        raise Interrupted(result.model, result, keeper.file, [path for path in (job.out_of_fold, job.report) if path])
    return result


def _main_score(result: Result) -> dict[str, float]:
    main = result.measured.main
    assert main
    return {main: result.measured.overall[main].value}


def _with_standings(result: Result, model: Predictor, contest: Contest, stop: Stop) -> Result:
    stop.is_asked = contest.was_interrupted
    scoring = measure_name(model.get_params(deep=False)["scoring"], model.labels_, model.link_)
    standings = stop.after(lambda: standings_of(contest.trials, contest.efforts, scoring))
    return replace(result, standings=standings, shares=contest.shares)


def _with_traps(
    result: Result, job: Job, scored: Scored, dataset: Dataset, keys: np.ndarray | None, stop: Stop
) -> Result:
    """Rows that stay on disk have no `keys`, and only the held-out ones are looked into."""
    stays_on_disk = keys is None
    if stays_on_disk:
        dataset = scored.dataset
    assert result.measured.main
    try:
        return replace(result, ranked=_look_for_traps(job, scored, dataset, keys, result.measured.main))
    except KeyboardInterrupt:
        stop.is_asked = True
        return result


def _with_quick_rivals(result: Result, scored: Scored, plan: Plan, seconds: float, stop: Stop) -> Result:
    try:
        return with_quick_rivals(result, scored.model, plan.data, scored.trial, seconds)
    except KeyboardInterrupt:
        stop.is_asked = True
        return result


def _suit_to_job(model: Predictor, job: Job, dataset: Dataset) -> None:
    """Refuse what can be refused before any training, and set the arguments that follow from the job."""
    labels = Labels.fit(dataset.truth) if dataset.task == "classification" else None
    costs = model.get_params(deep=False).get("costs")
    if labels and isinstance(costs, Mapping):
        labels = labels.steered(None, None, Logistic(), costs)
    link = model.planned_link(dataset.exposure is not None)
    link.refuse_outside(dataset.truth, dataset.place_of)
    measure_name(job.scoring, labels, link)
    if job.test and dataset.exposure and dataset.exposure.column is None:
        raise ValueError("The test rows need an exposure of their own. Give it as a column of both tables, by name.")
    choose_positive(model, dataset)
    if job.interval is not None:
        if not isinstance(model, GivesIntervals):
            raise ValueError(models.why_no_intervals(model))
        model.set_params(intervals=True)
    if job.out and not model.traits.can_be_saved:
        raise ValueError(UNSAVED)


def choose_positive(model: Predictor, dataset: Dataset) -> None:
    if dataset.task != "classification" or model.get_params(deep=False)["positive"] is not None:
        return
    if Labels.fit(dataset.truth).outputs == 1:
        model.set_params(positive=models.usual_positive(dataset.truth))


def _plan(job: Job, model: Predictor, dataset: Dataset) -> Plan:
    """It also tells the model its part of the time, or its number of folds."""
    data = dataset.rows()
    count = dataset.count_folds(job, model)
    validation, own_test = _own_parts(job, dataset)
    if model.traits.scores_itself:
        if job.wants_folds:
            model.set_params(folds=count)
        return Plan(data, data, own_test=own_test)
    if job.test or own_test:
        return Plan(data, data, validation=validation, own_test=own_test)
    folds = make_folds(data, count if job.refit else 1, job.seed + 1, dataset.task == "classification")
    if not job.refit:
        return Plan(data, folds[0].training, folds, validation)
    seconds = model.get_params(deep=False).get("seconds")
    if isinstance(seconds, int | float):  # each fit gets the same, so that the score is that of the kept model
        model.set_params(seconds=seconds / (1 + len(folds)))
    # Intervals are measured on the members' held-out rows, so their coverage must be found on others.
    is_usual = not (job.folds or seconds or validation or data.is_streamed) and job.interval is None
    return Plan(data, data, folds, validation, asks_members=is_usual)


def _own_parts(job: Job, dataset: Dataset) -> tuple[Rows | None, Dataset | None]:
    """The validation rows and the test that a source of images brings with it."""
    parts = {}
    for name, (pictures, labels) in dataset.parts.items():
        if labels is not None:
            source = Source(name=f"the {name} part", reading=job.source.reading)
            part = Dataset(source=source, inputs=pictures, y=labels, task=dataset.task, targets=dataset.targets)
            parts[name] = part.decoded(dataset.decoding or Size(*dataset.inputs.shape[1:]))
    test = None
    if not job.test and not job.wants_folds:
        # With no other test, the validation part is kept from training altogether, and scored on.
        test = parts.pop("test" if "test" in parts else "val", None)
    if "val" not in parts or _tests_own_part(job):
        return None, test
    return parts["val"].rows(), test


def _tests_own_part(job: Job) -> bool:
    if not (job.test and job.test.path and job.source.path):
        return False
    return job.test.path.resolve().parent == job.source.path.resolve()


def _timed_fit(model: Predictor, plan: Plan, verbose: bool, stop: Stop) -> Fit:
    start = time.perf_counter()
    contest = None
    try:
        if plan.asks_members and isinstance(model, HasMembers):
            model.fit_members(plan.training)
        else:
            contest = model.fit_rows(plan.training, plan.validation)
    except KeyboardInterrupt as interruption:
        if not model.has_learned():
            raise
        stop.is_asked = True
        if isinstance(interruption, ContestInterrupted):
            contest = interruption.contest
        if verbose:
            print(KEPT, file=sys.stderr)
    finally:
        model.set_params(verbose=False)
    rows = contest.fitted_rows if contest else None
    return Fit(time.perf_counter() - start, rows or len(plan.training), contest)


def _remember(job: Job, model: Predictor, dataset: Dataset, plan: Plan) -> tuple[np.ndarray | None, Provenance]:
    """The rows' fingerprints, and what the model now knows of its training."""
    keys = dataset.fingerprints(model)
    provenance = dataset.provenance(model, keys, plan.training, _settings(dataset.split, job))
    model.remember(provenance, dataset.targets)
    return keys, provenance


def _settings(split: Split, job: Job) -> Settings:
    settings = Settings()
    if split.time_column:
        settings["time"] = split.time_column
    if split.group_column:
        settings["group"] = split.group_column
    settings["seed"] = job.seed
    return settings


def _score_unless_stopped(
    job: Job, model: Predictor, dataset: Dataset, plan: Plan, fit: Fit, keeper: Keeper, stop: Stop
) -> Scored | None:
    """After Ctrl-C, only a score that needs no more training."""
    # A model makes its own folds, and measures its intervals, only in a fit that gets that far.
    is_unfinished = fit.contest is None and (model.traits.scores_itself or job.interval is not None)
    if stop.is_asked and (is_unfinished or (plan.folds and job.refit)):
        return None
    try:
        with keeper.reassuring():
            scored = _score_on_test(job, model, plan)
        return (scored or _score_on_folds(job, model, dataset, plan, fit)).with_intervals(job.interval)
    except KeyboardInterrupt:
        return None


def _score_on_test(job: Job, model: Predictor, plan: Plan) -> Scored | None:
    test = (
        model_inputs.open_for_model(model, Job(source=job.test, by=job.by, as_text=job.as_text))
        if job.test
        else plan.own_test
    )
    if test is None:
        return None
    refuse_foreign_labels(model.labels_, test.truth.tolist(), str(test.source))
    trial = Trial.of(model, test.rows(), plan.data)
    notices.training_rows(model.provenance_, fingerprints(model, test.inputs), str(test.source))
    return Scored(model, trial, test, Split(source=str(test.source)))


def _score_on_folds(job: Job, model: Predictor, dataset: Dataset, plan: Plan, fit: Fit) -> Scored:
    if fit.contest:
        return Scored(model, fit.contest.own, dataset, dataset.split, len(fit.contest.folds))
    trial = model.members_trial(plan.data.settled(model.schema_)) if isinstance(model, HasMembers) else None
    if trial and len(trial) >= 0.99 * sum(len(fold.held) for fold in plan.folds):  # few members hold out fewer
        return Scored(model, trial, dataset, dataset.split, len(trial.attempts), is_by_members=True)
    if job.refit:
        trial = try_folds(model, plan.folds, job.verbose)
    else:
        with quietly():  # these rows are a part of the user's own data, and no news to be told of
            trial = Trial.of(model, plan.folds[0].held, plan.training)
    within_reach, trial = dataset.within_reach(trial)
    return Scored(model, trial, within_reach, dataset.split, len(plan.folds))


def _introduction(model: Predictor, dataset: Dataset, fit: Fit) -> list[str]:
    rows = f"all {len(dataset):,}" if fit.rows == len(dataset) else f"{fit.rows:,}"
    what = f"{listed(dataset.target_names)} ({dataset.task})"
    return [
        f"{dataset.source.name}: {dataset.describe(model)}.",
        f"Trained {model.describe()} for {what} on {rows} rows in {fit.seconds:.1f} s.",
    ]


def _look_for_traps(
    job: Job, scored: Scored, dataset: Dataset, keys: np.ndarray | None, scoring: str
) -> list[Importance]:
    """Give the notices about the data and the score. It returns the importances, if they were needed."""
    model = scored.model
    kinds = model.schema_.kinds if model.schema_ else {}
    if isinstance(dataset.inputs, pd.DataFrame):
        notices.sentinels(dataset.inputs, kinds, dataset.numeric_targets())
    notices.sentences(model.schema_)
    if scored.split.is_random:
        notices.dated_rows(kinds)
        if keys is not None:
            notices.duplicates(scored.trial, dataset.rows(), keys, dataset.row_names)
    notices.class_weights(scored.trial)
    notices.better_cut(model, scored.trial, scoring)
    notices.nothing_flagged(model, scored.trial, scoring)
    notices.unbalanced_totals(scored.trial)
    if models.fits_plain_squares(model):
        notices.long_tail(dataset.numeric_targets())
    if obstacle_to_probing(model, dataset.inputs):
        return []
    has_giveaways = notices.several_columns(scored.trial)
    probe = Probe.of(model, dataset.inputs)
    if max(len(kinds), len(probe.columns)) > notices.MOST_SUSPECTS and not job.report:
        return []
    ranked = importances(scored.trial, scoring)
    if not has_giveaways:
        notices.one_column(model, scored.trial, ranked)
    if job.report:
        notices.correlated_columns(probe, ranked)
    return ranked


def _write_outputs(job: Job, scored: Scored, result: Result, stop: Stop) -> None:
    if job.is_helper:
        return
    out_of_fold = job.out_of_fold
    if out_of_fold:
        stop.after(lambda: sheets.write(out_of_fold, [scored.out_of_fold(job.keep)]))
    if job.report:
        stop.after(lambda: result.to_html(job.report))
