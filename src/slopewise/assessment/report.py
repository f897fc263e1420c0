"""What a result's page holds."""

from __future__ import annotations

from collections.abc import Sequence

from slopewise.assessment import charts, drawings, summary
from slopewise.assessment.drawings import Drawing
from slopewise.assessment.effects import main_effects
from slopewise.assessment.importance import Importance
from slopewise.assessment.pages import Card, Page
from slopewise.assessment.probe import Probe
from slopewise.assessment.result import Evidence, Result
from slopewise.data.cells import Cells
from slopewise.data.conventions import Conventions
from slopewise.errors import quietly
from slopewise.text import figure, listed, score_name

CARDS = 4
MOST_EFFECTS = 6
MOST_LISTED_COLUMNS = 200
MISTAKE_COLUMNS = 4


def page_of(result: Result) -> Page:
    page = Page(
        title=f"Predicting {listed(list(result.targets) or ['labels'])} from {result.source}",
        result=result,
        about=" ".join(result.introduction),
        cards=_cards(result),
        notices=result.notices,
        command=result.command,
    )
    evidence = result.evidence
    if evidence is None:
        return page
    model, trial, data, _ = evidence
    with quietly():
        page.score_charts = _of_scores(result, evidence)
        page.columns = _columns(evidence)
        if result.ranking and result.measured.main:
            probe = Probe.of(model, data.X)
            effects = main_effects(probe, result.ranking, MOST_EFFECTS)
            page.column_charts = drawings.of_columns(result.ranking, effects, result.measured.main)
            page.mistakes = _mistakes(evidence, probe, result.ranking)
        if data.is_images and model.images_:
            mistaken = drawings.of_mistaken_pictures(trial.predictions, data.X, trial.numbers)
            page.image_charts = mistaken + drawings.of_sight(trial.model, model, trial.attempts[0].held.X)
    return page


def _cards(result: Result) -> list[Card]:
    """The main score first."""
    scores = result.measured.overall
    names = sorted(scores, key=lambda name: name != result.measured.main)
    cards = []
    for name in names[:CARDS]:
        value, _, margin = summary.with_interval(name, scores[name]).partition(" ")
        cards.append(Card(score_name(name), value, margin, figure(scores[name].baseline)))
    return cards


def _of_scores(result: Result, evidence: Evidence) -> list[Drawing]:
    found = []
    if result.standings:
        caption = "Lines are paired 95% intervals. A model whose line reaches zero is tied with the best."
        found.append(Drawing("Comparison", caption, charts.comparison, (result.standings, result.measured.main)))
    found += drawings.of_predictions(evidence.trial.predictions, result.targets)
    if result.measured.cut:
        found += drawings.of_decisions(evidence.trial.predictions, result.measured.cut.threshold)
    return found + [drawings.of_curve(curve) for curve in evidence.model.curves()]


def _mistakes(evidence: Evidence, probe: Probe, ranked: Sequence[Importance]) -> summary.Rows:
    predictions = evidence.trial.predictions
    values = {each.column: probe.values(each.column) for each in ranked[:MISTAKE_COLUMNS]}
    rows = []
    for row in predictions.worst(drawings.MOST_MISTAKES):
        truth, guess = predictions.in_words(row)
        if predictions.probabilities is not None and predictions.truth.shape[1] == 1:
            guess += f" ({predictions.probabilities[row, predictions.guess[row, 0]]:.1%})"
        number = evidence.trial.numbers[row]
        (name,) = evidence.row_names[[number]].tolist()
        cells = [probe.columns[column].written(values[column][number]) for column in values]
        rows.append([f"{name:,}" if isinstance(name, int) else str(name), truth, guess, *cells])
    if not rows:
        return []
    return [["row", "true", "predicted", *map(str, values)], *rows]


def _columns(evidence: Evidence) -> summary.Rows:
    schema = evidence.model.schema_
    frame = evidence.data.X
    if schema is None or not hasattr(frame, "columns"):
        return []
    present = {str(name): name for name in frame}
    rows = [["column", "kind", "gaps", "values"]]
    for column in [each for each in schema.columns if each.name in present][:MOST_LISTED_COLUMNS]:
        gaps, text = column.summary(Cells(frame[present[column.name]], Conventions.of(frame), column.missing))
        rows.append([column.name, column.kind, f"{gaps:,}", text])
    return rows
