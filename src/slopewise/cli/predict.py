"""slopewise predict"""

from __future__ import annotations

import csv
import sys
from pathlib import Path
from typing import Annotated, Any, TextIO

from typer import Option

from slopewise.cli import options, output
from slopewise.errors import notify

PICTURES_AT_ONCE = 1024


def predict(
    model: options.Model,
    data: options.Data,
    out: Annotated[Path | None, Option(help="Write the CSV here, instead of printing it.")] = None,
    keep: Annotated[list[str] | None, Option(metavar="COLUMN", help="Copy this column into the result.")] = None,
    missing: options.Missing = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    skip_bad: options.SkipBad = False,
    device: options.Device = "cpu",
) -> None:
    """Write CSV with one row per input row: identifiers, the prediction, and each class's probability."""
    if out:
        output.check_output(out, [model, data])
    from slopewise.cli import datasets
    from slopewise.storage import replacing

    estimator = datasets.open_model(model, device)
    reading = options.reading_options(missing, date_format, decimal, sheet, header)
    inputs, copied = _open(data, estimator, reading, keep or [])
    scores, rows = _scores(estimator, inputs, skip_bad)
    results = _results(estimator, scores)
    names = {name for name, _ in results}
    columns = [(f"{name} (input)" if name in names else name, [cells[at] for at in rows]) for name, cells in copied]
    if out is None:
        _write(sys.stdout, columns + results)
        return
    with replacing(out) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        _write(file, columns + results)
    print(output.printable(f"Wrote {len(scores):,} rows to {out}"), file=sys.stderr)


def _open(path: Path, model: Any, reading: dict[str, Any], keep: list[str]) -> tuple[Any, list[tuple[str, list[Any]]]]:
    """The inputs, and the columns to copy, as they were typed."""
    from slopewise.cli import datasets
    from slopewise.data import images
    from slopewise.data.spelling import name_key
    from slopewise.data.tables import find_column

    if images.is_image_source(path):
        if keep:
            raise ValueError(f"--keep copies a table's column, but {path} is not a table.")
        pictures = datasets.image_part(path, model, labelled=False).pictures
        return pictures, [("path", list(map(str, pictures)))] if isinstance(pictures, list) else []
    columns = model.schema_.columns if model.schema_ else ()
    identifiers = [column.name for column in columns if getattr(column, "reason", "") == "identifier"]
    frame = datasets.read_for_model(path, model, reading, [*identifiers, *keep])
    keys = set(map(name_key, identifiers))
    listed = images.path_column(frame) if datasets.image_size_of(model) else None
    names = [name for name in frame if name_key(name) in keys or name == listed]
    names += [find_column(frame, name, path.name) for name in keep]
    copied = [(name, frame[name].astype(object).fillna("").tolist()) for name in dict.fromkeys(names)]
    return datasets.inputs_for_model(frame, model, path), copied


def _scores(model: Any, inputs: Any, skip_bad: bool) -> tuple[Any, Any]:
    """The scores, and the positions of the inputs that they are for."""
    import numpy as np

    from slopewise.cli.datasets import image_size_of
    from slopewise.data.pictures import decode_all, describe_failures

    if not isinstance(inputs, list):
        return model._scores(inputs), range(len(inputs))
    scores, failures, size = [], dict[int, str](), image_size_of(model)
    assert size is not None
    for start in range(0, len(inputs), PICTURES_AT_ONCE):
        pixels, failed = decode_all(inputs[start : start + PICTURES_AT_ONCE], size)
        failures |= {start + at: cause for at, cause in failed.items()}
        scores.append(model._scores(pixels))
    if failures and not skip_bad:
        raise ValueError(f"{describe_failures(inputs, failures)} Leave them out with --skip-bad.")
    if failures:
        notify(f"{describe_failures(inputs, failures)} They are skipped.")
    kept = np.setdiff1d(np.arange(len(inputs)), list(failures))
    return np.vstack(scores)[kept], kept


def _results(model: Any, scores: Any) -> list[tuple[str, list[Any]]]:
    predicted = model._targets.predict(scores, model._loss)
    predicted = predicted[:, None] if predicted.ndim == 1 else predicted
    targets, count = [column.name for column in model._target_columns], predicted.shape[1]
    targets = targets if len(targets) == count else [str(number + 1) for number in range(count)]
    names = ["prediction"] if count == 1 else [f"prediction_{target}" for target in targets]
    results = list(zip(names, predicted.T.tolist(), strict=True))
    if hasattr(model, "predict_proba"):
        shares = model._targets.probabilities(scores, model._loss).T.tolist()
        labels = targets if count > 1 else model.classes_.tolist()
        results += [(f"probability_{x}", [f"{p:.7g}" for p in each]) for x, each in zip(labels, shares, strict=True)]
    return results


def _write(file: TextIO, columns: list[tuple[str, list[Any]]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(output.spreadsheet_text(name) for name, _ in columns)
    writer.writerows(zip(*(map(output.spreadsheet_text, cells) for _, cells in columns), strict=True))
