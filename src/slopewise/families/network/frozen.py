"""What a network does where its phi is frozen, or is about to be tuned: it solves for the output layer."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.utils import Bunch

from slopewise.data.forms import Encoded
from slopewise.errors import given_or, is_auto
from slopewise.estimator.holdouts import Held
from slopewise.estimator.lessons import Lesson
from slopewise.families.network.head import Head
from slopewise.families.network.inside import OpenNetwork
from slopewise.families.network.network import Network
from slopewise.host.blas import blas_threads
from slopewise.host.memory import memory_limit
from slopewise.training.examples import Examples, Portion
from slopewise.training.loop import Budget, record
from slopewise.validation.judging import Judge

FOLDED_ROWS = 5_000  # more rows choose alpha well enough with one holdout
BYTES_PER_FEATURE = 64  # in float64, with a copy for each fold


def _features(network: Network, inputs: Encoded) -> np.ndarray:
    features = network.features(inputs)
    return features.reshape(len(features), -1)


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkWithHead(OpenNetwork):
    """The estimator that derives from it decides when."""

    def _can_solve(self, lesson: Lesson, network: Network) -> bool:
        width = network.parameters["output.weight"].shape[0]
        fits = BYTES_PER_FEATURE * width * len(lesson.examples.targets) < memory_limit() / 2
        return fits and not (lesson.continues or self.distributed or network.architecture.output_activation)

    def _head_folds(self, lesson: Lesson, head: Head, validation: Examples | None) -> list[Portion]:
        examples = head.examples
        if validation:
            return [Portion(examples, validation)]
        strata = self._targets.strata(examples.targets)
        if len(examples) > FOLDED_ROWS or not is_auto(self.validation_fraction):
            fraction = given_or(self.validation_fraction, 0.2)
            pairs = [lesson.split.hold_out(examples.rows, fraction, lesson.seed, strata)] if fraction else []
        else:
            pairs = list(lesson.split.folds(examples.rows, 5, lesson.seed, strata))
        whole = [pair.keeping_every_class(strata) for pair in pairs if pair]
        return [Portion(examples.only(pair.kept), examples.only(pair.held)) for pair in whole if pair]

    def _head_on(self, lesson: Lesson, network: Network, examples: Examples, budget: Budget) -> Head:
        features = _features(network, examples.inputs)
        return Head.on(features, examples, self._targets.outputs, lesson.loss, lesson.penalty, budget)

    def _solve_head(self, lesson: Lesson, recipe: Bunch) -> None:
        """The whole of the learning, for a frozen phi."""
        (network,) = self._networks
        head = self._head_on(lesson, network, lesson.examples, lesson.budget)
        validation = lesson.validation
        scaled = head.beside(_features(network, validation.inputs), validation) if validation else None
        folds = self._head_folds(lesson, head, scaled)
        with blas_threads(1):
            alpha = None if is_auto(self.alpha) else recipe.alpha
            solved = head.solve(alpha, folds, Judge(self._targets, lesson.loss, recipe.scoring))
            held: list[Held] = []
            if self._needs_held_rows():
                held = [head.held_out(fold, solved.alpha, validation or lesson.examples) for fold in folds]
        network.write(solved.weights)
        recipe.update(alpha=solved.alpha, solver="convex", calibrate=False, validation_fraction=None)
        self.recipe_ = recipe
        self._loss = lesson.loss
        for loss in solved.losses:
            record(self.history_, {"loss": loss})
        self.n_iter_ = len(solved.losses)
        self.best_epoch_: int | None = None
        if solved.path:
            self.path_ = solved.path
        self._fit_on_held_rows(lesson, held)

    def _start_from_head(self, lesson: Lesson, network: Network, training: Examples) -> None:
        """A random output layer would send large, meaningless gradients through the pretrained weights."""
        head = self._head_on(lesson, network, training, lesson.budget.part(0.25))
        with blas_threads(1):
            solved = head.solve(None, self._head_folds(lesson, head, None), Judge(self._targets, lesson.loss, "loss"))
        network.write(solved.weights)

    def _needs_held_rows(self) -> bool:
        return not self._is_classification or is_auto(self.get_params(deep=False)["threshold"])
