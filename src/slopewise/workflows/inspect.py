"""`slopewise.inspect`"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from sklearn.base import BaseEstimator, is_classifier

from slopewise.assessment import charts, coefficients, drawings, notices
from slopewise.assessment.drawings import NARROW, Drawing
from slopewise.assessment.inspection import Inspection
from slopewise.assessment.summary import describe_kinds
from slopewise.data.cells import Cells
from slopewise.data.conventions import Conventions
from slopewise.data.forms import UserData
from slopewise.data.inputs import are_images, count_rows
from slopewise.data.names import find_column
from slopewise.data.readers.images import ImageSet, find_images
from slopewise.data.readers.pictures import choose_size
from slopewise.data.readers.tables import Spellings
from slopewise.data.schema.inference import guess_kind
from slopewise.data.schema.schema import Schema
from slopewise.docstrings.composing import documented
from slopewise.docstrings.meanings import OPTIONS_OF_INSPECT
from slopewise.docstrings.workflows import KEYWORDS
from slopewise.errors import collecting, quietly
from slopewise.estimator.base import Estimator
from slopewise.estimator.model import Model
from slopewise.estimator.saving import load
from slopewise.files.container import looks_like_model
from slopewise.text import figure, score_name
from slopewise.validation.predictor import ShowsCoefficients
from slopewise.workflows import opening
from slopewise.workflows.datasets import Dataset
from slopewise.workflows.job import Job
from slopewise.workflows.options import kinds_of, typed_as_text
from slopewise.workflows.outputs import file_of
from slopewise.workflows.sources import ByColumn, Names, Reading, Source, names_in

DRAWN_COLUMNS = 12
DRAWN_ROWS = 20_000
MOST_CLASSES = 100
LISTED_CLASSES = 30
MOST_CHARACTERS = 100


@documented(KEYWORDS, OPTIONS_OF_INSPECT)
def inspect(
    data_or_model: UserData,
    *,
    target: Names = None,
    task: str | None = None,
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
) -> Inspection:
    """How some data is understood, or what a model holds.

    Args:
        data_or_model: Whatever `train` takes as data; or a fitted model, or its file.

    Returns:
        An `Inspection`, whose `table` has a row for each column, class or fact.

    Examples:
        >>> import pandas as pd
        >>> import slopewise as sw
        >>> sw.inspect(pd.DataFrame({"price": ["$1.50", "$2", "n/a"], "day": ["2024-05-01", "2024-05-02", ""]}))
        the data: 3 rows; columns: 1 number, 1 date
          column  kind    gaps  values                    why
          price   number  1     1.5 to 2, mean 1.75       its cells are numbers
          day     date    1     2024-05-01 to 2024-05-02  its cells are dates
    """
    path = file_of(data_or_model)
    with collecting() as collected:
        if path and looks_like_model(path):
            return _of_model(load(path), path, collected)
        if isinstance(data_or_model, BaseEstimator):
            return _of_model(data_or_model, None, collected)
        spellings = Spellings(decimal, date_format, missing, not_missing)
        reading = Reading(spellings=spellings, sheet=sheet, header=header, encoding=encoding, skip_rows=skip_rows)
        source = Source.of(data_or_model, reading)
        if path and source.holds_image_files:
            return _of_images(find_images(path), source.name, collected)
        job = Job(source=source, targets=names_in(target), task=task, as_text=typed_as_text(kinds))
        if source.arrays is not None and are_images(source.arrays):
            labels = opening.open_for_training(job).y if source.own_targets else None
            return _of_images({"train": ImageSet(source.arrays, labels)}, source.name, collected)
        return _of_table(_table_of(job), kinds_of(kinds, ignore), collected)


def _table_of(job: Job) -> Dataset:
    source = job.source
    if job.targets or source.own_targets:
        dataset = opening.open_for_training(job)
        if not dataset.is_images:
            return dataset
    inputs = next(source.chunks(job.as_text, at_once=True)) if source.arrays is None else source.arrays
    return Dataset(source=source, inputs=inputs, targets=())


def _of_table(dataset: Dataset, kinds: dict[str, str], collected: list[str]) -> Inspection:
    frame = dataset.as_frame()
    conventions = Conventions.of(frame)
    schema = Schema.fit(frame, kinds, may_be_empty=True)
    gaps = {}
    values = {}
    reasons = {}
    given = {find_column(frame, name) for name in kinds}
    found: list[Drawing] = []
    for name, column in zip(frame, schema.columns, strict=True):
        gaps[column.name], values[column.name] = column.summary(column.cells_in(frame[name], conventions))
        with quietly():
            reasons[column.name] = "given" if name in given else guess_kind(Cells(frame[name], conventions)).why
        if column.has_effect_curve and column.kind != "ignored" and len(found) < DRAWN_COLUMNS:
            some = Cells(frame[name].iloc[:: len(frame) // DRAWN_ROWS + 1], conventions, column.missing)
            found.append(Drawing(column.name, "", charts.distribution, (column, column.values(some)), (NARROW, 2.2)))
    notices.sentinels(frame, schema.kinds, dataset.numeric_targets())
    facts: dict[str, object] = {"rows": len(frame), "columns": schema.kinds, "gaps": gaps, "values": values}
    facts |= {"reasons": reasons, "skipped": conventions.skipped}
    title = f"{dataset.source.name}: {len(frame):,} rows; columns: {describe_kinds(schema.kinds)}"
    if dataset.targets:
        names = [column.name for column in dataset.targets]
        facts |= {"task": dataset.task, "targets": names}
        title += f"; {dataset.task} of {', '.join(names)}"
    table = pd.DataFrame({"kind": schema.kinds, "gaps": gaps, "values": values, "why": reasons}).rename_axis("column")
    return Inspection(
        table=table, notices=collected, title=title, facts=facts, skipped=conventions.skipped, drawings=found
    )


def _of_images(parts: Mapping[str, ImageSet], name: str, collected: list[str]) -> Inspection:
    first = next(iter(parts.values())).pictures
    size = list(choose_size(first) if isinstance(first, list) else first.shape[1:])
    counts: dict[str, Counter[str]] = {}
    for split, (pictures, labels) in parts.items():
        if labels is None:
            counts[split] = Counter({"(no label)": count_rows(pictures)})
        else:
            counts[split] = Counter(map(str, labels.tolist()))
    total = sum(each.total() for each in counts.values())
    classes = sorted({label for each in counts.values() for label in each})[:MOST_CLASSES]
    columns = {split: [each[label] for label in classes] for split, each in counts.items()}
    return Inspection(
        table=pd.DataFrame(columns, pd.Index(classes, name="class")),
        notices=collected,
        title=f"{name}: {total:,} images, read at {'x'.join(map(str, size))}",
        facts={"rows": total, "size": size, "classes": counts},
        drawings=[Drawing(split, "", charts.counts, (dict(each.most_common()),)) for split, each in counts.items()],
    )


def _of_model(model: BaseEstimator, path: Path | None, collected: list[str]) -> Inspection:
    """It lists whatever this kind of model has."""
    kinds = {}
    targets = []
    found = []
    if isinstance(model, Estimator):
        kinds = model.schema_.kinds if model.schema_ else {}
        targets = [column.name for column in model.target_columns_]
        found = [drawings.of_curve(curve) for curve in model.curves()]
    recipe = {name: repr(value) for name, value in getattr(model, "recipe_", model.get_params(deep=False)).items()}
    facts: dict[str, object] = {
        "estimator": type(model).__name__,
        "task": "classification" if is_classifier(model) else "regression",
        "columns": kinds,
        "targets": targets,
        "recipe": recipe,
    }
    rows = [("targets", ", ".join(targets) or "(not named)")]
    if hasattr(model, "classes_"):
        classes = pd.Series(model.classes_).tolist()
        facts["classes"] = classes
        rows.append(("classes", ", ".join(map(str, classes[:LISTED_CLASSES]))))
    provenance = model.provenance_ if isinstance(model, Model) else None
    if provenance:
        facts |= {"training_rows": provenance.rows, "held_out_scores": provenance.scores}
        rows.append(("trained on", f"{provenance.rows:,} rows"))
        rows += [(f"held-out {score_name(name)}", figure(value)) for name, value in provenance.scores.items()]
    shares = getattr(model, "weights_", None)
    if isinstance(shares, dict):
        facts["weights"] = shares
        rows.append(("blend", ", ".join(f"{name} {share:.0%}" for name, share in shares.items())))
    for name, value in _decisions(model).items():
        facts[name] = value
        rows.append((name.replace("_", " "), f"{value:.4g}" if isinstance(value, float) else str(value)))
    weights = model.coefficients() if isinstance(model, ShowsCoefficients) else None
    if weights is not None:
        facts["coefficients"] = coefficients.as_records(weights)
    for name, text in recipe.items():
        rows.append((name, text if len(text) <= MOST_CHARACTERS else f"{text[:MOST_CHARACTERS]}..."))
    rows += [(f"column {name}", kind) for name, kind in kinds.items()]
    return Inspection(
        table=pd.DataFrame(rows, columns=["fact", "value"]).set_index("fact"),
        notices=collected,
        title=f"{path.name if path else 'the model'}: a {type(model).__name__}",
        facts=facts,
        shows_header=False,
        drawings=found,
        coefficients=weights,
    )


def _decisions(model: BaseEstimator) -> dict[str, object]:
    """What a model was told, or chose, that changes the meaning of its predictions."""
    if not isinstance(model, Estimator):
        return {}
    found: dict[str, object] = {}
    if model.labels_ and model.labels_.threshold:
        found["predicts_from"] = model.labels_.threshold
    provenance = model.provenance_
    if provenance and provenance.weights:
        found["weighted_by"] = provenance.weights.name
    if model.link_.is_rate:
        found["rates_per"] = provenance.exposure.name if provenance and provenance.exposure else "exposure"
    return found
