"""Users' text stays text: never a terminal code, a formula or mathematics. And numbers, written for people."""

from __future__ import annotations

import math
import re

SCORE_NAMES = {"auc": "AUC", "rmse": "RMSE", "mae": "MAE", "r2": "R²", "f1": "F1", "chunk_f1": "chunk F1"}
_NUMBER = re.compile(r"[+-]?([\d.,]+([eE][+-]?\d+)?%?)?")


def printable(text: object) -> str:
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(text))


def shortened(text: object, most: int) -> str:
    text = printable(text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def chart_text(text: object, most: int = 32) -> str:
    """Matplotlib reads what stands between two dollar signs as mathematics."""
    return shortened(text, most).replace("$", r"\$")


def spreadsheet_text(cell: object) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    text = str(cell)
    begins_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text.strip())
    return f"'{text}" if begins_formula or text.startswith(("\t", "\r")) else text


def score_name(name: str) -> str:
    return SCORE_NAMES.get(name, name.replace("_", " "))


def figure(value: float | None, margin: float | None = None, sign: str = "") -> str:
    """About four digits; or with its margin, as many as the margin makes meaningful."""
    if value is None or math.isnan(value):
        return "-"
    if margin and 1e-6 < margin < 1e9:
        places = max(0, 1 - math.floor(math.log10(margin)))
        return f"{round(value, places) + 0.0:{sign},.{places}f} ± {margin:,.{places}f}"
    if 1000 <= abs(value) < 1e12:
        return f"{value:{sign},.0f}"
    return f"{value:{sign}.4f}" if 0.01 <= abs(value) < 1 else f"{value:{sign}.4g}"


def listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)
