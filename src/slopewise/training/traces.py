"""What passed through a network's layers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

FLAT = 0.005  # an activation with a smaller slope passes next to nothing back


def root_mean_square(array: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(array, dtype=np.float64))))


@dataclass(frozen=True, eq=False)
class LayerTrace:
    """One layer's `output` for each row, and the derivatives of the mean loss if the targets were given.

    `delta` is the derivative by the output, and `gradients` are those by the layer's parameters. An activation also
    has its `slope`.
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
    """Each layer's trace by its name, in the order in which they end. `loss` is the mean loss, without the penalty."""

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
