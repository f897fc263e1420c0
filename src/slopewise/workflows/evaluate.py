"""`slopewise.evaluate`"""

from __future__ import annotations

from slopewise.assessment import notices
from slopewise.assessment.fingerprints import fingerprints
from slopewise.assessment.result import Result
from slopewise.data.encoding.targets import Costs
from slopewise.data.forms import UserData
from slopewise.data.readers.tables import Spellings
from slopewise.docstrings.composing import documented
from slopewise.docstrings.workflows import OF_FITTED
from slopewise.errors import collecting, is_auto
from slopewise.families.crf.estimator import ChainCRF
from slopewise.host.writing import PathLike
from slopewise.workflows import model_inputs, sequences
from slopewise.workflows.job import Job
from slopewise.workflows.models import FittedModel, loaded, source_for, suited_to
from slopewise.workflows.outputs import as_path, file_of
from slopewise.workflows.scoring import Scored, introduce
from slopewise.workflows.sources import ByColumn, Name, Names, Reading, names_in


@documented(OF_FITTED)
def evaluate(
    model: FittedModel,
    data: UserData,
    *,
    target: Names = None,
    time: Name | None = None,
    group: Name | None = None,
    report: PathLike | None = None,
    scoring: str | None = None,
    positive: object = None,
    threshold: float | str | None = None,
    costs: Costs | None = None,
    sample_weight: UserData = None,
    exposure: UserData = None,
    by: Names = None,
    interval: float | None = None,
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
) -> Result:
    """Score a model on labelled data. A notice says so if it was trained on these rows.

    Args:
        threshold: ... It is then chosen on these rows, and the result's `model` has it.

    Returns:
        A `Result`, with the `scores` and the `predictions` of these rows.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True)
        >>> model = sw.LinearRegressor().fit(X[:300], y[:300])
        >>> bool(sw.evaluate(model, (X[300:], y[300:])).scores.loc["r2", "value"] > 0.4)
        True
    """
    reading = Reading(
        spellings=Spellings(decimal, date_format, missing, not_missing),
        sheet=sheet,
        header=header,
        encoding=encoding,
        skip_rows=skip_rows,
        skip_bad=skip_bad,
    )
    with collecting() as collected:
        estimator = loaded(model, device)
        job = Job(
            source=source_for(estimator, data, reading),
            targets=names_in(target),
            time=time,
            group=group,
            scoring=scoring,
            interval=interval,
            sample_weight=sample_weight,
            exposure=exposure,
            by=names_in(by),
            report=as_path(report),
            also_reads=file_of(model),
        )
        predictor = suited_to(job, estimator, positive, threshold, costs)
        if isinstance(predictor, ChainCRF):
            return sequences.evaluate(job, predictor, collected)
        dataset = model_inputs.open_for_model(predictor, job)
        scored = Scored.on_given_rows(predictor, dataset)
        if is_auto(threshold):
            scored = scored.with_chosen_cut(scoring)
        notices.training_rows(predictor.provenance_, fingerprints(predictor, dataset.inputs), job.source.name)
        result = scored.with_intervals(interval).result(job, collected, [introduce(predictor, dataset, job.also_reads)])
        notices.class_weights(scored.trial)
        if not is_auto(threshold):
            notices.better_cut(predictor, scored.trial, result.measured.main or "")
        if job.report:
            result.to_html(job.report)
        return result
