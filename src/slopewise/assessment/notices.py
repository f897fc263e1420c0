"""Say where a score is likely to mislead."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from slopewise.assessment.decisions import has_two_classes
from slopewise.assessment.fingerprints import fingerprints
from slopewise.assessment.giveaways import giveaways
from slopewise.assessment.importance import Importance, correlated
from slopewise.assessment.probe import Probe, obstacle_to_probing
from slopewise.data.cells import Cells
from slopewise.data.conventions import Conventions
from slopewise.data.schema.inference import holds_numbers, likely_sentinel
from slopewise.data.schema.kinds import TextColumn
from slopewise.data.schema.kinds.encoded import BEST_FOR_TEXT
from slopewise.data.schema.schema import Schema
from slopewise.errors import is_auto, notify
from slopewise.families import registry
from slopewise.text import figure, listed, score_name
from slopewise.validation import cuts
from slopewise.validation.measures import MEASURES
from slopewise.validation.predictor import Predictor
from slopewise.validation.provenance import Provenance
from slopewise.validation.rows import Fold, Rows
from slopewise.validation.trials import Trial, cross_validate

MOST_SUSPECTS = 100  # columns; among more, trying each would take longer than training
REFITTED_ROWS = 10_000
JUDGED_ROWS = 1_500
CLEAR_GAIN = 0.02  # of the score
LONG_TAIL = 1.5  # of skewness; an exponential distribution has 2
LEAST_TAILED_ROWS = 50
SENTENCE_WORDS = 3  # of the known ones; a name or an address has fewer
LEAST_RECALL = 0.05


def sentinels(frame: pd.DataFrame, kinds: Mapping[str, str], targets: Mapping[str, np.ndarray]) -> None:
    """`targets` holds those that are numbers."""
    if any(isinstance(dtype, pd.SparseDtype) for dtype in frame.dtypes):
        return
    columns = {}
    for name in frame:
        cells = Cells(frame[name], Conventions.of(frame))
        if kinds.get(str(name), "number") == "number" and holds_numbers(cells):
            columns[name] = cells.numbers(cells.decimal())[0]
    places: dict[float, list[str]] = {}
    for name, values in {**columns, **targets}.items():
        sentinel = likely_sentinel(values)
        if sentinel:
            value, count = sentinel
            places.setdefault(value, []).append(f"{name!r} ({count:,} rows)")
    for value, found in places.items():
        notify(
            f"{value:.0f} is repeated, far from the other values, in {', '.join(found)}. "
            f"If it means that a value is missing, say so: --missing {value:.0f}"
        )


def sentences(schema: Schema | None) -> None:
    columns = schema.of_kind(TextColumn) if schema else []
    columns = [column for column in columns if column.words_per_cell >= SENTENCE_WORDS]
    if columns:
        notify(
            f"Column {columns[0].name!r} is read as a bag of words. For sentences, a pretrained encoder often does far "
            f"better: --text-model {BEST_FOR_TEXT}"
        )


def dated_rows(kinds: Mapping[str, str]) -> None:
    dates = [name for name, kind in kinds.items() if kind == "date"]
    if dates:
        notify(
            f"The rows are dated ({dates[0]!r}), but were split at random, so the model saw the days around those it "
            f"was scored on. If it is to predict later rows, score it so: --time {_quoted(dates[0])}"
        )


def duplicates(trial: Trial, data: Rows, keys: np.ndarray, row_names: pd.Index) -> None:
    """A few kinds of row are bound to repeat, so the copies must outnumber those that shuffled columns would make."""
    share = _copied_share(trial, keys)
    if share <= 0.02:
        return
    chance = _copied_by_chance(trial, data, keys)
    if share > chance + 0.02 and chance < 0.2:
        copy = int(pd.Index(keys).duplicated().argmax())
        first, second = row_names[[int((keys == keys[copy]).argmax()), copy]]
        notify(
            f"{share:.0%} of the held-out rows have an exact copy among the training rows, as the model sees them, "
            f"which may flatter the score. Rows {first} and {second} are such a pair. Remove the duplicates, or keep "
            "them together with --group."
        )


def _copied_by_chance(trial: Trial, data: Rows, keys: np.ndarray) -> float:
    can_shuffle = not obstacle_to_probing(trial.model, data.X) and len(Probe.of(trial.model, data.X).columns) > 1
    if can_shuffle:
        return _copied_share(trial, fingerprints(trial.model, data.X, shuffled=True))
    has_few_kinds = len(keys) > 4 * len(np.unique(keys))
    return float(has_few_kinds)


def _copied_share(trial: Trial, keys: np.ndarray) -> float:
    copied = [np.isin(keys[each.held.numbers], keys[each.training.numbers]) for each in trial.attempts if each.training]
    return float(np.hstack(copied).mean())


def training_rows(provenance: Provenance | None, keys: np.ndarray, source: str) -> None:
    share = provenance.seen_share(keys) if provenance else 0.0
    if not provenance or not share:
        return
    rows = "these rows" if share > 0.95 else f"about {share:.0%} of the rows"
    message = f"The model was trained on {rows} of {source}, so its scores here are too good."
    if provenance.scores:
        honest = [f"{score_name(name)} was {figure(value)}" for name, value in provenance.scores.items()]
        message += f" On held-out rows, {listed(honest)}."
    notify(f"{message} For honest predictions of training rows, train with --out-of-fold FILE.")


def class_weights(trial: Trial) -> None:
    predictions = trial.predictions
    labels = predictions.labels
    has_weights = trial.model.get_params(deep=False).get("class_weight") is not None
    if not has_weights or predictions.probabilities is None or labels is None:
        return
    means = predictions.probabilities.mean(axis=0)
    shares = np.bincount(predictions.truth[:, 0] + 1, minlength=len(means) + 1)[1:] / len(predictions.truth)
    at = labels.positive if labels.outputs == 1 else int((means - shares).argmax())
    if abs(means[at] - shares[at]) > min(0.02, 0.25 * shares[at]):
        notify(
            f"Class weights have moved the probabilities: that of {labels.classes.tolist()[at]!r} averages "
            f"{means[at]:.2f}, though {shares[at]:.2f} of the rows are so. They rank rows, but are not risks. For true "
            "risks, leave --class-weight out and lower --threshold."
        )


def better_cut(model: Predictor, trial: Trial, scoring: str) -> None:
    """Each row is cut where other rows did best, so the gain is one that a new fit would have."""
    found = trial.predictions
    if scoring not in cuts.GOALS or found.labels is None or found.probabilities is None or not has_two_classes(found):
        return
    if is_auto(model.get_params(deep=False).get("threshold")) or cuts.goal_of(found.labels, scoring) != scoring:
        return
    own = trial.estimate(scoring)
    chosen = cuts.recut(trial, scoring).estimate(scoring)
    gain = chosen.minus(own)
    if MEASURES[scoring].sign * gain.value > max(gain.margin, CLEAR_GAIN * abs(own.value)):
        notify(
            f"Another threshold does clearly better: the {score_name(scoring)} would be {figure(chosen.value)} at "
            f"about {cuts.best_cut(found, scoring):.2g}, against {figure(own.value)}. Choose it with --threshold auto."
        )


def nothing_flagged(model: Predictor, trial: Trial, scoring: str) -> None:
    """A score that ignores the cut can be good while every row gets the same answer."""
    found = trial.predictions
    if scoring in cuts.GOALS and scoring != "accuracy":
        return
    if found.probabilities is None or not has_two_classes(found):
        return
    if model.get_params(deep=False).get("threshold") is not None:
        return
    recall = trial.estimate("recall").value
    if recall >= LEAST_RECALL:
        return
    ranking = trial.estimate("auc")
    if ranking.value - ranking.margin > 0.5:
        notify(
            f"The model ranks the rows better than chance, but flags only {recall:.0%} of the positive ones, since few "
            "are more likely than not. Give --threshold auto, and with --cost what each mistake costs."
        )


def unbalanced_totals(trial: Trial) -> None:
    """Of the losses with a log link, only Poisson's makes a fit's predictions add up to its targets."""
    found = trial.predictions
    if found.exposure is None or found.link.power in (None, 1):
        return
    ratio = trial.estimate("total_ratio")
    if abs(ratio.value - 1) > max(ratio.margin, 0.05):
        notify(
            f"The predictions add up to {ratio.value:.2f} times the actual total. Under this loss, rows of short "
            "exposure count for more than their share. For totals that add up, use --loss poisson, which takes amounts."
        )


def long_tail(targets: Mapping[str, np.ndarray]) -> None:
    """For a model that fits squared errors of the targets as they are."""
    if not all(len(values) >= LEAST_TAILED_ROWS and values.min() > 0 for values in targets.values()):
        return
    for name, values in targets.items():
        skew = pd.Series(values).skew()
        if skew > LONG_TAIL and abs(pd.Series(np.log(values)).skew()) < skew / 2:
            notify(
                f"The target {name!r} has a long tail: its median is {figure(float(np.median(values)))} and its "
                f"largest value {figure(float(values.max()))}, so a few rows rule the fit. If errors matter in "
                "proportion, use --log-target; or for totals that add up, --loss gamma."
            )
            return


def several_columns(trial: Trial) -> bool:
    """It returns whether any were found."""
    names = [str(name) for name in giveaways(trial)]
    if names:
        options = " ".join(f"--ignore {_quoted(name)}" for name in names)
        notify(
            f"The columns {listed([repr(name) for name in names])} each give the target away: any one of them alone "
            "predicts it almost perfectly, which suggests a leak. If they are not known at the time of predicting, or "
            f"are results of the target, leave them out: {options}"
        )
    return bool(names)


def one_column(model: Predictor, trial: Trial, ranked: Sequence[Importance]) -> None:
    """Shuffling names the suspect. Fitting again without it shows whether other columns could stand in."""
    schema = trial.model.schema_
    if len(ranked) < 4 or schema is None:
        return
    first, second = ranked[:2]
    if first.loss < max(2 * second.loss, 2 * first.margin):  # it does not stand out
        return
    suspect = str(first.column)
    quick = model if model.traits.is_quick else _quick_trees(model)
    folds = _few_small_folds(trial)
    whole = Trial(trial.attempts[: len(folds)])
    try:
        is_sampled = len(folds[0].training) == REFITTED_ROWS
        if quick is not model or is_sampled:  # both sides must have the same learner and the same rows
            whole = cross_validate(quick.copy_for_fold(kinds=schema.kinds), folds)
        reduced = cross_validate(quick.copy_for_fold(kinds=schema.kinds | {suspect: "ignored"}), folds)
    except ValueError:  # a sample may lack a rare class
        return
    scoring = _plain_score(trial)
    having = whole.estimate(scoring)
    lacking = MEASURES[scoring](reduced.predictions)
    lift = having.value - MEASURES[scoring](whole.baseline)
    fall = having.value - lacking
    doubles_the_error = _error(lacking, scoring) > 2 * _error(having.value, scoring) and fall > 0.01
    beats_the_baseline = lift > 2 * having.margin
    if beats_the_baseline and (fall > 0.3 * lift or doubles_the_error):
        whose = "" if quick is model else "boosted trees' "
        notify(
            f"The column {suspect!r} carries much of the score: without it, {whose}{score_name(scoring)} falls from "
            f"{having.value:.3f} to {lacking:.3f}. If it is not known at the time of predicting, or is a result of the "
            f"target, leave it out: --ignore {_quoted(suspect)}"
        )


def _quick_trees(model: Predictor) -> Predictor:
    arguments = model.get_params(deep=False)
    trees = registry.create("trees", model.labels_ is not None)
    shared = {name: arguments.get(name) for name in ("random_state", "n_threads", "text_model", "picture_model")}
    return trees.set_params(n_members=1, **shared)


def _few_small_folds(trial: Trial) -> list[Fold]:
    folds: list[Fold] = []
    for attempt in trial.attempts:
        if attempt.training and sum(len(fold.held) for fold in folds) < JUDGED_ROWS:
            folds.append(Fold(attempt.training.sample(REFITTED_ROWS).in_memory(), attempt.held.sample(REFITTED_ROWS)))
    return folds


def _plain_score(trial: Trial) -> str:
    """One whose best value is 1."""
    labels = trial.predictions.labels
    if labels is None:
        return "r2"
    return "auc" if labels.outputs == 1 else "accuracy"


def _error(score: float, scoring: str) -> float:
    return math.sqrt(max(1 - score, 0)) if scoring == "r2" else 1 - score


def correlated_columns(probe: Probe, ranked: Sequence[Importance]) -> None:
    pairs = correlated(probe, [each.column for each in ranked[:8]])
    if pairs:
        named = "; ".join(f"{first!r} and {second!r} ({strength:.2f})" for first, second, strength in pairs[:3])
        notify(
            f"Some columns move together: {named}. They share their credit, so each may seem to matter less or more "
            "than it does. Their effects are not causes."
        )


def _quoted(name: str) -> str:
    return name if name.replace("_", "").replace(".", "").isalnum() else f'"{name}"'
