"""How a network's fit starts: its arguments, its encoding, its recipe, its first weights and its learning rate."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

from sklearn.utils import Bunch

from slopewise import nn
from slopewise.data.encoding.contract import Encoding
from slopewise.data.forms import Encoded, UserData
from slopewise.data.readers.streams import as_stream
from slopewise.docstrings.composing import documented
from slopewise.docstrings.estimators import METHODS
from slopewise.engine.formulas.optim import Optimizer
from slopewise.engine.formulas.schedules import Schedule
from slopewise.errors import given_or, is_auto
from slopewise.estimator.lessons import Call, Lesson
from slopewise.families.network import recipes, table_recipes
from slopewise.families.network.augmentation import Augmentation
from slopewise.families.network.frozen import NetworkWithHead
from slopewise.families.network.inputs import InputRules, NetworkEncoding, encode_all
from slopewise.families.network.members import Member
from slopewise.families.network.network import Network
from slopewise.families.network.setup import create_networks
from slopewise.families.network.situation import Situation
from slopewise.training.examples import Examples, Portion
from slopewise.training.loop import Budget
from slopewise.training.range_test import RangeTest
from slopewise.validation.predictor import Curve
from slopewise.zoo.pretrained import Pretrained


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkStart(NetworkWithHead):
    """The estimator that derives from it adds the training."""

    network: nn.Layer | str = "auto"
    optimizer: Optimizer | str = "auto"
    learning_rate: float | str = "auto"
    schedule: Schedule | str | None = "auto"
    epochs: int | str = "auto"
    batch_size: int | str = "auto"
    augment: Augmentation | Sequence[str] | bool | None = "auto"
    image_size: int | tuple[int, int] | str = "auto"
    freeze: bool | int | str | None = "auto"
    n_members: int | str = "auto"
    warm_start: bool = False

    def _checked_inputs(self, X: UserData) -> UserData:
        stream = as_stream(X)
        return super()._checked_inputs(X) if stream is None else stream

    def _last_activation(self) -> nn.Activation | None:
        return None

    def _standardizes_targets(self) -> bool:
        return self.scaling is not None and self._last_activation() is None

    def _input_rules(self) -> InputRules:
        return InputRules(self.network, self.scaling, self.kinds, self.image_size, self._encoders)

    def _fit_encoding(self, inputs: UserData, examples: Examples, call: Call) -> tuple[Encoding, Encoded]:
        weights = examples.weights_of_all()
        is_usual = is_auto(self.network) and is_auto(self.scaling) and not (call.is_incremental or self.warm_start)
        goal = self._goal_for(table_recipes.TASTE, is_usual, examples, call)
        if goal and self.scaling == "pca":
            raise ValueError("derive does not go with scaling='pca', which mixes all numbers.")
        return self._input_rules().fit(inputs, call.is_incremental, None if weights is None else weights > 0, goal)

    @property
    def _inputs(self) -> NetworkEncoding:
        return cast(NetworkEncoding, self._encoding)

    def _encode(self, X: UserData) -> Encoded:
        return encode_all(self._inputs, X, type(self).__name__)

    def _recipe_for(self, lesson: Lesson) -> Bunch:
        descent = self.optimizer, self.learning_rate, self.schedule, self.epochs
        situation = Situation(
            rows=len(lesson.examples),
            encoding=self._inputs,
            is_classification=self._is_classification,
            is_incremental=lesson.call.is_incremental,
            has_validation=lesson.validation is not None,
            seconds=self.seconds and self.seconds * self.count_threads(),
            is_usual_descent=not (self.seconds or lesson.call.is_incremental) and all(map(is_auto, descent)),
        )
        earlier = self.recipe_ if lesson.continues else None
        arguments = self.get_params(deep=False) | {"scoring": self._stopping_score()}
        if lesson.call.exposure is not None:
            arguments["loss"] = self._resolved_loss(has_exposure=True)
        recipe = recipes.resolve(arguments, situation, earlier)
        if earlier and lesson.journal and lesson.journal.earlier:
            recipe.update(earlier, epochs=given_or(self.epochs, earlier.epochs), scoring=recipe.scoring)
            recipe.update(in_folds=earlier.get("in_folds", False), averaging=earlier.get("averaging", 0.0))
        recipe.scaling = earlier.scaling if earlier else self._input_rules().scaling_for(situation.is_images)
        return recipe

    def _new_networks(self, lesson: Lesson, recipe: Bunch, portions: Sequence[Portion] = ()) -> list[Network]:
        """Those that are to tune pretrained layers on these portions start from the best output layer."""
        placement = self._placement(recipe.n_members)
        networks = create_networks(recipe, self._inputs, self._targets, self._last_activation(), lesson, placement)
        if isinstance(recipe.network, Pretrained) and recipe.freeze < len(recipe.network.layers):
            for network, portion in zip(networks, portions, strict=False):
                if self._can_solve(lesson, network):
                    self._start_from_head(lesson, network, portion.training)
        return networks

    @documented(METHODS)
    def initialize(self, X: UserData, y: UserData) -> Self:
        """Do what `fit` does before its first step, so that the untrained network can be traced or given weights.

        Args:
            X: The training rows, as `fit` takes them.
        """
        self._check_arguments()
        with self._unchanged_on_failure():
            self._forget()
            lesson, self.recipe_ = self._planned(Call(X, y))
            self._networks = self._new_networks(lesson, self.recipe_)
            self._sharpness = 1.0
            self._loss = lesson.loss
            self.n_iter_ = 0
            self.best_epoch_ = None
        return self

    def _planned(self, call: Call) -> tuple[Lesson, Bunch]:
        lesson = self._lesson(replace(call, trains=False), Budget())
        recipe = self._recipe_for(lesson)
        return replace(lesson, loss=self._targets.adapt(recipe.loss)), recipe

    def _test_range(self, network: Network, recipe: Bunch, lesson: Lesson, portion: Portion) -> RangeTest:
        """On a copy of the network."""
        spare = Network.from_state(copy.deepcopy(network.state()))
        spare.move_to(*self._placement(1))
        return Member(spare, recipe, lesson.loss, Portion(portion.training), self._ranks()).range_test()

    def _find_rate(self, lesson: Lesson, recipe: Bunch, portion: Portion) -> None:
        """A model that is trained further keeps the rate that it found."""
        if not recipes.is_to_be_found(self.learning_rate):
            return
        if not hasattr(self, "range_test_"):
            self.range_test_ = self._test_range(self._networks[0], recipe, lesson, portion)
        recipe.learning_rate = self.range_test_.suggestion

    def curves(self) -> list[Curve]:
        """With the range test, if that chose the learning rate."""
        return [*super().curves(), self.range_test_] if hasattr(self, "range_test_") else super().curves()


@documented(METHODS)
def find_learning_rate(model: NetworkStart, X: UserData, y: UserData, sample_weight: UserData = None) -> RangeTest:
    """Take 100 steps at rates that rise from 1e-7 to 10, and suggest one from the losses. The model is left untouched.

    The test starts where `fit` would: from new weights, or with `warm_start` from the model's own.

    Args:
        model: A `NetworkClassifier` or a `NetworkRegressor`, fitted or not.
        X: The training rows, as `fit` takes them.

    Returns:
        A `RangeTest`, whose `suggestion` is the rate.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> model = sw.NetworkClassifier(network=sw.zoo.mlp(16, 16), random_state=0)
        >>> found = sw.find_learning_rate(model, X, y)
        >>> 1e-4 < model.set_params(learning_rate=found.suggestion).learning_rate < 1
        True
    """
    if not isinstance(model, NetworkStart):
        raise TypeError(f"The range test is for NetworkClassifier and NetworkRegressor, not {type(model).__name__}.")
    # ruff: disable[SLF001] - it stands apart from the class only to be a function
    spare = copy.deepcopy(model)
    spare.distributed = False
    spare._check_arguments()
    lesson, recipe = spare._planned(Call(X, y, sample_weight))
    portion = Portion(lesson.examples)
    networks = spare._networks if lesson.continues else spare._new_networks(lesson, recipe, [portion])
    return spare._test_range(networks[0], recipe, lesson, portion)
    # ruff: enable[SLF001]
