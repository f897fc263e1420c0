"""What "auto" means for a network: the architecture, and how it is trained."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sklearn.utils import Bunch

from slopewise import nn
from slopewise.engine.formulas import losses, optim, schedules
from slopewise.engine.formulas.penalties import Penalty
from slopewise.errors import check_number, check_whole, is_auto
from slopewise.estimator.base import resolve_loss
from slopewise.families.network import image_recipes, table_recipes
from slopewise.families.network.augmentation import Augmentation
from slopewise.families.network.situation import Situation

SETTINGS = (
    "network", "loss", "penalty", "alpha", "optimizer", "learning_rate", "schedule", "epochs", "batch_size", "augment",
    "freeze", "n_members", "validation_fraction", "patience", "scoring", "calibrate",
)  # fmt: skip
LEAST_HELD_OUT = 10


def resolve(arguments: Mapping[str, Any], situation: Situation, learned: Mapping[str, Any] | None = None) -> Bunch:
    """Every setting's value: the one given, or else what suits the situation. Parts are resolved and checked.

    `learned` is the recipe of a model that is trained further, whose architecture stays.
    """
    given = {name: arguments[name] for name in SETTINGS if name in arguments and not is_auto(arguments[name])}
    if is_to_be_found(given.get("learning_rate")):
        del given["learning_rate"]
    if "network" in given and not isinstance(given["network"], nn.Layer):
        hint = " Bring it in with nn.from_torch." if hasattr(given["network"], "state_dict") else ""
        raise ValueError(f"network must be 'auto' or a layer, such as zoo.mlp(64, 64), not {given['network']!r}.{hint}")
    recipe = _starting_point(given, situation, arguments["freeze"], learned["network"] if learned else None)
    if "optimizer" in given:
        _suit_to_optimizer(recipe, given.pop("optimizer"))
    if "learning_rate" in given and "network" in given:
        recipe.schedule = None  # someone who names a rate means that rate
    if situation.is_incremental:
        _suit_to_single_epochs(recipe, is_auto(arguments["optimizer"]))
    if recipe.validation_fraction and recipe.validation_fraction * situation.rows < LEAST_HELD_OUT:
        recipe.validation_fraction = None
    if "loss" in given and "network" in given:
        recipe.calibrate = False
    recipe.update(given)
    if "loss" not in given and situation.is_classification and not _is_calibrated(recipe, situation):
        recipe.loss = losses.Logistic()  # smoothed labels give right probabilities only once they are calibrated
    if learned:
        recipe.update(network=learned["network"], n_members=learned["n_members"])
        recipe.loss = given.get("loss", learned["loss"])
    _check(recipe, situation)
    if "network" not in given and image_recipes.is_whitened(recipe.network) and recipe.augment and recipe.augment.flip:
        recipe.update(augment=replace(recipe.augment, alternates=True), mirrors=True)
    if "patience" not in given and "epochs" not in given and isinstance(recipe.schedule, schedules.Constant):
        recipe.patience = max(10, recipe.epochs // 5)
    return recipe


def is_to_be_found(learning_rate: object) -> bool:
    return isinstance(learning_rate, str) and learning_rate == "find"


def count_layers(network: nn.Layer) -> int:
    """As `freeze` counts them."""
    return len(network.layers) if isinstance(network, nn.Sequential) else 1


def _starting_point(given: Mapping[str, Any], situation: Situation, freeze: object, learned: nn.Layer | None) -> Bunch:
    recipes = image_recipes if situation.is_images else table_recipes
    if "network" in given:
        chosen = recipes.for_given(given["network"], situation, freeze)
    elif situation.is_images:
        chosen = image_recipes.automatic(situation, given, learned)
    else:
        chosen = table_recipes.automatic(situation)
    return Bunch(**(_usual(situation) | chosen))


def _suit_to_optimizer(recipe: Bunch, given: object) -> None:
    recipe.optimizer = optim.Optimizer.resolve(given, "optimizer")
    recipe.learning_rate = getattr(recipe.optimizer, "usual_rate", None)
    if recipe.optimizer.full_batch:
        recipe.update(batch_size="full", epochs=500, schedule=None)


def _suit_to_single_epochs(recipe: Bunch, is_usual_optimizer: bool) -> None:
    """There is no end to anneal towards, so the rate is low from the start."""
    recipe.update(schedule=None, validation_fraction=None)
    if recipe.learning_rate:
        recipe.learning_rate = min(recipe.learning_rate, 0.001 if is_usual_optimizer else 0.01)


def _is_calibrated(recipe: Bunch, situation: Situation) -> bool:
    holds_rows_out = recipe.validation_fraction and not situation.is_incremental
    return bool(recipe.calibrate and (situation.has_validation or holds_rows_out))


def _usual(situation: Situation) -> dict[str, Any]:
    return {
        "loss": losses.Logistic() if situation.is_classification else losses.Squared(),
        "penalty": "l2",
        "alpha": 0.0,
        "augment": None,
        "freeze": None,
        "n_members": 1,
        "patience": None,
        "scoring": "loss",
        "calibrate": False,
        "in_folds": False,
        "averaging": 0.0,
    }


def _check(recipe: Bunch, situation: Situation) -> None:
    recipe.loss = resolve_loss(recipe.loss, situation.is_classification)
    recipe.penalty = None if recipe.penalty is None else Penalty.resolve(recipe.penalty, "penalty")
    recipe.schedule = schedules.Schedule.resolve(recipe.schedule or "constant", "schedule")
    recipe.alpha = recipe.alpha or 0.0
    check_number("alpha", recipe.alpha)
    if isinstance(recipe.optimizer, optim.UpdateRule):
        check_number("learning_rate", recipe.learning_rate, ends="()")
    for name in ("epochs", "n_members"):
        check_whole(name, recipe[name])
    if recipe.batch_size != "full":
        check_whole("batch_size, unless it is 'full',", recipe.batch_size)
        if recipe.optimizer.full_batch:
            raise ValueError(f"{type(recipe.optimizer).__name__} takes every row at once. Leave batch_size out.")
    if recipe.patience is not None:
        check_whole("patience", recipe.patience)
    if recipe.validation_fraction is not None:
        check_number("validation_fraction", recipe.validation_fraction, 0, 1)
    if recipe.augment is True:
        recipe.augment = "shift"
    recipe.augment = Augmentation.resolve(recipe.augment, "augment") if recipe.augment else None
    if recipe.augment and not situation.is_images:
        raise ValueError("augment changes images, but X is a table.")
    layers = count_layers(recipe.network)
    recipe.freeze = layers if recipe.freeze is True else recipe.freeze or 0
    check_whole("freeze, unless it is True,", recipe.freeze, -layers)
    if recipe.freeze > layers:
        raise ValueError(f"freeze is {recipe.freeze}, but the network has only {layers} layers.")
    if recipe.freeze < 0:
        recipe.freeze += layers
