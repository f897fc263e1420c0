"""What the commands print and write. Users' text stays text: never markup, a terminal code or a formula."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

SCORE_NAMES = {"auc": "AUC", "log_loss": "log loss", "rmse": "RMSE", "mae": "MAE", "r2": "R²"}
_NUMBER = re.compile(r"[+-]?([\d.,]+([eE][+-]?\d+)?%?)?")


def printable(text: object) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(text))


def spreadsheet_text(cell: object) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    text = str(cell)
    begins_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text.strip())
    return f"'{text}" if begins_formula or text.startswith(("\t", "\r")) else text


def check_output(path: Path, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is one of the inputs."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give --out a file name.")
    if path.exists() and any(each and each.exists() and path.samefile(each) for each in inputs):
        raise ValueError(f"{path} is an input, and would be overwritten. Choose another --out.")
    if not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: permission is denied.")


def print_table(rows: Sequence[Sequence[object]]) -> None:
    from rich.cells import cell_len

    texts = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        print(f"  {'  '.join(padded)}".rstrip())


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=2))


def describe_kinds(kinds: dict[str, str]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in Counter(kinds.values()).most_common())


def _figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4f}" if 0.01 <= abs(value) < 10 else f"{value:.4g}"


def print_scores(result: dict[str, Any], where: str) -> None:
    guess = "always the commonest class" if result["task"] == "classification" else "always the mean"
    print(f"Scores on {result['scored_rows']:,} {where}:")
    rows = [("", "model", f"baseline ({guess})")]
    for name, value in result["scores"].items():
        error = result["standard_error"].get(name)
        margin = "" if error is None else f" ± {_figure(1.96 * error) if name != 'accuracy' else f'{1.96 * error:.4f}'}"
        rows.append((SCORE_NAMES.get(name, name), _figure(value) + margin, _figure(result["baseline"][name])))
    for target, scores in result.get("by_target", {}).items():
        rows.append((target, ", ".join(f"{SCORE_NAMES.get(k, k)} {_figure(v)}" for k, v in scores.items()), ""))
    print_table(rows)
