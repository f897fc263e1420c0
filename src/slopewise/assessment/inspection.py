"""`Inspection`: how some data is understood, or what a model holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from slopewise.assessment import coefficients as weights
from slopewise.assessment.drawings import Drawing
from slopewise.docstrings.composing import documented
from slopewise.docstrings.workflows import FINDINGS, TO_HTML
from slopewise.host.writing import PathLike
from slopewise.text import Block, Grid, plain_text, strict_json

if TYPE_CHECKING:
    from slopewise.assessment.pages import Page


@documented(FINDINGS)
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Inspection:
    """What `inspect` returns.

    Attributes:
        table: A frame with a row for each column of a table, each class of images, or each fact about a model.
        coefficients: A linear model's, by column and level; and otherwise None.

    Examples:
        >>> import pandas as pd
        >>> import slopewise as sw
        >>> sw.inspect(pd.DataFrame({"discount": ["12%", "7.5%", "9%"]})).table.loc["discount", "kind"]
        'number'
    """

    table: pd.DataFrame
    notices: list[str]
    title: str
    facts: dict[str, object]
    skipped: Sequence[str] = ()  # the file's rows that are not data
    shows_header: bool = True
    drawings: Sequence[Drawing] = ()
    coefficients: pd.DataFrame | None = None

    def to_dict(self) -> dict[str, object]:
        """What the command prints with `--json`."""
        return strict_json(self.facts | {"notices": self.notices})

    def _rows(self) -> list[list[str]]:
        rows = [[str(self.table.index.name), *map(str, self.table.columns)]]
        for row in self.table.itertuples():
            rows.append([str(row[0]), *(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row[1:])])
        return rows

    def _skipped(self) -> list[str]:
        return [f"Skipped {line}" for line in self.skipped]

    def blocks(self) -> list[Block]:
        """The paragraphs and tables that a terminal shows."""
        table = Grid(self._rows() if self.shows_header else self._rows()[1:])
        if self.coefficients is None:
            return [self.title, *self._skipped(), table]
        return [self.title, table, "", *weights.blocks(self.coefficients)]

    @documented(TO_HTML)
    def to_html(self, path: PathLike | None = None) -> str:
        """One page that needs no other file."""
        from slopewise.assessment import pages

        return pages.whole(self._page(), path)

    def _repr_html_(self) -> str:
        from slopewise.assessment import pages

        return pages.for_notebook(self._page())

    def _page(self) -> Page:
        from slopewise.assessment.pages import Page, Section

        return Page(
            title=self.title,
            notices=[*self.notices, *self._skipped()],
            sections=[Section("", self._rows(), self.drawings)],
        )

    def __repr__(self) -> str:
        return plain_text(self.blocks())
