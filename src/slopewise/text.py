"""Users' text stays text: never a terminal code, a formula or mathematics. And numbers, written for people."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

SCORE_NAMES = {
    "auc": "AUC", "rmse": "RMSE", "mae": "MAE", "rmsle": "RMSLE", "r2": "R²", "f1": "F1", "chunk_f1": "chunk F1",
    "cost": "cost per row", "total_ratio": "predicted / actual",
}  # fmt: skip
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
        places = _places(margin)
        return f"{round(value, places) + 0.0:{sign},.{places}f} ± {margin:,.{places}f}"
    if 1000 <= abs(value) < 1e12:
        return f"{value:{sign},.0f}"
    return f"{value:{sign}.4f}" if 0.01 <= abs(value) < 1 else f"{value:{sign}.4g}"


def figure_within(value: float, margin: float, bounds: tuple[float, float], sign: str = "") -> str:
    """As `figure`; but where the margin reaches past the bounds, with the two ends that are possible."""
    least, most = bounds
    if math.isnan(value) or not 1e-6 < margin < 1e9:
        return figure(value, margin, sign)
    places = _places(margin)
    shown = round(value, places)
    reach = round(margin, places)
    if least <= round(shown - reach, places) and round(shown + reach, places) <= most:
        return figure(value, margin, sign)
    numbers = value, max(value - margin, least), min(value + margin, most)
    middle, low, high = (f"{round(number, places) + 0.0:{sign},.{places}f}" for number in numbers)
    return f"{middle} ({low} to {high})"


def _places(margin: float) -> int:
    return max(0, 1 - math.floor(math.log10(margin)))


def listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


class Grid(NamedTuple):
    """A table of text, whose columns of `numbers` stand to the right."""

    rows: Sequence[Sequence[object]]
    numbers: range = range(0)

    def lines(self, shown: Callable[[str], str] = str) -> list[str]:
        """`shown` gives a cell as the terminal will, so that it can be measured."""
        from rich.cells import cell_len

        texts = [[shown(printable(cell)) for cell in row] for row in self.rows]
        widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
        lines = []
        for row in texts:
            cells = []
            for at, cell in enumerate(row):
                gap = " " * (widths[at] - cell_len(cell))
                cells.append(gap + cell if at in self.numbers else cell + gap)
            lines.append(f"  {'  '.join(cells)}".rstrip())
        return lines


Block = str | Grid  # a paragraph or a table


def plain_text(blocks: Sequence[Block]) -> str:
    lines = []
    for block in blocks:
        lines += block.lines() if isinstance(block, Grid) else [printable(block)]
    return "\n".join(lines).strip("\n")


def strict_json(found: Mapping[str, object]) -> dict[str, object]:
    """A copy that holds only what JSON has: no NaN, no tuples, and text for a cell such as a date."""
    return {key: _strict(value) for key, value in found.items()}


def _strict(value: object) -> object:
    if isinstance(value, Mapping):
        return strict_json(value)
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
