"""The estimators whose f is a sum of trees."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from sklearn.utils import Bunch
from sklearn.utils.metaestimators import available_if

from slopewise.data.derived.search import Goal
from slopewise.data.encoding.contract import ColumnEncoding, Settings
from slopewise.data.forms import Encoded, UserData
from slopewise.docstrings.composing import documented
from slopewise.docstrings.estimators import CLASSIFIER, METHODS, REGRESSOR
from slopewise.docstrings.trees import TREES
from slopewise.errors import check_choice, check_number, check_whole, counted, given_or, is_auto
from slopewise.estimator.classification import Classifier, gives_probabilities
from slopewise.estimator.ensemble import Ensemble
from slopewise.estimator.holdouts import Held
from slopewise.estimator.lessons import Call, Lesson
from slopewise.estimator.regression import Regressor
from slopewise.estimator.resuming import Resumable, open_checkpoints
from slopewise.estimator.tabular import TableEstimator
from slopewise.families.trees import recipes
from slopewise.families.trees.bins import MOST_BINS, BinEncoding, Cells
from slopewise.families.trees.forest import MOST_LEAVES, Forest
from slopewise.families.trees.monotonic import Monotonic, directions_of
from slopewise.host.forks import import_late
from slopewise.training.checkpoints import Checkpoints
from slopewise.training.examples import Examples, Portion
from slopewise.training.loop import Observer, train
from slopewise.validation.predictor import Traits

if TYPE_CHECKING:
    from slopewise.families.trees.members import Members
    from slopewise.onnx.graph import Tensor

SETTINGS = (
    "n_trees", "max_leaves", "max_depth", "min_leaf_rows", "learning_rate", "subsample", "column_subsample",
    "n_members", "validation_fraction", "patience",
)  # fmt: skip
LEAST_LEARNED = 1.5  # rounds times the rate; with less, over a fifth of the signal is left
ROUNDS_BETWEEN_CHECKS = 10  # on little data, a validation takes as long as a tree


@dataclass(kw_only=True, eq=False, repr=False)
class _TreeEstimator(Resumable, Ensemble, TableEstimator):
    n_trees: int | str = "auto"
    max_leaves: int | str = "auto"
    max_depth: int | None = None
    max_bins: int = MOST_BINS
    min_leaf_rows: int | str = "auto"
    learning_rate: float | str = "auto"
    subsample: float | str | None = "auto"
    column_subsample: float | str | None = "auto"
    monotonic: Monotonic = None
    n_members: int | str = "auto"

    _saved: ClassVar[tuple[str, ...]] = ("_forests",)
    _traits: ClassVar[Traits] = Traits("boosted trees", cost=3, lighter={"n_members": 1}, is_quick=True)
    _column_encoding: ClassVar[type[ColumnEncoding]] = BinEncoding

    def _check_arguments(self) -> None:
        super()._check_arguments()
        self._check_given(check_whole, "n_trees", "max_depth", "min_leaf_rows", "n_members")
        self._check_given(check_number, "learning_rate", ends="()")
        self._check_given(check_number, "subsample", "column_subsample", low=0.01, high=1, ends="[]")
        for name, most in (("max_leaves", MOST_LEAVES), ("max_bins", MOST_BINS)):
            value = given_or(getattr(self, name), most)
            check_whole(name, value, 2)
            check_number(name, value, 2, most, "[]")
        check_choice("scaling, which trees do not need,", self.scaling, ("auto", None))

    def _open_checkpoints(self, call: Call) -> Checkpoints | None:
        return open_checkpoints(self, self)

    def _encoding_settings(self) -> Settings:
        return Settings(bins=given_or(self.max_bins, MOST_BINS), threads=self.count_threads())

    def _goal(self, examples: Examples, call: Call) -> Goal | None:
        goal = self._goal_for(recipes.TASTE, is_auto(self.n_trees), examples, call)
        if goal is None:
            return None
        return replace(goal, kept_apart=lambda schema, width: directions_of(self.monotonic, schema, width) != 0)

    @property
    def _bins(self) -> BinEncoding:
        assert isinstance(self._columns, BinEncoding)
        return self._columns

    def _learn(self, lesson: Lesson) -> None:
        if lesson.penalty and not lesson.penalty.is_built_in():
            raise ValueError("Trees take the penalties l2, l1 and elastic_net.")
        self.recipe_, portions = self._plan(lesson)
        self._forests: list[Forest] = []
        if not self._learns_again(lesson, portions):
            self._boost(lesson, self._with_own_means(lesson, portions))
            return
        self._boost(replace(lesson, budget=lesson.budget.part(0.5)), self._with_own_means(lesson, portions))
        self._boost_on_all_rows(lesson)

    def _plan(self, lesson: Lesson) -> tuple[Bunch, list[Portion]]:
        """The recipe, and each member's rows."""
        given = {name: getattr(self, name) for name in SETTINGS}
        size = len(lesson.examples), self._targets.outputs
        is_newton = hasattr(lesson.loss, "curvature")
        recipe = recipes.resolve(given, *size, is_newton, lesson.validation is not None)
        if lesson.continues:
            recipe.update(self.recipe_, n_trees=given_or(self.n_trees, self.recipe_.n_trees))
            recipe.in_folds = self.recipe_.get("in_folds", False)
        portions = self._member_portions(lesson, recipe.validation_fraction, recipe)
        if recipe.validation_fraction and portions[0].held is None:  # nothing will say when to stop
            recipe.update(recipes.resolve(given | {"validation_fraction": None}, *size, is_newton, False))
        usual_alpha = recipe.pop("leaf_penalty") / len(portions[0].training)
        alpha = given_or(self.alpha, usual_alpha) if lesson.penalty else 0.0
        recipe.update(loss=lesson.loss, penalty=lesson.penalty, alpha=alpha or 0.0, max_bins=self.max_bins)
        return recipe, portions

    def _directions(self) -> np.ndarray:
        directions = directions_of(self.monotonic, self._bins.schema, self._bins.width)
        labels = self._labels
        if directions.any() and labels and labels.outputs > 1 and not labels.several:
            raise ValueError("monotonic needs two classes or a number to predict: more classes have no order.")
        # Nothing is derived from a column that has a direction.
        return directions[[origin.columns[0] for origin in self._bins.origins]]

    def _members(self, lesson: Lesson, recipe: Bunch) -> Members:
        import_late("slopewise.families.trees.members")
        from slopewise.families.trees.members import Members

        return Members(lesson, recipe, self._bins, self._targets, self._directions(), self.count_threads())

    def _boost(self, lesson: Lesson, portions: list[Portion]) -> None:
        recipe = self.recipe_
        stride = ROUNDS_BETWEEN_CHECKS if is_auto(self.n_trees) and is_auto(self.patience) else 1
        epochs = math.ceil(recipe.n_trees / stride)
        members = self._members(lesson, recipe)
        judge = self._judge(lesson.loss)
        runs = members.start(portions, judge, stride)

        def keep_trees() -> None:
            self._forests = members.forests()
            self._loss = lesson.loss
            done = self.history_.get("epoch", ())
            self.n_trees_ = max(forest.rounds for forest in self._forests)
            self.n_iter_ = min(stride * len(done), recipe.n_trees)
            self.history_["trees"] = [min(stride * epoch, recipe.n_trees) for epoch in done]

        if lesson.journal:
            # The user's validation rows are among the columns.
            own = [Portion(each.training) for each in portions] if lesson.validation else portions
            lesson.journal.begin(lesson.seed, [members.boosters[0].columns], own)
            lesson.journal.refresh = keep_trees
        try:
            with self._observing(lesson, epochs, judge.score_name) as observer:
                train(runs, epochs, self.history_, observer, lesson.budget, members.workers, lesson.journal)
        finally:  # after Ctrl-C too
            keep_trees()
        held = [
            self._held(forest, booster.columns, portion.held, members.places_of(portion.held))
            for forest, booster, portion in zip(self._forests, members.boosters, portions, strict=True)
            if portion.held
        ]
        self._fit_on_held_rows(lesson, held)
        is_little = self.n_trees_ < recipe.n_trees and self.n_trees_ * recipe.learning_rate < LEAST_LEARNED
        self._notify_if_barely_trained(lesson.budget, is_little, f"{counted(self.n_trees_, 'round')} of trees")

    def _boost_on_all_rows(self, lesson: Lesson) -> None:
        """For as many rounds as were best. Until that is done, the model keeps the trees that chose them."""
        recipe = Bunch(**self.recipe_ | {"n_trees": self.n_trees_})
        members = self._members(lesson, recipe)
        portions = self._with_own_means(lesson, [Portion(lesson.examples)] * recipe.n_members)
        runs = members.start(portions, self._judge(lesson.loss), ROUNDS_BETWEEN_CHECKS)
        epochs = math.ceil(recipe.n_trees / ROUNDS_BETWEEN_CHECKS)
        train(runs, epochs, {}, Observer(), lesson.budget, members.workers)
        self._forests = members.forests()
        self.n_trees_ = max(forest.rounds for forest in self._forests)

    def _keep_members(self, chosen: slice) -> None:
        self._forests = self._forests[chosen]

    def _held(self, forest: Forest, columns: np.ndarray, examples: Examples, places: np.ndarray) -> Held:
        def score(some: np.ndarray) -> np.ndarray:
            padded = np.resize(places[some], len(some) + -len(some) % 64)
            return next(self._stages_of([forest], columns[:, padded], len(some)))

        return Held(examples, score)

    def _stages_of(
        self, forests: list[Forest], columns: np.ndarray, count: int, stages: list[range] | None = None
    ) -> Iterator[np.ndarray]:
        """The mean scores of `count` binned rows, after each stage of rounds."""
        totals = np.tile(np.sum([forest.start for forest in forests], axis=0)[:, None], count)
        for rounds in [range(self.n_trees_)] if stages is None else stages:
            for forest in forests:
                forest.add_to(totals, np.ascontiguousarray(columns), rounds, self.count_threads())
            yield totals.T / len(forests)

    def _stages(self, inputs: Cells, stages: list[range] | None = None) -> Iterator[np.ndarray]:
        columns = self._bins.binned([inputs], self.count_threads())
        return self._stages_of(self._forests, columns, inputs.shape[0], stages)

    def _evaluate(self, inputs: Encoded) -> np.ndarray:
        return next(self._stages(inputs))

    def _apportion(self, X: UserData, background: UserData, output: int) -> np.ndarray | None:
        origins = self._bins.origins
        used = np.unique(np.hstack([forest.splits[:, 1] for forest in self._forests]))
        if any(len(origins[feature].columns) > 1 for feature in used):
            return None
        import_late("slopewise.families.trees.shapley")
        from slopewise.families.trees.shapley import shapley_values

        threads = self.count_threads()
        tables = [self._encode(rows) for rows in (X, background)]
        bins, others = (self._bins.binned([table], threads)[:, : table.shape[0]] for table in tables)
        column_of = np.array([origin.columns[0] for origin in origins], np.int64)
        found = shapley_values(self._forests, output, bins, others, column_of, threads)
        return None if found is None else np.pad(found, ((0, 0), (0, self._bins.width - found.shape[1])))

    def _outputs_for(self, inputs: Encoded) -> set[int]:
        if not isinstance(self._columns, BinEncoding):
            raise ValueError("its columns have no bins")
        if {len(forest.gains) for forest in self._forests} != {len(self._bins.bins)} or not self.n_trees_ >= 0:
            raise ValueError("its trees do not fit its columns")
        return {len(forest.start) for forest in self._forests}

    def _export(self, inputs: Tensor) -> Tensor:
        from slopewise.families.trees.onnx import tree_scores

        return tree_scores(self._forests, self._bins.edges, inputs)

    def _staged_scores(self, X: UserData) -> Iterator[np.ndarray]:
        self._check_fitted()
        return self._stages(self._encode(X), [range(number, number + 1) for number in range(self.n_trees_)])

    @documented(METHODS)
    def staged_predict(self, X: UserData) -> Iterator[np.ndarray]:
        """What `predict` would give after each round of trees."""
        return (self._targets.predict(scores, self._loss) for scores in self._staged_scores(X))

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each input column's share of what all splits gained on the training rows."""
        self._check_fitted()
        gains = np.zeros(self._bins.width)
        by_feature = np.sum([forest.gains for forest in self._forests], axis=0)
        for origin, gain in zip(self._bins.origins, by_feature, strict=True):
            gains[list(origin.columns)] += gain / len(origin.columns)
        return gains / (gains.sum() or 1)


