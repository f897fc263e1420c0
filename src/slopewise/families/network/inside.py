"""What a fitted network shows of itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from slopewise.data.encoding.pixels import ImageEncoding
from slopewise.data.forms import UserData
from slopewise.docstrings.composing import documented
from slopewise.docstrings.estimators import METHODS
from slopewise.families.network.mean import NetworkMean
from slopewise.families.network.tracing import for_users, traced
from slopewise.training.traces import LayerTrace, Trace

if TYPE_CHECKING:
    import torch


@dataclass(kw_only=True, eq=False, repr=False)
class OpenNetwork(NetworkMean):
    """The estimator that derives from it adds the training."""

    @property
    def _keeps_height(self) -> bool:
        """Whether a height of 1 is that of the user's own images, and no sign of a sequence."""
        return isinstance(self._encoding, ImageEncoding) and self._encoding.example[0] == 1

    @documented(METHODS)
    def encode(self, X: UserData) -> np.ndarray:
        """What the first layer gets: (rows, features), (rows, steps, channels) or (rows, height, width, channels)."""
        self._check_fitted()
        return for_users(self._placed()[0].evaluate(self._encode(X), stop=0), self._keeps_height)

    @documented(METHODS)
    def trace(self, X: UserData, y: UserData = None, *, batch_statistics: bool = False) -> Trace:
        """Each layer's `output` on these rows, by the names of `get_weights`, such as "network.1" and "output".

        Args:
            y: ... With them, each layer also has the derivatives of the mean loss: `delta` by its output, and
                `gradients` by its parameters.
            batch_statistics: Whether batch norm measures these rows, as in training. Otherwise the network runs as in
                prediction.
        """
        self._check_fitted()
        inputs = self._encode(X)
        goal = None if y is None else (self._examples(inputs, self._read_targets(y), None, None), self._loss)
        rows = np.arange(inputs.shape[0], dtype=np.int32)
        layers: dict[str, LayerTrace] = {}
        losses = []
        for prefix, network in zip(self._prefixes(), self._placed(), strict=True):
            own = traced(
                network, inputs, rows, goal, keeps_height=self._keeps_height, batch_statistics=batch_statistics
            )
            layers |= {prefix + name: layer for name, layer in own.items()}
            losses.append(own.loss or 0.0)
        return Trace(layers, float(np.mean(losses)) if goal else None)

    def to_torch(self) -> torch.nn.Module:
        """A PyTorch module, in evaluation mode, from `encode(X)` to `decision_function` or a regressor's `predict`.

        Its `network` is phi, and its `output` the last layer. It has copies of the weights.
        """
        self._check_fitted()
        from slopewise.families.network.pytorch import as_module

        example = np.empty((0, *self._networks[0].architecture.example))
        axes = for_users(example, self._keeps_height).ndim
        networks = dict(zip(self._prefixes(), self._networks, strict=True))
        return as_module(networks, axes, self._sharpness, self._targets, self._loss)
