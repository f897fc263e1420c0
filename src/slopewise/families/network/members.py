"""Set up one network's training from a recipe."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.utils import Bunch

from slopewise.data.encoding.quantities import ROBUST_LOSSES
from slopewise.engine.formulas.losses import Loss
from slopewise.engine.formulas.optim import LBFGS, UpdateRule
from slopewise.families.network.descent import Descent, Stepper
from slopewise.families.network.network import Network
from slopewise.families.network.objective import Objective
from slopewise.families.network.quasi_newton import QuasiNewton
from slopewise.host.memory import memory_limit
from slopewise.nn.scope import Tape
from slopewise.training.examples import Portion
from slopewise.training.loop import Budget, Run, explosion_limit
from slopewise.training.range_test import RATES, RangeTest, range_test
from slopewise.training.ranks import Ranks
from slopewise.validation.judging import Judge

MOST_CACHED_BYTES = 2**31
MEASURED_ROWS = 500
GLANCED_ROWS = 8
LBFGS_ROWS = 2048  # the whole gradient is summed in float64 over parts of this size, which bounds memory too
LBFGS_PIXELS = 2**18


def through_frozen_layers(network: Network, recipe: Bunch, portion: Portion) -> tuple[Portion, int]:
    """The examples as the first layer that learns sees them, and that layer's number; or as they are, and 0.

    Frozen layers give the same features in every epoch, unless augmentation changes what they are shown.
    """
    if not recipe.freeze or recipe.augment:
        return portion, 0
    tape = Tape(rows=1)
    architecture = network.architecture
    features, _ = architecture.embed(tape, architecture.read(tape, portion.training.inputs), 0, recipe.freeze)
    if tape.sequences_of(features) is not None:  # the later layers would not know the padding
        return portion, 0
    tables = {id(each.inputs): each.inputs for each in portion.sets}
    size = 4 * features.shape.size * sum(table.shape[0] for table in tables.values())
    if size > min(MOST_CACHED_BYTES, memory_limit() / 4):
        return portion, 0
    cached = {key: network.evaluate(table, stop=recipe.freeze) for key, table in tables.items()}
    return Portion(*(replace(each, inputs=cached[id(each.inputs)]) for each in portion.sets)), recipe.freeze


class Member:
    """A network, with the rows that it learns from and those that it is judged on."""

    def __init__(self, network: Network, recipe: Bunch, loss: Loss, portion: Portion, ranks: Ranks | None) -> None:
        self.network = network
        self.recipe = recipe
        self.loss = loss
        self.ranks = ranks
        portion, self.start = through_frozen_layers(network, recipe, portion)
        self.training = portion.training
        self.validation = portion.held

    def with_network(self, network: Network) -> Member:
        other = copy.copy(self)
        other.network = network
        return other

    def validation_scores(self) -> np.ndarray:
        assert self.validation is not None
        inputs = self.validation.inputs
        rows = self.validation.rows
        if not self.ranks:
            return self.network.evaluate(inputs, rows, self.start)
        own = self.network.evaluate(inputs, self.ranks.part_of(rows[None])[0], self.start)
        return np.vstack(self.ranks.of_each(own))[: len(rows)]

    def run(self, judge: Judge, budget: Budget, earlier: Sequence[float]) -> Run:
        training = self.training
        validation = self.validation
        solver = self._solver(budget)
        sample = training.some(MEASURED_ROWS)
        # One wild number is in every epoch's loss, though it is not in the sample.
        judged = training if isinstance(self.loss, ROBUST_LOSSES) else sample
        untrained = judged.mean_loss(self.loss, np.zeros((len(judged), self.network.architecture.outputs)))
        validate = None if validation is None else lambda: judge(self.validation_scores(), validation)

        def measure() -> float:
            if solver.steady_loss is not None:
                return solver.steady_loss
            # A pass over the sample may cost a third of a short fit, so a few rows first say whether it is needed.
            # Scores that have blown up give a huge loss with one sign or the other, even where they happen to be right.
            few = sample.some(GLANCED_ROWS)
            scores = self.network.evaluate(few.inputs, few.rows, self.start)
            limit = explosion_limit(untrained, solver.first_loss)
            if all(few.mean_loss(self.loss, signed) < limit for signed in (scores, -scores)):
                return few.mean_loss(self.loss, scores)
            return sample.mean_loss(self.loss, self.network.evaluate(sample.inputs, sample.rows, self.start))

        # Ranks hold different rows, and must all come to one verdict.
        return Run(solver, untrained, validate, self.recipe.patience, earlier, None if self.ranks else measure)

    def range_test(self) -> RangeTest:
        """It spoils the network's weights."""
        if not isinstance(self.recipe.optimizer, UpdateRule):
            raise ValueError(f"{type(self.recipe.optimizer).__name__} has no learning rate to find.")
        objective = self._objective()
        stepper = Stepper(objective, self.recipe.optimizer)
        generator = np.random.default_rng(self.network.clock.seed)
        count = len(RATES) * objective.batch_size
        passes = range(math.ceil(count / len(self.training)))
        order = np.concatenate([generator.permutation(self.training.rows) for _ in passes])
        feeds = objective.batches(order[:count]) | objective.other_feeds(len(RATES), generator)
        feeds["mirrored"] = generator.integers(2, size=feeds["rows"].shape).astype(np.float32)

        def take_steps(steps: slice) -> np.ndarray:
            own = {name: feed[steps] for name, feed in feeds.items()}
            losses: np.ndarray = stepper.sweep(own, lambda part: RATES[steps][part])["loss"] / objective.batch_size
            return losses

        return range_test(take_steps)

    def _objective(self) -> Objective:
        recipe = self.recipe
        return Objective(
            network=self.network,
            examples=self.training,
            loss=self.loss,
            penalty=recipe.penalty,
            alpha=recipe.alpha,
            batch_size=self._batch_size(),
            augmentation=recipe.augment,
            frozen=recipe.freeze,
            start=self.start,
            ranks=self.ranks,
        )

    def _solver(self, budget: Budget) -> Descent | QuasiNewton:
        recipe = self.recipe
        objective = self._objective()
        if isinstance(recipe.optimizer, LBFGS):
            return QuasiNewton(objective, recipe.optimizer)
        memory = recipe.averaging * recipe.epochs
        return Descent(
            objective, recipe.optimizer, recipe.learning_rate, recipe.schedule, recipe.epochs, budget, memory
        )

    def _batch_size(self) -> int:
        rows = len(self.training)
        size = rows if self.recipe.batch_size == "full" else min(int(self.recipe.batch_size), rows)
        if not isinstance(self.recipe.optimizer, LBFGS) or self.network.has_statistics:
            return size
        inputs = self.training.inputs
        fitting = LBFGS_PIXELS // math.prod(inputs.shape[1:3]) if inputs.ndim > 2 else size
        parts = math.ceil(size / max(16, min(LBFGS_ROWS, fitting)))
        return math.ceil(size / parts)