@documented(TREES, CLASSIFIER)
@dataclass(kw_only=True, eq=False, repr=False)
class BoostedTreesClassifier(Classifier, _TreeEstimator):
    """Boosted trees for labels. Each tree takes a Newton step on mean loss(f(x), y) + alpha R(leaf values).

    Args:
        n_trees: ...
        loss: ... "auto" is "logistic", and "exponential" is AdaBoost's.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True, as_frame=True)
        >>> model = sw.BoostedTreesClassifier(n_trees=20).fit(X[::2], y[::2])
        >>> model.score(X[1::2], y[1::2]) > 0.8
        True
        >>> len(list(model.staged_predict(X)))
        20
    """

    @documented(METHODS)
    def staged_decision_function(self, X: UserData) -> Iterator[np.ndarray]:
        """What `decision_function` would give after each round of trees."""
        return (scores[:, 0] if scores.shape[1] == 1 else scores for scores in self._staged_scores(X))

    @available_if(gives_probabilities)
    @documented(METHODS)
    def staged_predict_proba(self, X: UserData) -> Iterator[np.ndarray]:
        """What `predict_proba` would give after each round of trees."""
        return (self._targets.probabilities(scores, self._loss) for scores in self._staged_scores(X))


@documented(TREES, REGRESSOR)
@dataclass(kw_only=True, eq=False, repr=False)
class BoostedTreesRegressor(Regressor, _TreeEstimator):
    """Boosted trees for numbers. Each tree takes a Newton step on mean loss(f(x), y) + alpha R(leaf values).

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = sw.BoostedTreesRegressor(n_trees=30, monotonic={"bmi": 1}).fit(X, y)
        >>> bool((model.predict(X.assign(bmi=X.bmi + 0.01)) >= model.predict(X)).all())
        True
    """
