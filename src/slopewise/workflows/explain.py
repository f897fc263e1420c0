"""`slopewise.explain`"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from slopewise.assessment import drawings, notices, sheets
from slopewise.assessment.contributions import (
    LEAST_BACKGROUND,
    MOST_BACKGROUND,
    USUAL_BACKGROUND,
    Contributions,
    background_rows,
)
from slopewise.assessment.effects import main_effects, output_names, quantity_of
from slopewise.assessment.explanation import Explanation
from slopewise.assessment.fingerprints import fingerprints
from slopewise.assessment.importance import Importance, importances
from slopewise.assessment.probe import Probe, obstacle_to_probing, usual_focus
from slopewise.assessment.reasons import REASONS, reasons
from slopewise.assessment.shapley import takes_logarithms
from slopewise.assessment.sheets import Columns, Sheet
from slopewise.data.conventions import Conventions
from slopewise.data.forms import UserData
from slopewise.data.readers.tables import Spellings
from slopewise.data.spelling import key_of
from slopewise.docstrings.composing import documented
from slopewise.docstrings.workflows import OF_FITTED
from slopewise.errors import collecting, counted, notify, quietly, suggestion
from slopewise.families.crf.estimator import ChainCRF
from slopewise.host.writing import PathLike
from slopewise.validation.predictor import Predictor, ShowsCoefficients
from slopewise.validation.provenance import Provenance
from slopewise.validation.rows import make_folds
from slopewise.validation.trials import Trial
from slopewise.workflows import model_inputs, row_labels
from slopewise.workflows.datasets import FOLDS, Dataset
from slopewise.workflows.job import Job
from slopewise.workflows.models import FittedModel, loaded, suited_to
from slopewise.workflows.outputs import as_path, file_of
from slopewise.workflows.scoring import Scored, copy_with_kinds, introduce, try_folds
from slopewise.workflows.sources import ByColumn, Names, Reading, Source, names_in

SHOWN_ROWS = 5
SHOWN_EFFECTS = 5
FOLDED_ROWS = 50_000  # with more, two copies of the model explain its training rows


@documented(OF_FITTED)
def explain(
    model: FittedModel,
    data: UserData,
    *,
    label: object = None,
    background: UserData = None,
    row: Hashable | Sequence[Hashable] = None,
    out: PathLike | None = None,
    report: PathLike | None = None,
    keep: Names = None,
    target: Names = None,
    scoring: str | None = None,
    positive: object = None,
    sample_weight: UserData = None,
    exposure: UserData = None,
    missing: object = None,
    not_missing: object = None,
    date_format: ByColumn = None,
    decimal: ByColumn = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    skip_bad: bool = False,
    device: str = "cpu",
    verbose: bool = False,
) -> Explanation:
    """Which columns a model relies on, their effects, and the reasons for single rows; or for images, saliency.

    The rows that `train` fitted the model to are each explained by a copy that never saw them. The data needs no
    target; without one, a column's importance is how far it moves the predictions.

    Args:
        label: ... Unless given, the positive class of two, and each row's own predicted class of more.
        background: ... It takes what `data` takes, and up to 1,000 of its rows are used.
        row: The row to give reasons for, or a list of them: numbers in a file, or labels in a frame's index. Unless
            given, the first five of the ranking.
        out: Write every row to this CSV file, ranked, with its reasons and contributions.
        scoring: ... Importances are measured by it.

    Returns:
        An `Explanation`, with the `importances`, `effects`, `contributions` and `reasons`.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> why = sw.explain(sw.LinearRegressor().fit(X[:300], y[:300]), (X[300:], y[300:]))
        >>> sorted(why.importances.index[:2])
        ['bmi', 's5']
    """
    reading = Reading(
        spellings=Spellings(decimal, date_format, missing, not_missing),
        sheet=sheet,
        header=header,
        encoding=encoding,
        skip_rows=skip_rows,
        skip_bad=skip_bad,
    )
    wanted = _listed(row)
    with collecting() as collected:
        estimator = loaded(model, device)
        if isinstance(estimator, ChainCRF):
            raise ValueError(
                "explain is for tables and images. A CRF's weights are in coef_ and transitions_, in Python."
            )
        job = Job(
            source=Source.of(data, reading),
            targets=names_in(target),
            scoring=scoring,
            sample_weight=sample_weight,
            exposure=exposure,
            background=_background_source(background, reading),
            keep=names_in(keep),
            verbose=verbose,
            out=as_path(out),
            report=as_path(report),
            also_reads=file_of(model),
        )
        predictor = suited_to(job, estimator, positive)
        assert not isinstance(predictor, ChainCRF)
        if predictor.images_ is None:
            explanation = _of_table(job, predictor, label, wanted, collected)
        elif job.out or wanted or job.background:
            raise ValueError("--out, --row and --background are for tables. For images, use --report.")
        else:
            explanation = _of_images(job, predictor, collected)
        if job.report:
            explanation.to_html(job.report)
        return explanation


def _background_source(background: UserData, reading: Reading) -> Source | None:
    if background is None:
        return None
    return Source.of(background, replace(reading, sheet=None), "the background")


def _listed(row: Hashable | Sequence[Hashable]) -> list[Hashable]:
    """A tuple is one label, of an index with several levels."""
    if isinstance(row, list | range | np.ndarray | pd.Index | pd.Series):
        return list(row)
    return [] if row is None else [row]


def _of_images(job: Job, model: Predictor, collected: list[str]) -> Explanation:
    name = job.source.name
    if not model_inputs.has_targets(model, job):
        pixels = model_inputs.open_unlabelled(model, job.source).inputs
        sights = drawings.of_sight(model, model, pixels)
        return Explanation(notices=collected, source=name, rows=len(pixels), sights=sights)
    dataset = model_inputs.open_for_model(model, job)
    notices.training_rows(model.provenance_, fingerprints(model, dataset.inputs), name)
    result = Scored.on_given_rows(model, dataset).result(job, collected, [introduce(model, dataset)])
    return Explanation(notices=collected, result=result, source=name, rows=len(dataset))


def _of_table(job: Job, model: Predictor, label: object, wanted: list[Hashable], collected: list[str]) -> Explanation:
    result = None
    if model_inputs.has_targets(model, job):
        scored = _honestly_scored(job, model)
        result = scored.result(job, collected, [introduce(model, scored.dataset)])
        scoring = result.measured.main or ""
    else:
        scored = _scored_against_itself(job, model)
        scoring = "accuracy" if model.labels_ else "rmse"
    trial = scored.trial
    probe = Probe.of(model, scored.dataset.inputs)
    names = output_names(model, trial.answers.outputs(model.labels_).shape[1])
    focus = usual_focus(model.labels_) if label is None else _place_of(label, names)
    chosen = _places_of(wanted, scored)
    background = _background(job, probe)
    ranked = importances(trial, scoring)
    notices.correlated_columns(probe, ranked)
    if result:
        notices.class_weights(trial)
        result = replace(result, ranked=ranked)
    ranking = _ranking(trial, focus)
    shown = chosen if wanted else ranking[:SHOWN_ROWS]
    apportioned = Contributions(trial, scored.dataset.inputs, scored.dataset.index, background, focus)
    if job.out:
        sheets.write(job.out, [_with_reasons(job, scored, ranked, ranking, focus, apportioned.columns(ranking))])
    curves = main_effects(probe, ranked, SHOWN_EFFECTS)
    return Explanation(
        notices=collected,
        result=result,
        label=names[focus] if model.labels_ and focus is not None else None,
        source=job.source.name,
        rows=len(scored.dataset),
        scoring=scoring,
        output=_output_in_words(model, trial, None if focus is None else names[focus]),
        focus=focus,
        ranked=ranked,
        curves=curves if label is None else [curve._replace(focus=focus) for curve in curves],
        shown_rows=_with_reasons(job, scored, ranked, shown, focus),
        shown_places=shown,
        apportioned=apportioned,
        score=_score_in_words(model, trial, None if focus is None else names[focus]),
        coefficients=_coefficients(model, focus),
    )


def _background(job: Job, probe: Probe) -> Probe:
    """With the data's own names for the columns."""
    most = USUAL_BACKGROUND
    found = probe
    if job.background:
        most = MOST_BACKGROUND
        found = Probe.of(probe.model, model_inputs.open_unlabelled(probe.model, job.background).inputs)
        if len(found.columns) != len(probe.columns):
            raise ValueError(f"The background has {len(found.columns)} columns, but the data {len(probe.columns)}.")
        probe.model.answer(found.frame)  # for its errors, which name the background's own rows
        found = replace(probe, frame=found.frame.set_axis(probe.frame.columns, axis=1))
        if len(found) > most:
            notify(f"Of the {len(found):,} background rows, {most:,} are used, chosen at random.")
    elif len(found) < LEAST_BACKGROUND:
        notify(
            f"The contributions compare each row with only the {counted(len(found), 'row')} of {job.source}. Give "
            "typical rows, such as those of training, with --background."
        )
    return found.take(background_rows(len(found), most))


