"""A result in sentences and tables, for the terminal and the report alike. A table's first row is its header."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from slopewise.assessment.importance import Importance
from slopewise.assessment.scores import Score, Scores
from slopewise.data.encoding.quantities import Link
from slopewise.text import Block, Grid, figure, figure_within, listed, score_name
from slopewise.validation.bounds import Bounds
from slopewise.validation.standings import INTERRUPTED

if TYPE_CHECKING:
    from slopewise.assessment.result import Result

Rows = list[list[str]]
MOST_CONFUSED = 12
MOST_CLASSES = 40
MOST_IMPORTANCES = 15
RARE = 0.3


def blocks_of(result: Result) -> list[Block]:
    """An empty text is an empty line."""
    blocks: list[Block] = list(result.introduction) if result.training else []
    if result.task == "sequences":
        return [*blocks, f"{source_of_scores(result)}:", Grid(scores(result), range(1, 3))]
    whose = ""
    if result.standings:
        blocks += ["", Grid(comparison(result), range(1, 5)), "", verdict(result)]
        whose = ", for the blend"
    table = scores(result)
    blocks += ["", f"{source_of_scores(result)}{whose}:", Grid(table, figure_columns(table))]
    table = by_class(result)
    if table:
        blocks += ["", Grid(table, range(1, len(table[0])))]
    for table in by_segment(result):
        blocks += ["", Grid(table, range(1, len(table[0])))]
    closing = f"{key_to_intervals(result)} The baseline is {baseline_name(result)}."
    cut = result.measured.cut
    if cut and cut.threshold != 0.5:
        closing += f" {cut.positive} is predicted from a probability of {cut.threshold:.4g}."
    return [*blocks, "", *intervals(result), *(top_rows(result) if _is_rare(result) else []), closing]


def _is_rare(result: Result) -> bool:
    """Whether the positive class is. Of a common one, the top rows can hold only a little."""
    cut = result.measured.cut
    counts = [each.rows for each in result.measured.by_class if cut and each.label == cut.positive]
    return sum(counts) <= RARE * result.scored_rows


def top_rows(result: Result) -> list[str]:
    caught = result.caught
    if caught is None or result.measured.cut is None:
        return []
    tops = listed([f"{100 * share:g}" for share in caught.index])
    shares = listed([f"{100 * share:.0f}" for share in caught])
    return [f"The top {tops}% of rows hold {shares}% of those that are {result.measured.cut.positive}."]


def by_segment(result: Result) -> list[Rows]:
    """A table for each column, with the main score and one that is plain to read."""
    overall = result.measured.overall
    plain = [name for name in ("total_ratio", "mae", "accuracy") if name in overall]
    names = list(dict.fromkeys([result.measured.main or "accuracy", *plain[:1]]))
    tables: dict[str, Rows] = {}
    for segment in result.by_segment:
        header = [segment.column, "rows"]
        row = [segment.name, f"{segment.rows:,}"]
        for name in names:
            score = segment.scores.get(name)
            header += [score_name(name), "baseline"]
            row += [with_interval(name, score), figure(score.baseline)] if score else ["-", "-"]
        tables.setdefault(segment.column, [header]).append(row)
    return list(tables.values())


def key_to_intervals(result: Result) -> str:
    figures = [cell for row in scores(result) for cell in row[1:]]
    figures += [cell for row in comparison(result) for cell in row[1:3]]
    if any(" to " in cell for cell in figures):
        return "Each ± or range is a 95% interval."
    return "Each ± is a 95% interval."


def with_interval(name: str, score: Score) -> str:
    return figure_within(score.value, score.margin, Bounds.of(name))


def describe_kinds(kinds: Mapping[str, str]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in Counter(kinds.values()).most_common())


def source_of_scores(result: Result) -> str:
    source = _scored_rows(result)
    return f"{source}, weighted by {result.weighted_by}" if result.weighted_by else source


def _scored_rows(result: Result) -> str:
    split = result.split
    count = f"{result.scored_rows:,}"
    rows = "sentences" if result.task == "sequences" else "rows"
    if split.kind == "given":
        return f"Scores on {count} {rows} of {split.source}"
    if split.kind == "time":
        how = f"later by {split.time_column or 'their times'} than all that were learned from"
    elif split.kind == "group":
        how = f"with whole groups of {split.group_column or 'rows'} held out"
    elif result.measured.by_class:
        how = "chosen at random within each class"
    else:
        how = "chosen at random"
    if result.is_by_members:
        return f"Scores on {count} {rows} in {result.folds} folds, each held out by a member of the model, {how}"
    if result.folds > 1:
        return f"Scores on {count} {rows} by {result.folds}-fold cross-validation, {how}"
    return f"Scores on {count} held-out {rows}, {how}"


def baseline_name(result: Result) -> str:
    if result.task != "regression":
        return (
            "always the label that costs least" if "cost" in result.measured.overall else "always the commonest label"
        )
    link = result.evidence.model.link_ if result.evidence else Link()
    mean = "geometric mean" if link.log_target else "mean"
    return f"always the {mean} rate" if link.is_rate else f"always the {mean}"


def scores(result: Result) -> Rows:
    measured = result.measured
    rivals = list(result.quick_rivals.values())
    header = ["model", "baseline", *(f"quick {name}" for name in result.quick_rivals)]
    if result.task != "regression" or not measured.by_target:
        return [["", *header], *_score_rows(measured.overall, [each.overall for each in rivals], measured)]
    rows = [["", "", *header]]
    for target, part in measured.by_target.items():
        first, *others = _score_rows(part, [each.by_target[target] for each in rivals], measured)
        rows += [[target, *first], *(["", *row] for row in others)]
    return rows


def figure_columns(table: Rows) -> range:
    """Of a result of `scores`."""
    return range(table[0].index("model"), len(table[0]))


def _score_rows(part: Mapping[str, Score], rivals: list[Mapping[str, Score]], measured: Scores) -> Rows:
    rows = []
    for name, score in part.items():
        label = score_name(name)
        if measured.cut and name in ("precision", "recall", "f1"):
            label += f" of {measured.cut.positive}"
        others = [figure(rival[name].value if name in rival else None) for rival in rivals]
        rows.append([label, with_interval(name, score), figure(score.baseline), *others])
    return rows


def by_class(result: Result) -> Rows:
    """With the confusion matrix, if it is small. Of many classes, those with the lowest recall."""
    if result.task == "classification" and result.measured.by_target:
        return _by_label(result.measured.by_target)
    classes = result.measured.by_class
    if not classes:
        return []
    header = ["true class", "rows", "recall", "precision"]
    rows = [[str(x.label), f"{x.rows:,}", _share(x.recall), _share(x.precision)] for x in classes]
    if len(classes) <= MOST_CONFUSED:
        header += [f"as {str(each.label)[:12]}" for each in classes]
        for row, each in zip(rows, classes, strict=True):
            row += [f"{count:,}" for count in each.taken_for]
    if len(rows) > MOST_CLASSES:
        rows = sorted(rows, key=lambda row: row[2])[:MOST_CLASSES]
    return [header, *rows]


def _by_label(by_target: Mapping[str, Mapping[str, Score]]) -> Rows:
    names = "accuracy", "auc", "average_precision"
    rows = [["label", *map(score_name, names)]]
    for label, part in list(by_target.items())[:MOST_CLASSES]:
        rows.append([label, *(figure(part[name].value if name in part else None) for name in names)])
    return rows


def _share(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"


def intervals(result: Result) -> list[str]:
    coverage = result.measured.coverage
    if coverage is None:
        return []
    return [
        f"{100 * coverage.level:g}% intervals for {name} held {part.coverage:.1%} of these rows, and were "
        f"{figure(part.mean_width)} wide on average."
        for name, part in coverage.by_target.items()
    ]


def comparison(result: Result) -> Rows:
    rows = [["model", score_name(result.measured.main or ""), "from the best", "seconds", "in blend", ""]]
    bounds = Bounds.of(result.measured.main or "")
    for standing in result.standings:
        difference = ""
        remarks = ["best"]
        if standing is not result.standings[0]:
            difference = figure_within(
                standing["difference"], standing["difference_margin"], bounds.of_differences(), "+"
            )
            remarks = ["tied"] if standing["tied"] else []
        if standing["remark"]:
            remarks.append(standing["remark"])
        name = standing["model"]
        seconds = f"{standing['seconds']:.1f}" if standing["seconds"] else ""
        share = f"{result.shares[name]:.0%}" if name in result.shares else ""
        score = figure_within(standing["score"], standing["margin"], bounds)
        rows.append([name, score, difference, seconds, share, ", ".join(remarks)])
    return rows


def verdict(result: Result) -> str:
    tied = [row["model"] for row in result.standings if row["tied"]]
    simplest = next(row["model"] for row in result.standings if row["simplest_tied"])
    if simplest == "baseline":
        text = "No model is clearly better than the baseline, which ignores the inputs."
    elif len(tied) == 1:
        text = f"The best is {simplest}, by more than chance would explain."
    else:
        text = f"These rows cannot tell {listed(tied)} apart. The simplest of them is {simplest}."
    short = [row["model"] for row in result.standings if row["remark"] not in ("", "failed", INTERRUPTED)]
    if short:
        text += f" Time ran short for {listed(short)}, which may do better with more --seconds."
    missed = [row["model"] for row in result.standings if row["remark"] == INTERRUPTED]
    if missed:
        text += f" The run was interrupted before {listed(missed)} had finished."
    return text


def importances(ranked: Sequence[Importance], scoring: str) -> Rows:
    largest = max(ranked[0].loss, 1e-300)
    rows = [["column", f"{score_name(scoring)} is worse by", ""]]
    for column, loss, margin in ranked[:MOST_IMPORTANCES]:
        bar = "█" * round(20 * loss / largest) if loss > 0 else ""
        rows.append([str(column), figure_within(loss, margin, Bounds.of(scoring).of_differences()), bar])
    return rows
