"""`slopewise.train`"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

from sklearn.base import BaseEstimator

from slopewise.assessment.result import Result
from slopewise.data.encoding.targets import Costs
from slopewise.data.forms import UserData
from slopewise.data.readers.formats import size_when_read
from slopewise.data.readers.pictures import choose_size
from slopewise.data.readers.tables import Spellings
from slopewise.data.schema.kinds.encoded import BEST_FOR_PICTURES
from slopewise.docstrings.composing import documented
from slopewise.docstrings.workflows import TRAIN
from slopewise.engine.formulas.losses import Loss
from slopewise.engine.formulas.optim import Optimizer
from slopewise.engine.formulas.penalties import Penalty
from slopewise.engine.formulas.schedules import Schedule
from slopewise.errors import collecting, is_auto, notify
from slopewise.families.network.augmentation import Augmentation
from slopewise.host.writing import PathLike
from slopewise.training.ranks import world
from slopewise.workflows import fitting, opening, sequences
from slopewise.workflows.datasets import Dataset
from slopewise.workflows.job import Job
from slopewise.workflows.models import ModelChoice, plain_name
from slopewise.workflows.options import checked_keep, given_only, kinds_of, typed_as_text
from slopewise.workflows.outputs import as_path
from slopewise.workflows.sources import ByColumn, Name, Names, Reading, Source, names_in

FEW_PHOTOS = 500  # per class
MOST_COPIED_BYTES = 2**26  # of a table that every rank holds whole


@documented(TRAIN)
def train(
    data: UserData,
    *,
    target: Names = None,
    model: str | BaseEstimator = "network",
    test: UserData = None,
    time: Name | None = None,
    group: Name | None = None,
    folds: int | None = None,
    out: PathLike | None = None,
    report: PathLike | None = None,
    out_of_fold: PathLike | None = None,
    keep: Names = None,
    refit: bool = True,
    quick_rivals: bool = True,
    random_state: int = 0,
    verbose: bool = False,
    # The target and its scores
    task: str | None = None,
    scoring: str | None = None,
    positive: object = None,
    threshold: float | str | None = None,
    costs: Costs | None = None,
    sample_weight: UserData = None,
    exposure: UserData = None,
    log_target: bool = False,
    by: Names = None,
    interval: float | None = None,
    class_weight: str | Mapping[Hashable, float] | None = None,
    # Reading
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
    image_size: int | None = None,
    skip_bad: bool = False,
    # The estimator's arguments
    seconds: float | None = None,
    epochs: int | None = None,
    batch_size: int | str | None = None,
    learning_rate: float | str | None = None,
    optimizer: Optimizer | str | None = None,
    loss: Loss | str | None = None,
    n_members: int | None = None,
    solver: str | None = None,
    kernel: str | None = None,
    bandwidth: float | None = None,
    n_centers: int | None = None,
    n_trees: int | None = None,
    max_leaves: int | None = None,
    max_depth: int | None = None,
    monotonic: Mapping[str, int] | None = None,
    # Those that None turns off
    patience: int | str | None = "auto",
    validation_fraction: float | str | None = "auto",
    schedule: Schedule | str | None = "auto",
    penalty: Penalty | str | None = "auto",
    alpha: float | str | None = "auto",
    scaling: str | None = "auto",
    derive: bool | str | None = "auto",
    subsample: float | str | None = "auto",
    column_subsample: float | str | None = "auto",
    freeze: bool | int | str | None = "auto",
    augment: Augmentation | Sequence[str] | bool | None = "auto",
    # A network's architecture
    layers: str | Sequence[int] | None = None,
    width: float | None = None,
    weights: PathLike | None = None,
    # Pretrained encoders of a table's columns
    text_model: PathLike | None = None,
    picture_model: PathLike | None = None,
    # The machine
    device: str = "cpu",
    precision: str | None = None,
    n_threads: int | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    distributed: bool = False,
    out_of_core: bool | None = None,
    profile: bool = False,
) -> Result:
    """Train a model on all rows, and score the same recipe on rows that it never saw.

    It prints nothing unless `verbose` is set, and writes no file unless one is named.

    Many keywords, such as `epochs`, `n_trees` and `alpha`, go to the estimator, whose own docstring says more. Their
    defaults leave them to its recipe, and one that the model does not take is refused. Where the default is "auto",
    None turns it off.

    Returns:
        A `Result`, with the `model`, its `scores` and the held-out `predictions`.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_wine
        >>> result = sw.train(load_wine(return_X_y=True), model="linear", task="classification")
        >>> bool(result.scores.loc["accuracy", "low"] > result.scores.loc["accuracy", "baseline"])
        True
    """
    arguments = given_only(
        seconds=seconds,
        text_model=text_model,
        picture_model=picture_model,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        optimizer=optimizer,
        loss=loss,
        n_members=n_members,
        solver=solver,
        kernel=kernel,
        bandwidth=bandwidth,
        n_centers=n_centers,
        n_trees=n_trees,
        max_leaves=max_leaves,
        max_depth=max_depth,
        monotonic=monotonic,
        positive=positive,
        threshold=threshold,
        costs=costs,
        log_target=log_target or None,
        class_weight=class_weight,
        device=None if device == "cpu" else device,
        precision=precision,
        n_threads=n_threads,
        checkpoint=checkpoint,
        resume=resume or None,
        distributed=distributed or None,
    )
    may_be_off = {
        "patience": patience,
        "validation_fraction": validation_fraction,
        "schedule": schedule,
        "penalty": penalty,
        "alpha": alpha,
        "scaling": scaling,
        "derive": derive,
        "subsample": subsample,
        "column_subsample": column_subsample,
        "freeze": freeze,
        "augment": augment,
    }
    choice = ModelChoice(
        model=plain_name(model) if isinstance(model, str) else model,
        arguments=arguments | {name: value for name, value in may_be_off.items() if not is_auto(value)},
        kinds=kinds_of(kinds, ignore),
        layers=layers,
        width=width,
        weights=None if weights is None else str(weights),
        image_size=image_size,
    )
    reading = Reading(
        spellings=Spellings(decimal, date_format, missing, not_missing),
        sheet=sheet,
        header=header,
        encoding=encoding,
        skip_rows=skip_rows,
        skip_bad=skip_bad,
    )
    open_source = Source.of_sequences if choice.reads_sequences else Source.of
    with collecting() as notices, ExitStack() as stack:
        if choice.is_distributed:
            stack.enter_context(world().together())
        source = open_source(data, reading)
        job = Job(
            source=source,
            targets=names_in(target),
            as_text=typed_as_text(kinds),
            kinds=choice.kinds,
            joins_pictures=choice.joins_pictures,
            task=task or choice.implied_task,
            out_of_core=_stays_on_disk(out_of_core, choice, source),
            time=time,
            group=group,
            test=None if test is None else open_source(test, replace(reading, sheet=None), "the test data"),
            folds=folds,
            refit=refit,
            quick_rivals=quick_rivals,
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
            checkpoint=as_path(checkpoint),
            also_reads=as_path(weights),
            is_helper=choice.is_distributed and world().rank > 0,
        )
        if choice.reads_sequences:
            return sequences.train(job, choice.create_tagger(job), notices)
        return _train_on_rows(job, choice, notices, profile)


def _train_on_rows(job: Job, choice: ModelChoice, notices: list[str], is_profiled: bool) -> Result:
    job.refuse_conflicting_splits()
    dataset = opening.open_for_training(job)
    job = checked_keep(job, dataset)
    if isinstance(dataset.inputs, list):
        dataset = _decoded(dataset, choice, job)
    if job.out_of_core is not False:
        dataset = dataset.left_on_disk()
    model = choice.create(dataset, job)
    if not is_profiled:
        return fitting.fit_and_score(job, model, dataset, notices)
    if model.get_params(deep=False).get("device") != "cpu":
        raise ValueError("--profile is for a network on the CPU.")
    from slopewise.assessment import profiles
    from slopewise.engine.backends.cpu.profile import profiling

    with profiling() as profile:
        result = fitting.fit_and_score(job, model, dataset, notices)
    return replace(result, profile=profiles.blocks_of(profile))


def _stays_on_disk(asked: bool | None, choice: ModelChoice, source: Source) -> bool | None:
    """None leaves it to the data's size."""
    if asked is not None:
        return asked
    if not choice.reads_streams:
        return False
    path = source.path
    if choice.is_distributed and path and (path.is_dir() or size_when_read(path) > MOST_COPIED_BYTES):
        return True
    return None


def _decoded(dataset: Dataset, choice: ModelChoice, job: Job) -> Dataset:
    preparation = choice.preparation()
    sides = (choice.image_size, choice.image_size) if choice.image_size else None
    if preparation:
        return dataset.prepared(preparation, sides, job.out_of_core)
    size = choose_size(dataset.inputs, sides)
    classes = len(set(dataset.truth.ravel().tolist())) if dataset.task == "classification" else 4
    if size.channels == 3 and len(dataset) < FEW_PHOTOS * classes and isinstance(choice.model, str):
        notify(
            f"{len(dataset):,} photos are few to learn from nothing. A pretrained network will probably do far better: "
            f"--weights {BEST_FOR_PICTURES}"
        )
    return dataset.decoded(size, job.out_of_core)
