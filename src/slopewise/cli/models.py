"""From `--model` and its companions to an estimator."""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any

from slopewise import zoo
from slopewise.errors import check_choice
from slopewise.estimators.networks import NetworkClassifier, NetworkRegressor

SMALL_SIDE = 64


def choose_network(name: str, weights: str | None, layers: str | None, width: float | None, side: int | None) -> Any:
    """`side` is the images' shorter side, or None for a table."""
    name = name.lower().replace("-", "_") if name.lower().endswith("bc") else name.lower().replace("-", "")
    if name in ("auto", "network") and weights:
        name = next((each for each in zoo.__all__ if Path(weights).name.startswith(each)), "")
        if not name:
            raise ValueError(f"--weights needs --model, to say which architecture {weights} is for.")
    name = "mlp" if layers and name in ("auto", "network") else name
    check_choice("--model", name, ("auto", "network", *zoo.__all__))
    given = {key: value for key, value in (("weights", weights), ("width", width)) if value is not None}
    accepted = inspect.signature(getattr(zoo, name)).parameters if name in zoo.__all__ else {}
    for option in [*given, *["layers"] * (bool(layers) and name != "mlp")]:
        if option not in accepted:
            raise ValueError(f"--model {name} takes no --{option}.")
    if name == "mlp":
        sizes = (layers or "256,256").split(",")
        if not all(size.strip().isdecimal() for size in sizes):
            raise ValueError(f"--layers takes widths with commas between, such as 256,128, not {layers!r}.")
        return zoo.mlp(*map(int, sizes))
    if name not in zoo.__all__:
        return "auto"
    if side is None:
        raise ValueError(f"--model {name} is for images, but the data is a table.")
    small = {"small_images": True} if "small_images" in accepted and side < SMALL_SIDE and not weights else {}
    return getattr(zoo, name)(**given, **small)


def create_estimator(task: str, arguments: dict[str, Any]) -> Any:
    """Options that were left out are None. Words such as "none" and "all", and numbers, become their values."""
    kind = NetworkClassifier if task == "classification" else NetworkRegressor
    if task == "regression" and arguments.get("class_weight"):
        raise ValueError("--class-weight is for classification.")
    words = {"none": None, "all": True}
    given = {name: value for name, value in arguments.items() if value is not None}
    for name, value in given.items():
        if isinstance(value, str):
            given[name] = int(value) if value.removeprefix("-").isdecimal() else words.get(value.lower(), value)
    return kind(**given)