def _coefficients(model: Predictor, focus: int | None) -> pd.DataFrame | None:
    if not isinstance(model, ShowsCoefficients):
        return None
    labels = model.labels_
    if labels and labels.outputs == 1 and focus is not None and focus != labels.positive:
        return -model.coefficients().set_axis([labels.classes.tolist()[focus]], axis=1)
    return model.coefficients()


def _score_in_words(model: Predictor, trial: Trial, name: object) -> str:
    if model.labels_:
        return f"score for {'the predicted class' if name is None else name}"
    words = _output_in_words(model, trial, name) + (" rate" if model.link_.is_rate else "")
    return f"log {words}" if takes_logarithms(model) else words


def _honestly_scored(job: Job, model: Predictor) -> Scored:
    """On rows that the model learned from, the same recipe is fitted again on folds."""
    dataset = model_inputs.open_for_model(model, job)
    obstacle = obstacle_to_probing(model, dataset.inputs)
    if obstacle:
        raise ValueError(obstacle)
    provenance = model.provenance_
    keys = fingerprints(model, dataset.inputs)
    if not provenance or provenance.seen_share(keys) < 0.9 or len(dataset) < 0.9 * provenance.rows:
        notices.training_rows(provenance, keys, job.source.name)
        return Scored.on_given_rows(model, dataset)
    notify(f"The model was trained on {job.source.name}, so each row is explained by a copy that never saw it.")
    dataset = _as_in_training(job, model, provenance, dataset)
    data = dataset.rows()
    if model.traits.scores_itself:
        with quietly():
            contest = copy_with_kinds(model, job.verbose).fit_rows(data)
        assert contest
        trial = contest.own
    else:
        count = FOLDS if len(data) <= FOLDED_ROWS else 2
        folds = make_folds(data, count, provenance.settings["seed"] + 1, model.labels_ is not None)
        trial = try_folds(model, folds, job.verbose)
    return Scored(model, trial, dataset, dataset.split, len(trial.attempts))


