"""Set up the sequences of trees that one fit grows side by side."""

from __future__ import annotations

import math

import numpy as np
from sklearn.utils import Bunch

from slopewise.data.encoding.targets import Labels, Targets
from slopewise.engine.formulas.losses import LogLink
from slopewise.estimator.lessons import Lesson
from slopewise.families.trees import recipes
from slopewise.families.trees.bins import BinEncoding
from slopewise.families.trees.boosting import Booster, table_of
from slopewise.families.trees.forest import MOST_LEAVES, Forest
from slopewise.families.trees.workspace import Rules, Table
from slopewise.training.examples import Examples, Portion
from slopewise.training.loop import Run
from slopewise.validation.judging import Judge


class Members:
    """The table holds the lesson's rows, and below them any validation rows of the user's own."""

    def __init__(
        self,
        lesson: Lesson,
        recipe: Bunch,
        encoding: BinEncoding,
        targets: Targets,
        directions: np.ndarray,
        threads: int,
    ) -> None:
        self.lesson = lesson
        self.recipe = recipe
        self.targets = targets
        self.threads = threads
        self.workers = min(recipe.n_members, threads)
        self.boosters: list[Booster] = []
        self.encoding = encoding
        self.directions = directions
        self.tables: dict[int, Table] = {}  # by the identity of the rows, which differ only in their means
        sets = Portion(lesson.examples, lesson.validation).sets
        self.truth = np.vstack([each.targets for each in sets]) if lesson.validation else lesson.examples.targets

    def _table(self, training: Examples) -> Table:
        encoding = self.encoding
        key = id(training.inputs)
        if key not in self.tables:
            sets = Portion(training, self.lesson.validation).sets
            columns = encoding.binned([each.inputs for each in sets], self.threads)
            is_category = np.arange(len(encoding.bins)) >= len(encoding.edges)
            self.tables[key] = table_of(columns, encoding.bins, is_category, self.directions)
        return self.tables[key]

    def places_of(self, held: Examples) -> np.ndarray:
        """Where these held-out rows lie in the table."""
        if self.lesson.validation:
            return held.rows + len(self.lesson.examples.targets)
        return held.rows

    def start(self, portions: list[Portion], judge: Judge, stride: int) -> list[Run]:
        """A run for each member, whose epochs are `stride` rounds."""
        return [self._run(portion, judge, stride) for portion in portions]

    def forests(self) -> list[Forest]:
        return [booster.forest() for booster in self.boosters]

    def _run(self, portion: Portion, judge: Judge, stride: int) -> Run:
        recipe = self.recipe
        training, held = portion
        booster = Booster(
            table=self._table(training),
            targets=self.truth,
            weights=self._weights(training),
            outputs=self.targets.outputs,
            loss=self.lesson.loss,
            rules=self._rules(len(training)),
            leaves=recipe.max_leaves,
            rate=recipe.learning_rate,
            rounds=recipe.n_trees,
            stride=stride,
            seed=(self.lesson.seed + len(self.boosters) * 1_000_003) % 2**32,
            threads=self.threads // self.workers,
            budget=self.lesson.budget,
        )
        self.boosters.append(booster)
        if held is None:
            return Run(booster, booster.first_loss)
        places = self.places_of(held)
        patience = math.ceil(recipe.patience / stride) if recipe.patience else None
        return Run(
            booster,
            booster.first_loss,
            lambda: judge(booster.scores(places), held),
            patience,
            stops_together=recipe.in_folds,
        )

    def _weights(self, training: Examples) -> np.ndarray:
        """With a mean of 1 over the member's own rows, and 0 on all others."""
        weights = np.zeros(len(self.truth), np.float32)
        own = training.own_weights()
        weights[training.rows] = 1.0 if own is None else np.maximum(own / own.mean(), 1e-30)
        return weights

    def _rules(self, rows: int) -> Rules:
        recipe = self.recipe
        l1_ratio = float(getattr(self.lesson.penalty, "l1_ratio", 0.0))
        return Rules(
            recipe.max_depth or MOST_LEAVES,
            float(recipe.min_leaf_rows),
            math.ceil((recipe.column_subsample or 1) * len(self.encoding.bins)),
            float(recipe.subsample or 1),
            recipe.alpha * rows * l1_ratio,
            recipe.alpha * rows * (1 - l1_ratio),
            self._most_step(),
            recipes.LEVEL_NOISE,
            recipes.LEVEL_PRIOR,
            recipe.coarseness,
        )

    def _most_step(self) -> float:
        """Where the curvature fades, a Newton step has no bound of its own."""
        if isinstance(self.lesson.loss, LogLink):
            return 1.0
        return 4.0 if isinstance(self.targets, Labels) else 1e30
