"""`Result`: everything that a run found. The terminal, JSON, the report and a notebook only render it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd
from sklearn.base import BaseEstimator

from slopewise.assessment import decisions, importance, scores, segments, summary
from slopewise.assessment.importance import Importance
from slopewise.assessment.probe import obstacle_to_probing
from slopewise.assessment.scores import Scores
from slopewise.assessment.segments import Segment
from slopewise.docstrings.composing import documented
from slopewise.docstrings.workflows import FINDINGS, TO_HTML
from slopewise.host.forks import cached_property
from slopewise.host.writing import PathLike
from slopewise.splits.split import Split
from slopewise.text import Block, plain_text, strict_json
from slopewise.validation.predictions import Predictions
from slopewise.validation.predictor import Predictor
from slopewise.validation.rows import Rows
from slopewise.validation.standings import Standing
from slopewise.validation.trials import Trial

Task = Literal["classification", "regression", "sequences"]


class Training(NamedTuple):
    """Of the model that is kept."""

    rows: int
    seconds: float
    file: Path | None


class Evidence(NamedTuple):
    """What charts are drawn from."""

    model: Predictor
    trial: Trial
    data: Rows  # those that the trial's numbers point into
    row_names: pd.Index  # what the user calls each of them


@documented(FINDINGS)
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """What `train`, `compare` and `evaluate` return.

    Attributes:
        model: The fitted model.
        scores: ... It is a frame, with the columns `value`, `low`, `high` and `baseline`.
        predictions: A frame of the scored rows, with the columns that `predict` gives and the data's own index. Labels
            come back as they were given.
        comparison: ...
        importances: ... Its `importance` is how much worse the main score is with the column shuffled.
        cuts: ...
        caught: ...
        segments: ... The segments are those of the columns that `by` named.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_diabetes
        >>> result = sw.train(load_diabetes(return_X_y=True), model="ridge", quick_rivals=False)
        >>> list(result.scores.columns), len(result.predictions)
        (['value', 'low', 'high', 'baseline'], 442)
        >>> page = result.to_html("diabetes.html")
    """

    model: BaseEstimator
    predictions: pd.DataFrame
    notices: list[str]
    task: Task
    targets: Sequence[str] = ()
    source: str  # the data's name
    rows: int
    scored_rows: int
    columns: dict[str, str] = field(default_factory=dict)  # each input's kind
    split: Split
    folds: int = 1
    is_by_members: bool = False  # whether the folds' models are the kept model's own members
    weighted_by: str = ""  # in words
    measured: Scores
    by_segment: Sequence[Segment] = ()
    introduction: Sequence[str] = ()  # sentences on the data and the model
    training: Training | None = None
    standings: Sequence[Standing] = ()
    shares: dict[str, float] = field(default_factory=dict)  # of a blend's families
    quick_rivals: dict[str, Scores] = field(default_factory=dict)  # by family, on the same rows
    ranked: Sequence[Importance] | None = None  # if the run measured them; empty if it chose not to
    profile: Sequence[Block] = ()
    command: str = ""  # that would repeat the run
    evidence: Evidence | None = None

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each score: its value, the ends of its 95% interval, and what ignoring the inputs gets."""
        return scores.as_frame(self.measured.overall)

    @property
    def comparison(self) -> pd.DataFrame | None:
        """A row for each family, each rival, the blend and the baseline, best first; or None for a single model."""
        if not self.standings:
            return None
        return pd.DataFrame(self.standings).set_index("model")

    @property
    def importances(self) -> pd.DataFrame:
        """A row for each input column, the most important first. It is empty for images and sparse data."""
        return importance.as_frame(self.ranking)

    @property
    def segments(self) -> pd.DataFrame:
        """A row for each score of each segment, with its count of `rows` and the columns of `scores`."""
        return segments.as_frame(self.by_segment)

    @property
    def _of_two_classes(self) -> Predictions | None:
        if self.evidence and decisions.has_two_classes(self.evidence.trial.predictions):
            return self.evidence.trial.predictions
        return None

    @property
    def cuts(self) -> pd.DataFrame | None:
        """By threshold: the share of rows `flagged`, `precision`, `recall`, `f1`, and the `cost` for each row.

        Without `costs`, each mistake costs 1. It is None unless there are two classes, with probabilities.
        """
        found = self._of_two_classes
        if found is None or found.probabilities is None or self.measured.cut is None:
            return None
        return decisions.cuts_of(found, self.measured.cut.threshold)

    @property
    def caught(self) -> pd.Series | None:
        """The share of the positives in the top 1, 5, 10 and 20% of rows; or None unless there are two classes."""
        found = self._of_two_classes
        return decisions.caught_in_top(found) if found else None

    @cached_property
    def ranking(self) -> Sequence[Importance]:
        """The importances, measured now if the run had no need of them."""
        if self.ranked or self.evidence is None or self.measured.main is None:
            return self.ranked or []
        if obstacle_to_probing(self.evidence.model, self.evidence.data.X):
            return []
        return importance.importances(self.evidence.trial, self.measured.main)

    def to_dict(self) -> dict[str, object]:
        """What the command prints with `--json`. A figure that cannot be measured is None."""
        found: dict[str, object] = {"task": self.task}
        if self.targets:
            found["targets"] = list(self.targets)
        found["rows"] = self.rows
        found["scored_rows"] = self.scored_rows
        found["columns"] = self.columns
        found["split"] = self.split.to_dict(self.folds)
        found |= self.measured.to_dict()
        for key, table in {"cuts": self.cuts, "caught": self.caught}.items():
            if table is not None:
                found[key] = table.reset_index().to_dict("records")
        if self.by_segment:
            found["segments"] = [segment.to_dict() for segment in self.by_segment]
        if self.training:
            found["training_rows"] = self.training.rows
            found["seconds"] = round(self.training.seconds, 2)
        if self.standings:
            found["comparison"] = self.standings
            found["weights"] = self.shares
        if self.quick_rivals:
            found["quick_rivals"] = {
                name: {key: score.value for key, score in each.overall.items()}
                for name, each in self.quick_rivals.items()
            }
        if self.ranked is not None:
            found["importances"] = importance.as_records(self.ranked)
        if self.training:
            found["model"] = str(self.training.file) if self.training.file else None
        found["notices"] = self.notices
        return strict_json(found)

    @documented(TO_HTML)
    def to_html(self, path: PathLike | None = None) -> str:
        """The report: one page that needs no other file."""
        from slopewise.assessment import pages, report

        return pages.whole(report.page_of(self), path)

    def _repr_html_(self) -> str:
        from slopewise.assessment import pages, report

        return pages.for_notebook(report.page_of(self))

    def blocks(self) -> list[Block]:
        """The paragraphs and tables that a terminal shows."""
        return summary.blocks_of(self)

    def __repr__(self) -> str:
        return plain_text(self.blocks())
