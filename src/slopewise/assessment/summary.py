"""A result in sentences and tables, for the terminal and the report alike. A table's first row is its header."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

from slopewise.text import figure, listed, score_name

Result = Mapping[str, Any]
Rows = list[list[str]]
MOST_CONFUSED, MOST_CLASSES = 12, 40


def describe_kinds(kinds: Mapping[str, str]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in Counter(kinds.values()).most_common())


def source_of_scores(result: Result) -> str:
    split, count = result["split"], f"{result['scored_rows']:,}"
    if split["kind"] == "given":
        return f"Scores on {count} rows of {split['source']}"
    how = {
        "random": "chosen at random" + " within each class" * ("by_class" in result),
        "group": f"with whole groups of {split.get('group')} held out",
        "time": f"later by {split.get('time')} than all that were learned from",
    }[split["kind"]]
    if split["folds"] > 1:
        return f"Scores on {count} rows by {split['folds']}-fold cross-validation, {how}"
    return f"Scores on {count} held-out rows, {how}"


def baseline_name(result: Result) -> str:
    return "always the mean" if result["task"] == "regression" else "always the commonest label"


def scores(result: Result) -> Rows:
    parts = {"": result["scores"] | {key: result[key] for key in ("margin", "baseline")}}
    if result["task"] == "regression":
        parts = result.get("by_target", parts)
    rows = [["", "", "model", "baseline"]]
    for target, part in parts.items():
        for at, name in enumerate(part["baseline"]):
            label = score_name(name) + f" of {result.get('positive')}" * (
                name in ("precision", "recall", "f1") and "positive" in result
            )
            rows.append(
                [target * (at == 0), label, figure(part[name], part["margin"][name]), figure(part["baseline"][name])]
            )
    return [row[1:] for row in rows] if "" in parts else rows


def by_class(result: Result) -> Rows:
    """With the confusion matrix, if it is small. Of many classes, those with the lowest recall."""
    if result["task"] == "classification" and "by_target" in result:
        names = ["accuracy", "auc", "average_precision"]
        rows = [[label, *(figure(part.get(name)) for name in names)] for label, part in result["by_target"].items()]
        return [["label", *map(score_name, names)], *rows[:MOST_CLASSES]]
    classes = list(result.get("by_class", {}))
    is_small = len(classes) <= MOST_CONFUSED
    rows = [
        [label, f"{part['rows']:,}", *("-" if x != x else f"{x:.3f}" for x in (part["recall"], part["precision"]))]
        + [f"{count:,}" for count in counts] * is_small
        for (label, part), counts in zip(result.get("by_class", {}).items(), result.get("confusion", ()), strict=True)
    ]
    rows = rows if len(rows) <= MOST_CLASSES else sorted(rows, key=lambda row: row[2])[:MOST_CLASSES]
    header = ["true class", "rows", "recall", "precision", *(f"as {label[:12]}" for label in classes * is_small)]
    return [header, *rows] if rows else []


def intervals(result: Result) -> list[str]:
    found = result.get("interval", {"by_target": {}})
    return [
        f"{100 * found['level']:g}% intervals for {name} held {part['coverage']:.1%} of these rows, and were "
        f"{figure(part['mean_width'])} wide on average."
        for name, part in found["by_target"].items()
    ]


def comparison(result: Result) -> Rows:
    rows = [["model", score_name(result["scoring"]), "from the best", "seconds", "in blend", ""]]
    for at, row in enumerate(result["comparison"]):
        share = result["weights"].get(row["model"])
        remarks = ["best" if at == 0 else "tied" * row["tied"], row["remark"]]
        rows.append([
            row["model"], figure(row["score"], row["margin"]),
            figure(row["difference"], row["difference_margin"], "+") if at else "",
            f"{row['seconds']:.1f}" if row["seconds"] else "", "" if share is None else f"{share:.0%}",
            ", ".join(filter(None, remarks)),
        ])  # fmt: skip
    return rows


def verdict(result: Result) -> str:
    rows = result["comparison"]
    tied, simplest = [row["model"] for row in rows if row["tied"]], next(x["model"] for x in rows if x["simplest_tied"])
    if simplest == "baseline":
        text = "No model is clearly better than the baseline, which ignores the inputs."
    elif len(tied) == 1:
        text = f"The best is {simplest}, by more than chance would explain."
    else:
        text = f"These rows cannot tell {listed(tied)} apart. The simplest of them is {simplest}."
    short = [row["model"] for row in rows if row["remark"] not in ("", "failed")]
    return text + f" Time ran short for {listed(short)}, which may do better with more --seconds." * bool(short)


def importances(result: Result, most: int = 15) -> Rows:
    ranked = result["importances"]
    largest = max(ranked[0]["importance"], 1e-300)
    rows = [
        [x["column"], figure(x["importance"], x["margin"]), "█" * round(20 * max(x["importance"], 0) / largest)]
        for x in ranked[:most]
    ]
    return [["column", f"{score_name(result['scoring'])} is worse by", ""], *rows]
