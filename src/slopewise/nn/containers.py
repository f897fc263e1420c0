"""Layers made of layers."""

from __future__ import annotations

from dataclasses import dataclass

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import BRANCHING
from slopewise.engine.program import Value, record
from slopewise.nn.activations import Activation, ReLU
from slopewise.nn.dropout import Dropout
from slopewise.nn.layer import InputShapeError, Layer, Recorded, describe_shape
from slopewise.nn.normalization import BatchNorm, LayerNorm
from slopewise.nn.pooling import MaxPool
from slopewise.nn.scope import Scope


def _check_layers(*layers: object) -> None:
    for layer in layers:
        if not isinstance(layer, Layer):
            hint = f" Call it: {layer.__name__}()." if isinstance(layer, type) else ""
            hint = " Unpack the list with *." if isinstance(layer, list | tuple) else hint
            raise TypeError(f"Expected a layer, not {layer!r}.{hint}")


class _Container(Layer):
    layers: tuple[Layer, ...]

    @property
    def first(self) -> Layer:
        """A layer norm works on any input, so the layer after it decides."""
        readers = [layer.first for layer in self.layers if not isinstance(layer, LayerNorm)]
        return readers[0] if readers else self


@documented()
@dataclass(frozen=True, repr=False, init=False)
class Sequential(_Container):
    """Each layer in turn.

    Args:
        *layers: The layers, from the first to the last.
    """

    layers: tuple[Layer, ...]

    def __init__(self, *layers: Layer) -> None:
        object.__setattr__(self, "layers", layers)
        self.__post_init__()

    def __post_init__(self) -> None:
        _check_layers(*self.layers)

    def forward(self, scope: Scope, x: Value) -> Recorded:
        return self.forward_between(scope, x, 0, len(self.layers))

    def forward_between(self, scope: Scope, x: Value, start: int, stop: int) -> Recorded:
        """Record only the layers from `start` up to `stop`."""
        order = list(range(start, stop))
        for at in range(len(order) - 1):
            # ReLU and max pooling commute. Pooling first leaves less to activate, and to keep for the gradient.
            first, second = (self.layers[number] for number in order[at : at + 2])
            if scope.mode == "train" and isinstance(first, ReLU) and isinstance(second, MaxPool):
                order[at : at + 2] = order[at + 1], order[at]
        backwards = []
        for number in order:
            x, backward = self.layers[number].apply(scope.child(number, self._gain_after(number, scope)), x)
            backwards.append(backward)

        def backward_through_all(gradient: Value) -> Value:
            for backward in reversed(backwards):
                gradient = backward(gradient)
            return gradient

        return x, backward_through_all

    def _gain_after(self, number: int, scope: Scope) -> float:
        for layer in self.layers[number + 1 :]:
            if not isinstance(layer, BatchNorm | Dropout | MaxPool):
                return layer.gain if isinstance(layer, Activation) else 1.0
        return scope.gain


@dataclass(frozen=True, repr=False, init=False)
class _Branching(_Container):
    layers: tuple[Layer, ...]
    shortcut: Layer | None = None

    def __init__(self, *layers: Layer, shortcut: Layer | None = None) -> None:
        object.__setattr__(self, "layers", layers)
        object.__setattr__(self, "shortcut", shortcut)
        self.__post_init__()

    def __post_init__(self) -> None:
        _check_layers(*self.layers, *([] if self.shortcut is None else [self.shortcut]))

    def _branches(self, scope: Scope, x: Value) -> tuple[Recorded, Recorded]:
        main = Sequential(*self.layers).forward(Scope(scope.tape, scope.path), x)
        if self.shortcut is None:
            return (x, lambda gradient: gradient), main
        return self.shortcut.apply(scope.child("shortcut"), x), main


@documented(BRANCHING)
@dataclass(frozen=True, repr=False, init=False)
class Residual(_Branching):
    """x + f(x). Where f changes the shape, `shortcut` must bring x to match."""

    def forward(self, scope: Scope, x: Value) -> Recorded:
        (kept, keep_backward), (added, backward) = self._branches(scope, x)
        if kept.shape != added.shape:
            shapes = f"{describe_shape(added.shape)} to {describe_shape(kept.shape)}"
            raise InputShapeError(f"It cannot add {shapes}. Give it a shortcut that makes them match.")
        return kept + added, lambda gradient: keep_backward(gradient) + backward(gradient)


@documented(BRANCHING)
@dataclass(frozen=True, repr=False, init=False)
class Concatenate(_Branching):
    """The channels of x, or of shortcut(x), and then those of f(x)."""

    def forward(self, scope: Scope, x: Value) -> Recorded:
        (kept, keep_backward), (added, backward) = self._branches(scope, x)
        if kept.shape[:3] != added.shape[:3]:
            shapes = f"{describe_shape(added.shape)} to {describe_shape(kept.shape)}"
            raise InputShapeError(f"It cannot join {shapes}. Pad the convolutions, or give it a shortcut.")

        def split_backward(gradient: Value) -> Value:
            old, new = kept.shape.channels, added.shape.channels
            return backward(record.channels(gradient, old, new)) + keep_backward(record.channels(gradient, 0, old))

        return record.concatenate([kept, added]), split_backward
