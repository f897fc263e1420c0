"""`Ensemble`: the base of the families whose model is the mean of members, each with rows of its own held out."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from sklearn.utils import Bunch

from slopewise.data.derived.columns import Derived
from slopewise.data.derived.means import Evidence
from slopewise.data.derived.search import Goal, Taste
from slopewise.data.encoding.contract import HoldsMeans
from slopewise.data.forms import UserData
from slopewise.data.schema.parts import parts_again
from slopewise.docstrings.composing import documented
from slopewise.docstrings.estimators import FOR_WORKFLOWS
from slopewise.errors import check_choice, given_or, notify, quietly
from slopewise.estimator.base import Estimator
from slopewise.estimator.lessons import Call, Lesson
from slopewise.splits.split import Pair, Split
from slopewise.training.examples import Examples, Portion
from slopewise.training.loop import Budget
from slopewise.validation.rows import Fold, Rows
from slopewise.validation.trials import Attempt, Trial

LEAST_SEARCHED_SECONDS = 5  # under a shorter budget, training needs them all

DERIVE_CHOICES = "auto", True, False, None


class _FittedAttributes:
    """They stand apart, since a dataclass would take them for arguments."""

    # These last only from `fit_members` to `members_trial`.
    _asked_folds: list[Pair] | None = None  # empty for the recipe's own
    _held_folds: Sequence[Pair] = ()


@dataclass(kw_only=True, eq=False, repr=False)
class Ensemble(_FittedAttributes, Estimator):
    """It implements `HasMembers`. A family adds `_keep_members`."""

    derive: bool | str | None = "auto"

    def _keep_members(self, chosen: slice) -> None:
        """Drop all others. Those that stay are to answer the rows that they held out."""
        raise NotImplementedError

    def _end_trial(self) -> None:
        self._held_folds = ()

    def _check_arguments(self) -> None:
        super()._check_arguments()
        check_choice("derive", self.derive, DERIVE_CHOICES)

    def _goal_for(self, taste: Taste, is_usual: bool, examples: Examples, call: Call) -> Goal | None:
        """That of derived columns. Unasked, only a family's usual recipe gets any."""
        if not given_or(self.derive, is_usual):
            return None
        labels = self._labels
        return Goal(
            targets=examples.targets,
            are_class_numbers=labels is not None and labels.outputs > 1 and not labels.several,
            weights=examples.weights,
            rows=examples.rows,
            split=call.split(len(examples.targets)),
            taste=taste,
            searches=self.seconds is None or self.seconds >= LEAST_SEARCHED_SECONDS,
        )

    # Each member's rows.

    def _member_portions(self, lesson: Lesson, fraction: float | None, recipe: Bunch) -> list[Portion]:
        """The usual recipe's members hold out whole folds, if their share allows. Asked folds set their number."""
        pairs = self._folds_for_members(lesson, fraction, recipe.n_members) if recipe.in_folds else []
        if not pairs:
            return self._portions(lesson, fraction, recipe.n_members)
        if self._asked_folds:
            recipe.n_members = len(pairs) * max(round(recipe.n_members / len(pairs)), 1)
        if self._asked_folds is not None and not lesson.continues:
            self._held_folds = pairs
        examples = lesson.examples
        portions = [Portion(examples.only(pair.kept), examples.only(pair.held)) for pair in pairs]
        return [portions[number % len(pairs)] for number in range(recipe.n_members)]

    def _folds_for_members(self, lesson: Lesson, fraction: float | None, members: int) -> list[Pair]:
        if not fraction or lesson.validation or lesson.split.times is not None:
            return []
        strata = self._targets.strata(lesson.examples.targets)
        pairs = self._asked_folds or []
        count = len(pairs) or round(1 / fraction)
        if not pairs and members > 1 and math.isclose(count * fraction, 1):
            pairs = lesson.split.folds(lesson.examples.rows, count, lesson.seed, strata)
        if len(pairs) < count or min(pair.count_kept(strata) for pair in pairs) < 2:
            return []
        return pairs if self._asked_folds else pairs[:members]

    def _derived_with_means(self) -> Derived | None:
        derived = self._encoding.derived if isinstance(self._encoding, HoldsMeans) else None
        return derived if derived and derived.means else None

    def _with_own_means(self, lesson: Lesson, portions: list[Portion]) -> list[Portion]:
        """Each member's rows get means of its own, which know nothing of the rows that it holds out."""
        derived = self._derived_with_means()
        if derived is None or lesson.call.is_streamed or (lesson.is_warm and not lesson.has_own_means):
            return portions
        assert isinstance(self._encoding, HoldsMeans)
        crosses = _crosses_of(derived, lesson.call.X)
        own = []
        for number, (training, held) in enumerate(portions):
            evidence = _evidence(derived, training, lesson.split)
            means = derived.means_for(crosses, training.rows, evidence, lesson.seed + number)
            inputs = self._encoding.with_means(training.inputs, means, in_place=len(portions) == 1)
            if held and not lesson.validation:
                held = replace(held, inputs=inputs)
            own.append(Portion(replace(training, inputs=inputs), held))
        return own

    def _renew_means(self, lesson: Lesson) -> Lesson:
        """For further training on rows that the means were taken over. A few of them cannot make new ones."""
        derived = self._derived_with_means()
        assert derived
        assert isinstance(self._encoding, HoldsMeans)
        examples = lesson.examples
        if 2 * len(examples) >= derived.rows:
            evidence = _evidence(derived, examples, lesson.split)
            derived = derived.from_rows(_crosses_of(derived, lesson.call.X), examples.rows, evidence)
        else:
            notify(
                "The model's means by level hold the targets of these rows, so it goes on without them, and may be "
                "worse at first. To train on the same rows in chunks, fit it with derive=None."
            )
            derived = derived.with_blank_means()
        self._encoding = self._encoding.with_derived(derived)
        with quietly():
            examples = replace(examples, inputs=self._encode(lesson.call.X))
            return replace(lesson, examples=examples, validation=self._given_validation(lesson.call))

    def _notify_if_barely_trained(self, budget: Budget, is_little: bool, done: str) -> None:
        if is_little and budget.used() >= 1:
            notify(f"The {self.seconds:g} seconds ran out after {done}, so the model is barely trained. Allow more.")

    # `HasMembers`.

    @documented(FOR_WORKFLOWS)
    def fit_members(self, rows: Rows, folds: Sequence[Fold] = ()) -> None:
        """`fit_rows`, in readiness for `members_trial`. The members hold out these folds, or else their own."""
        self._asked_folds = [Pair(rows.places_of(fold.training), rows.places_of(fold.held)) for fold in folds]
        self._end_trial()
        try:
            self.fit_rows(rows)
        finally:
            self._asked_folds = None

    @documented(FOR_WORKFLOWS)
    def members_trial(self, rows: Rows) -> Trial | None:
        """Each fold of those rows, answered by the members that held it out; or None if they held out none."""
        pairs = self._held_folds
        if not pairs:
            return None
        derived = self._derived_with_means()
        attempts = []
        with quietly():
            examples = self._examples(rows.X, self._read_targets(rows.y), rows.weights, rows.exposure)
            crosses = _crosses_of(derived, rows.X) if derived else []
            for number, (kept, places) in enumerate(pairs):
                members: Self = copy.copy(self)
                members._keep_members(slice(number, None, len(pairs)))
                if derived and isinstance(self._encoding, HoldsMeans):
                    own = derived.from_rows(crosses, kept, _evidence(derived, examples.only(kept), rows.split))
                    members._encoding = self._encoding.with_derived(own)
                held = rows.take(places).in_memory()
                attempts.append(Attempt(members, rows.view(kept), held, members.answer(held.X)))
        self._end_trial()
        return self._with_honest_cuts(Trial(attempts))


def _crosses_of(derived: Derived, X: UserData) -> list[np.ndarray]:
    factors = derived.factors_of(parts_again(derived.schema, derived.numbers, X))
    return [means.cross.apply(factors) for means in derived.means]


def _evidence(derived: Derived, training: Examples, split: Split) -> Evidence:
    assert derived.signal
    signals = derived.signal.of(training.targets[training.rows])
    return Evidence.of(signals, training.own_weights(), split.take(training.rows))
