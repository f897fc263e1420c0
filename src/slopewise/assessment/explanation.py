"""`Explanation`: what `explain` found, and how it is shown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slopewise.assessment import coefficients as weights
from slopewise.assessment import drawings, importance, summary
from slopewise.assessment.contributions import Contributions
from slopewise.assessment.drawings import Drawing
from slopewise.assessment.effects import Effect
from slopewise.assessment.importance import Importance
from slopewise.assessment.result import Result
from slopewise.assessment.shapley import Shares
from slopewise.assessment.sheets import Sheet
from slopewise.docstrings.composing import documented
from slopewise.docstrings.workflows import FINDINGS, TO_HTML
from slopewise.host.forks import cached_property
from slopewise.host.writing import PathLike
from slopewise.text import Block, Grid, figure, plain_text, strict_json

if TYPE_CHECKING:
    from slopewise.assessment.pages import Page

SHOWN_POINTS = 5
SHOWN_STEPS = 3


@documented(FINDINGS)
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Explanation:
    """What `explain` returns.

    Attributes:
        importances: ... Its `importance` is how much worse the score is with the column shuffled.
        effects: ... It holds the `mean` output if every row had that `value` in that `column`.
        contributions: Each row's Shapley values by input column, as a frame with the data's index. With `base`, they
            add up to its score: the prediction, or its logarithm under a log link, or the decision function that
            speaks for `label`.
        base: ...
        is_exact: ...
        coefficients: A linear model's, by column and level; and otherwise None.
        reasons: ... Each has the columns that move its output most.
        label: The class that those outputs are of; or None for a number, and for each row's own predicted class.
        result: The `Result` on these rows, or None if they have no target.

    Examples:
        >>> import numpy as np
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = sw.LinearRegressor().fit(X[:300], y[:300])
        >>> why = sw.explain(model, (X[300:], y[300:]))
        >>> np.allclose(why.base + why.contributions.sum(axis=1), model.predict(X[300:]))
        True
    """

    notices: list[str]
    result: Result | None = None
    label: object = None
    source: str  # the data's name
    rows: int
    scoring: str = ""
    output: str = ""  # what is explained, in words
    focus: int | None = None  # its column among the outputs
    ranked: Sequence[Importance] = ()
    curves: Sequence[Effect] = ()
    shown_rows: Sheet = field(default_factory=Sheet)
    shown_places: np.ndarray = field(default_factory=lambda: np.empty(0, int))  # theirs, among the trial's rows
    apportioned: Contributions | None = None
    score: str = ""  # what the contributions add up to, in words
    coefficients: pd.DataFrame | None = None
    sights: Sequence[Drawing] = ()  # of pictures that have no labels

    @property
    def is_of_images(self) -> bool:
        """Whether there are only pictures to show, which need a page or a notebook."""
        return not self.ranked

    @property
    def importances(self) -> pd.DataFrame:
        """A row for each input column, the most important first."""
        return importance.as_frame(self.ranked)

    @property
    def effects(self) -> pd.DataFrame:
        """A row for each value of each important column. Of several classes, it is for the one that moves most."""
        rows = []
        for curve in self.curves:
            at = self._output_of(curve)
            for value, mean in zip(curve.values, curve.means[:, at], strict=True):
                shown = pd.Timestamp(value, unit="s") if curve.column.kind == "date" else value
                rows.append((str(curve.name), shown, mean, curve.output_names[at]))
        return pd.DataFrame(rows, columns=["column", "value", "mean", "output"])

    @property
    def reasons(self) -> pd.DataFrame:
        """The rows that were asked for, or else the first few of the ranking."""
        return self.shown_rows.frame()

    @property
    def of_rows(self) -> Contributions:
        """What finds the contributions."""
        if self.apportioned is None:
            raise ValueError("Contributions are for the columns of a table, and this explanation is of images.")
        return self.apportioned

    @property
    def _index(self) -> pd.Index:
        found = self.of_rows
        return found.index[found.trial.numbers[found.order]]

    @property
    def contributions(self) -> pd.DataFrame:
        """Rows by input columns, with the data's index. They are worked out when they are first asked for."""
        found = self.of_rows
        return pd.DataFrame(found.of_all.values[found.order], self._index, found.names)

    @property
    def base(self) -> pd.Series:
        """For each row, the background's mean score."""
        found = self.of_rows
        return pd.Series(found.of_all.bases[found.order], self._index, name="base")

    @cached_property
    def _shown_shares(self) -> Shares:
        return self.of_rows.of(self.shown_places)

    @property
    def is_exact(self) -> bool:
        """Whether the contributions are exact, and not sampled. Either way, they add up."""
        return self._shown_shares.is_exact

    def _shown_records(self) -> list[dict[str, object]]:
        shares = self._shown_shares
        names = list(map(str, self.of_rows.names))
        records = self.shown_rows.records()
        for record, values, base, score in zip(records, shares.values, shares.bases, shares.scores, strict=True):
            record |= {"score": score, "base": base, "contributions": dict(zip(names, values.tolist(), strict=True))}
        return records

    def _rows_in_words(self) -> list[list[str]]:
        """Each shown row's facts, and the way from its base to its score."""
        shares = self._shown_shares
        rows = []
        for at, record in enumerate(self.shown_rows.records()):
            steps = self.of_rows.steps(self.shown_places[at], shares.values[at], SHOWN_STEPS)
            said = "; ".join(f"{words} ({_short(amount, '+')})" for words, amount in steps)
            rows.append([_facts(record), f"{_short(shares.bases[at])} to {_short(shares.scores[at])}: {said}"])
        return rows

    @property
    def _rows_heading(self) -> str:
        return f"Rows, and what takes their {self.score} from that of the background to their own"

    def _output_of(self, curve: Effect) -> int:
        return curve.most_moved(1)[0] if self.focus is None else self.focus

    def to_dict(self) -> dict[str, object]:
        """What the command prints with `--json`."""
        found: dict[str, object] = self.result.to_dict() if self.result else {"rows": self.rows}
        found.pop("notices", None)
        if not self.is_of_images:
            found["scoring"] = self.scoring
            found["importances"] = importance.as_records(self.ranked)
            found["output"] = self.output
            found["effects"] = [self._effect_record(curve) for curve in self.curves]
            found["reasons"] = self._shown_records()
            found["score"] = self.score
        if self.coefficients is not None:
            found["coefficients"] = weights.as_records(self.coefficients)
        found["notices"] = self.notices
        return strict_json(found)

    def _effect_record(self, curve: Effect) -> dict[str, object]:
        at = self._output_of(curve)
        record: dict[str, object] = {"column": str(curve.name), "kind": curve.column.kind}
        record["values"] = [curve.column.written(value) for value in curve.values]
        if self.focus is None:
            record["class"] = curve.output_names[at]
        record["means"] = curve.means[:, at].tolist()
        return record

    def blocks(self) -> list[Block]:
        """The paragraphs and tables that a terminal shows."""
        if self.is_of_images:
            return []
        opening = "What the model relies on, found by shuffling each column."
        if self.result:
            opening += f" {summary.source_of_scores(self.result)}."
        blocks: list[Block] = [opening, Grid(summary.importances(self.ranked, self.scoring), range(1, 2)), ""]
        blocks.append(f"The mean {self.output.replace('the predicted', 'a')}, if every row had each value:")
        blocks += [Grid([self._effect_line(curve) for curve in self.curves]), ""]
        if self.coefficients is not None:
            blocks += [*weights.blocks(self.coefficients, [each.column for each in self.ranked]), ""]
        blocks.append(f"{self._rows_heading}:")
        for facts, steps in self._rows_in_words():
            blocks += [f"  {facts}", f"      {steps}"]
        return blocks

    def _effect_line(self, curve: Effect) -> list[str]:
        at = self._output_of(curve)
        points = list(zip(map(curve.column.written, curve.values), curve.means[:, at].tolist(), strict=True))
        if curve.column.kind == "category":
            points.sort(key=lambda point: -point[1])
        kept = np.unique(np.linspace(0, len(points) - 1, SHOWN_POINTS).round().astype(int))
        name = f"{curve.name} (for {curve.output_names[at]})" if self.focus is None else str(curve.name)
        return [name, "   ".join(f"{points[place][0]}: {_short(points[place][1])}" for place in kept)]

    @documented(TO_HTML)
    def to_html(self, path: PathLike | None = None) -> str:
        """One page that needs no other file: with a target, the whole report."""
        from slopewise.assessment import pages

        if self.result:
            return self.result.to_html(path)
        return pages.whole(self._page(), path)

    def _repr_html_(self) -> str:
        from slopewise.assessment import pages, report

        if self.result and self.is_of_images:
            return pages.for_notebook(report.page_of(self.result))
        return pages.for_notebook(self._page())

    def _page(self) -> Page:
        from slopewise.assessment.pages import Page, Section

        if self.is_of_images:
            return Page(title=f"What the model sees in {self.source}", image_charts=self.sights)
        rows = [["row", "reasons"], *self._rows_in_words()]
        return Page(
            title=f"What the model makes of {self.source}",
            notices=self.notices,
            column_charts=drawings.of_columns(self.ranked, self.curves, self.scoring, self.result is not None),
            sections=[Section(self._rows_heading, rows)],
        )

    def __repr__(self) -> str:
        return plain_text(self.blocks()) or f"Saliency in {self.rows:,} pictures. A notebook or to_html shows it."


def _facts(row: dict[str, object]) -> str:
    """With only its largest probability."""
    facts = {name: cell for name, cell in row.items() if not name.startswith(("reason_", "probability_"))}
    shares = {name: cell for name, cell in row.items() if name.startswith("probability_") and isinstance(cell, float)}
    if shares:
        largest = max(shares, key=shares.__getitem__)
        facts[largest] = shares[largest]
    said = [f"{name} {_short(cell) if isinstance(cell, float) else cell}" for name, cell in facts.items()]
    return ", ".join(said)


def _short(number: float, sign: str = "") -> str:
    return f"{number:{sign}.3g}" if abs(number) < 100 else figure(number, sign=sign)
