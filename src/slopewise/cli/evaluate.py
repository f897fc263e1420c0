"""slopewise evaluate"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from slopewise.cli import options, output

if TYPE_CHECKING:
    from slopewise.cli.datasets import Dataset


def evaluate(
    model: options.Model,
    data: options.Data,
    json: options.Json = False,
    target: options.Targets = None,
    missing: options.Missing = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    skip_bad: options.SkipBad = False,
    device: options.Device = "cpu",
) -> None:
    """Score a model on labelled data."""
    from slopewise.cli import datasets

    estimator = datasets.open_model(model, device)
    reading = options.reading_options(missing, date_format, decimal, sheet, header)
    dataset = datasets.open_for_model(data, estimator, reading, target)
    result = result_of(estimator, dataset.decoded(datasets.image_size_of(estimator), skip_bad))
    if json:
        output.print_json(result)
    else:
        output.print_scores(result, output.printable(f"rows of {data}"))


def result_of(estimator: Any, dataset: Dataset) -> dict[str, Any]:
    from slopewise.assessment.scores import assess

    names = [column.name for column in dataset.targets]
    if dataset.y.ndim == 2 and len(names) != dataset.y.shape[1]:
        names = [f"target_{number + 1}" for number in range(dataset.y.shape[1])]
    return {
        "task": dataset.task,
        "targets": names,
        "rows": len(dataset),
        "scored_rows": len(dataset),
        "columns": estimator.schema_.kinds if estimator.schema_ else {},
    } | assess(estimator, dataset.inputs, dataset.y, names)