def _as_in_training(job: Job, model: Predictor, provenance: Provenance, dataset: Dataset) -> Dataset:
    """With the same split. A copy must not find the target, or any other new column, among its inputs."""
    job = replace(job, time=provenance.settings.get("time"), group=provenance.settings.get("group"))
    if job.split_columns:
        with quietly():
            dataset = model_inputs.open_for_model(model, job)
    schema = model.schema_
    if schema is None or not isinstance(dataset.inputs, pd.DataFrame):
        return dataset
    found = {column.name: cells.series.array for column, cells in schema.match(dataset.inputs)}
    frame = pd.DataFrame({name: found.get(name) for name in schema.kinds}, dataset.inputs.index)
    return replace(dataset, inputs=schema.settle(Conventions.of(dataset.inputs).attach(frame)))


def _scored_against_itself(job: Job, model: Predictor) -> Scored:
    name = job.source.name
    if job.report:
        raise ValueError(f"A report needs the target, which {name} does not have.")
    notify(f"{name} has no target, so a column's importance is how far it moves the predictions.")
    dataset = model_inputs.open_unlabelled(model, job.source)
    scored = Scored.on_given_rows(model, replace(dataset, y=model.answer(dataset.inputs).predictions))
    return replace(scored, dataset=dataset)


def _place_of(label: object, names: list[object]) -> int:
    if label in names:
        return names.index(label)
    keys = [key_of(name) for name in names]
    if key_of(label) not in keys:
        raise ValueError(f"label cannot be {label!r}. {suggestion(label, names)}")
    return keys.index(key_of(label))


def _output_in_words(model: Predictor, trial: Trial, name: object) -> str:
    if model.labels_ is None:
        return f"predicted {name}" if model.target_columns_ else "prediction"
    return f"{quantity_of(model, trial.answers)} of {'the predicted class' if name is None else name}"


def _ranking(trial: Trial, focus: int | None) -> np.ndarray:
    """Places among the trial's rows: the highest risk, the surest class or the largest number first."""
    outputs = trial.answers.outputs(trial.model.labels_)
    return np.argsort(-(outputs.max(axis=1) if focus is None else outputs[:, focus]), kind="stable")


def _places_of(wanted: list[Hashable], scored: Scored) -> np.ndarray:
    """Of the rows that the user named, among the trial's."""
    names = scored.dataset.row_names[scored.trial.numbers]
    places: list[int] = []
    for name in wanted:
        # A label may be repeated, or be only a part of a key, and so name several rows.
        found = np.arange(len(names))[names.get_loc(name)] if name in names else []
        if not np.size(found):
            raise ValueError(f"Row {name} cannot be explained. Those that can lie from {names.min()} to {names.max()}.")
        places += np.atleast_1d(found).tolist()
    return np.array(places, int)


def _with_reasons(
    job: Job,
    scored: Scored,
    ranked: Sequence[Importance],
    places: np.ndarray,
    focus: int | None,
    more: Columns | None = None,
) -> Sheet:
    trial = scored.trial
    dataset = scored.dataset
    rows = trial.numbers[places]
    texts = np.full((len(rows), REASONS), "", object)
    for fold, attempt in enumerate(trial.attempts):
        own = np.flatnonzero(trial.predictions.folds[places] == fold)
        if len(own):
            probe = Probe.of(attempt.model, dataset.inputs)
            found = reasons(probe, rows[own], [each.column for each in ranked], focus)
            for at, sentences in zip(own, found, strict=True):
                texts[at, : len(sentences)] = sentences
    columns = sheets.prediction_columns(scored.model, trial.totals.take(places))
    if dataset.y is not None:
        names = [column.name for column in scored.model.target_columns_]
        columns = sheets.named_by_target("actual", names, dataset.y[rows]) + columns
    columns += [(f"reason_{at + 1}", texts[:, at]) for at in range(REASONS)]
    columns += more or []
    return Sheet.of(row_labels.with_row_names(dataset, rows, scored.model, job.keep), columns, dataset.index[rows])
