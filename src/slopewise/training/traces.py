"""What passed through a network's layers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from slopewise.docstrings.composing import documented

FLAT = 0.005  # an activation with a smaller slope passes next to nothing back


def root_mean_square(array: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(array, dtype=np.float64))))


@documented()
@dataclass(frozen=True, eq=False)
class LayerTrace:
    """One layer's values for each row, and the derivatives of the mean loss if the targets were given.

    Attributes:
        kind: The name of the layer's class.
        output: (rows, features), (rows, steps, channels) or (rows, height, width, channels).
        delta: The derivative of the mean loss by that output. So it holds a factor of 1 / rows.
        gradients: The derivatives by the layer's parameters, such as "weight" and "bias".
        slope: An activation's derivative; or None for another layer. It is flat where that is under 0.005.
        dead: ...
        flat: ...
    """

    kind: str
    output: np.ndarray
    delta: np.ndarray | None = None
    gradients: dict[str, np.ndarray] = field(default_factory=dict)
    slope: np.ndarray | None = None

    @property
    def dead(self) -> float | None:
        """The share of an activation's units, or channels, that are flat for every row."""
        if self.slope is None:
            return None
        return float((np.abs(self.slope) < FLAT).reshape(-1, self.slope.shape[-1]).all(axis=0).mean())

    @property
    def flat(self) -> float | None:
        """The share of all an activation's values at which it is flat."""
        if self.slope is None:
            return None
        return float((np.abs(self.slope) < FLAT).mean())


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Mapping[str, LayerTrace]):
    """What a network's `trace` returns: each layer's values by its name, in the order in which the layers end.

    Attributes:
        layers: The same as a plain dict. Each value is a `LayerTrace`, with its `output`, `delta` and `gradients`.
        loss: The mean loss, without the penalty; or None if no targets were given.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> trace = sw.NetworkClassifier(network=sw.zoo.mlp(16, 16)).initialize(X, y).trace(X, y)
        >>> list(trace)
        ['network.0', 'network.1', 'network.2', 'network.3', 'output']
        >>> trace["network.0"].output.shape, trace["network.0"].gradients["weight"].shape
        ((150, 16), (4, 16))
    """

    layers: dict[str, LayerTrace]
    loss: float | None = None

    def __getitem__(self, name: str) -> LayerTrace:
        if name not in self.layers:
            raise KeyError(f"There is no layer {name!r}. The layers are {', '.join(self.layers)}.")
        return self.layers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.layers)

    def __len__(self) -> int:
        return len(self.layers)

    def innermost(self) -> dict[str, LayerTrace]:
        """Without the layers that are made of others."""
        outer = {name.rpartition(".")[0] for name in self.layers}
        return {name: layer for name, layer in self.layers.items() if name not in outer}

    def to_frame(self) -> pd.DataFrame:
        """A row for each layer, with the root mean squares of its outputs and its deltas."""
        rows = {
            name: {
                "layer": layer.kind,
                "shape": "x".join(map(str, layer.output.shape[1:])),
                "output": root_mean_square(layer.output),
                "delta": None if layer.delta is None else root_mean_square(layer.delta),
                "dead": layer.dead,
            }
            for name, layer in self.layers.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").astype({"delta": float, "dead": float})

    def __repr__(self) -> str:
        return str(self.to_frame().to_string(na_rep="", float_format="{:.3g}".format))
