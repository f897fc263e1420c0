"""Layers that come from PyTorch, with their weights."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from slopewise.docstrings.composing import documented
from slopewise.engine.program import Value
from slopewise.nn.containers import Sequential
from slopewise.nn.layer import Layer, Recorded
from slopewise.nn.scope import Line, Scope

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True, repr=False, init=False, eq=False)
class Imported(Sequential):
    """Layers whose training starts from `arrays`, which are named as in `get_weights`, without "network."."""

    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    # The arrays whose first axis runs over an image that PyTorch flattened channel by channel. We flatten pixel by
    # pixel, and how many channels there are is known only once there is an input.
    by_channel: tuple[str, ...] = ()

    def __init__(self, *layers: Layer, arrays: Mapping[str, np.ndarray], by_channel: Sequence[str] = ()) -> None:
        for array in arrays.values():
            array.flags.writeable = False  # a model file then holds it once, however often it names this network
        object.__setattr__(self, "arrays", dict(arrays))
        object.__setattr__(self, "by_channel", tuple(by_channel))
        super().__init__(*layers)

    def __deepcopy__(self, memo: dict[int, object]) -> Imported:
        return self

    def __repr__(self) -> str:
        return f"Imported({', '.join(map(repr, self.layers))})"

    def forward_between(self, scope: Scope, x: Value, start: int, stop: int) -> Recorded:
        recorded = super().forward_between(scope, x, start, stop)
        parameters = scope.tape.parameters
        for name in self.arrays:
            path = scope.name(name)
            if path in parameters:
                channels = _flattened_channels(scope.tape.lines, path) if name in self.by_channel else 1
                parameters[path] = replace(parameters[path], initializer=functools.partial(self._start, name, channels))
        return recorded

    def _start(self, name: str, channels: int, generator: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        array = self.arrays[name]
        if array.shape != shape:
            raise ValueError(
                f"The module from PyTorch was made for other inputs: its {name} has the shape {array.shape}, and "
                f"these need {shape}. Images have their channels last here."
            )
        return array.reshape(channels, -1, *shape[1:]).swapaxes(0, 1).reshape(shape)


def _flattened_channels(lines: Sequence[Line], parameter: str) -> int:
    """Those of the last image before this parameter's layer."""
    channels = 1
    for line in lines:
        if parameter.startswith(f"{line.path}."):
            break
        if line.given.pixels > 1:
            channels = line.given.channels
    return channels


@documented()
def from_torch(module: torch.nn.Module) -> Imported:
    """A phi with the layers and the weights of a PyTorch module. Like any other, it takes images with channels last.

    Args:
        module: It may use the layers that `nn` has, as modules or as functions, and sums and concatenations of
            branches. Anything else is refused by name. Give it without its output layer.

    Examples:
        >>> import torch
        >>> from slopewise import nn
        >>> nn.from_torch(torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU()))
        Imported(Dense(8), ReLU())
    """
    from slopewise.nn.pytorch.reading import read

    return read(module)
