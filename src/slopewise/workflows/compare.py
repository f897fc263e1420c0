"""`slopewise.compare`"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from sklearn.base import BaseEstimator

from slopewise.assessment.result import Result
from slopewise.data.encoding.targets import Costs
from slopewise.data.forms import UserData
from slopewise.data.readers.tables import Spellings
from slopewise.docstrings.composing import documented
from slopewise.docstrings.workflows import TRAINING
from slopewise.engine.formulas.losses import Loss
from slopewise.errors import collecting
from slopewise.families.registry import FAMILIES
from slopewise.host.writing import PathLike
from slopewise.validation.predictor import Predictor
from slopewise.workflows import fitting, opening
from slopewise.workflows.datasets import Dataset
from slopewise.workflows.job import Job
from slopewise.workflows.models import ModelChoice, plain_name
from slopewise.workflows.options import checked_keep, given_only, kinds_of, typed_as_text
from slopewise.workflows.outputs import as_path
from slopewise.workflows.sources import ByColumn, Name, Names, Reading, Source, names_in


@documented(TRAINING)
def compare(
    data: UserData,
    *,
    target: Names = None,
    families: str | Sequence[str] | None = None,
    rivals: Mapping[str, BaseEstimator] | None = None,
    seconds: float | None = None,
    weights: PathLike | None = None,
    text_model: PathLike | None = None,
    picture_model: PathLike | None = None,
    time: Name | None = None,
    group: Name | None = None,
    folds: int | None = None,
    out: PathLike | None = None,
    report: PathLike | None = None,
    out_of_fold: PathLike | None = None,
    keep: Names = None,
    random_state: int = 0,
    verbose: bool = False,
    task: str | None = None,
    scoring: str | None = None,
    positive: object = None,
    threshold: float | str | None = None,
    costs: Costs | None = None,
    sample_weight: UserData = None,
    exposure: UserData = None,
    log_target: bool = False,
    loss: Loss | str | None = None,
    by: Names = None,
    interval: float | None = None,
    class_weight: str | Mapping[Hashable, float] | None = None,
    ignore: Names = None,
    kinds: Mapping[str, str] | None = None,
    missing: object = None,
    not_missing: object = None,
    date_format: ByColumn = None,
    decimal: ByColumn = None,
    sheet: str | int | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    skip_bad: bool = False,
    n_threads: int | None = None,
) -> Result:
    """Try a linear rule, a kernel machine, trees and a network on the same folds, and blend them.

    Args:
        rivals: Unfitted estimators of your own, as a dict by name. They are scored on the same folds, and are not
            blended.
        seconds: ... A rival takes as long as it takes.
        weights: Another name for `picture_model`, as on the command line.
        folds: ... Unless given, as many as `AutoClassifier` would take.

    Returns:
        A `Result`, whose `comparison` has a row for each, and whose `model` is the blend, fitted on all rows.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.neighbors import KNeighborsRegressor
        >>> data = load_diabetes(return_X_y=True)
        >>> result = sw.compare(data, families="linear", rivals={"nearest": KNeighborsRegressor(1)})
        >>> result.comparison.tied[["linear", "nearest"]].to_dict()
        {'linear': True, 'nearest': False}
    """
    shared = given_only(positive=positive, threshold=threshold, costs=costs, n_threads=n_threads)
    own = given_only(families=list(names_in(families)) or "auto", seconds=seconds, class_weight=class_weight)
    own |= given_only(loss=loss, log_target=log_target or None, text_model=text_model)
    own |= given_only(picture_model=picture_model or weights)
    choice = ModelChoice(model="auto", arguments=shared | own, kinds=kinds_of(kinds, ignore))
    choices = _choices_of(rivals or {}, replace(choice, arguments=shared))
    with collecting() as notices:
        job = Job(
            source=Source.of(
                data,
                Reading(
                    spellings=Spellings(decimal, date_format, missing, not_missing),
                    sheet=sheet,
                    header=header,
                    encoding=encoding,
                    skip_rows=skip_rows,
                    skip_bad=skip_bad,
                ),
            ),
            targets=names_in(target),
            as_text=typed_as_text(kinds),
            kinds=choice.kinds,
            joins_pictures=choice.joins_pictures,
            task=task or choice.implied_task,
            time=time,
            group=group,
            folds=folds,
            seed=random_state,
            scoring=scoring,
            interval=interval,
            sample_weight=sample_weight,
            exposure=exposure,
            by=names_in(by),
            keep=names_in(keep),
            verbose=verbose,
            out=as_path(out),
            report=as_path(report),
            out_of_fold=as_path(out_of_fold),
        )
        dataset = opening.open_for_training(job)
        preparation = choice.preparation() if dataset.is_images else None
        dataset = dataset.prepared(preparation, None, False) if preparation else dataset.decoded(None)
        job = checked_keep(job, dataset)
        models = {name: _rival(name, each, dataset, job) for name, each in choices.items()}
        return fitting.fit_and_score(job, choice.create(dataset, job), dataset, notices, models)


def _choices_of(rivals: Mapping[str, BaseEstimator], shared: ModelChoice) -> dict[str, ModelChoice]:
    if not isinstance(rivals, Mapping):
        raise ValueError('rivals must be a dict of estimators by name, such as {"mine": pipeline}.')
    choices = {}
    for name, model in rivals.items():
        if name in (*FAMILIES, "blend", "baseline"):
            raise ValueError(f"The comparison has a row called {name!r} of its own. Give the rival another name.")
        choices[name] = replace(shared, model=plain_name(model) if isinstance(model, str) else model)
    return choices


def _rival(name: str, choice: ModelChoice, dataset: Dataset, job: Job) -> Predictor:
    if choice.task not in (None, dataset.task):
        raise ValueError(
            f"The rival {name!r} is for {choice.task}, but the target is taken for {dataset.task}. Change the rival, "
            f"or give task={choice.task!r}."
        )
    model = choice.create(dataset, replace(job, verbose=False))
    fitting.choose_positive(model, dataset)
    return model
