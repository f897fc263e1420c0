"""The mean of some networks: where they run, what they predict, and their weights."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from slopewise.data.forms import Encoded, UserData
from slopewise.docstrings.composing import documented
from slopewise.docstrings.estimators import METHODS
from slopewise.errors import check_choice, is_auto, notify, suggestion
from slopewise.estimator.ensemble import Ensemble
from slopewise.families.network.network import BATCH_SIZES, Network, Placement
from slopewise.training.ranks import Ranks, world
from slopewise.validation.predictor import Curve, PenaltyCurve
from slopewise.zoo.pretrained import Pretrained

if TYPE_CHECKING:
    from slopewise.onnx.graph import Tensor


class _FittedAttributes:
    """They stand apart, since a dataclass would take them for arguments."""

    _networks: list[Network]
    _sharpness: float  # the factor on the members' mean score that calibrates it


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkMean(_FittedAttributes, Ensemble):
    """The estimator that derives from it adds the training."""

    device: str = "cpu"
    precision: str = "float32"
    distributed: bool = False

    # Where the networks run.

    def _ranks(self) -> Ranks | None:
        check_choice("distributed", self.distributed, (True, False))
        if not self.distributed:
            return None
        if self.device not in ("cpu", "reference"):
            raise ValueError(f"distributed training runs on CPUs, not on the device {self.device!r}.")
        if world().size == 1:
            notify("distributed is set, but this is the only process. Start several: mpiexec -n 4 ...")
            return None
        return world()

    def _leads(self) -> bool:
        """Whether this process is the one that prints and writes."""
        return not self.distributed or world().rank == 0

    def count_threads(self) -> int:
        """How many threads `n_threads` comes to. Ranks on one machine divide its cores."""
        if self.distributed and is_auto(self.n_threads):
            return world().threads
        return super().count_threads()

    def _workers(self, members: int) -> int:
        """Members train side by side, which needs no barriers; threads left over work within each."""
        if self.device != "cpu" or self.distributed:
            return 1
        return min(members, self.count_threads())

    def _placement(self, members: int) -> Placement:
        return Placement(self.device, self.count_threads() // self._workers(members), self.precision)

    def _placed(self) -> list[Network]:
        placement = self._placement(len(self._networks))
        for network in reversed(self._networks):  # once the first is in place, all are
            network.move_to(*placement)
        return self._networks

    def __slopewise_prepare__(self, device: str, warm: bool) -> None:
        self.device = device
        if warm:
            for count in BATCH_SIZES:
                self._scores(self._encoding.blank_rows(count))

    # Predicting.

    def _evaluate(self, inputs: Encoded) -> np.ndarray:
        # Counting the cores takes as long as one row does, so that keeps the threads that it has.
        placement = self._networks[0].placement
        is_placed = inputs.shape[0] == 1 and placement is not None and placement.device == self.device
        networks = self._networks if is_placed else self._placed()
        first = networks[0]
        if isinstance(first.architecture.phi, Pretrained) and self.recipe_.get("solver"):
            return first.evaluate(first.features(inputs), start=len(first.architecture.phi.layers)).astype(np.float64)
        total = first.scores(inputs)
        for network in networks[1:]:
            total += network.scores(inputs)
        if not math.isfinite(sum(total[0].tolist()) if len(total) == 1 else total.sum()):
            row = int(np.isfinite(total).all(axis=1).argmin())
            raise ValueError(f"Row {row} of X overflows the network: its values are far beyond those of training.")
        factor = self._sharpness / len(networks)
        return total if factor == 1 else total * factor

    def _outputs_for(self, inputs: Encoded) -> set[int]:
        example = (1, 1, *inputs.shape[1:])[-3:]
        if any(network.architecture.example != example for network in self._networks) or not self._sharpness >= 0:
            raise ValueError("its network does not fit its inputs")
        return {network.architecture.outputs for network in self._networks}

    def _export(self, inputs: Tensor) -> Tensor:
        from slopewise.families.network.onnx import network_scores

        first, *others = (network_scores(network, inputs) for network in self._networks)
        return sum(others, first) * (self._sharpness / len(self._networks))

    def curves(self) -> list[Curve]:
        """The choice of alpha for an output layer that was solved for, and otherwise the learning curve."""
        if self.recipe_.get("solver") and hasattr(self, "path_"):
            return [PenaltyCurve(self.path_, self.recipe_.alpha)]
        return super().curves()

    @documented(METHODS)
    def embed(self, X: UserData) -> np.ndarray:
        """phi(x), the features that the output layer reads: (rows, features), with the members side by side."""
        self._check_fitted()
        inputs = self._encode(X)
        parts = [each.evaluate(inputs, stop=len(each.architecture.layers.layers)) for each in self._placed()]
        return np.hstack([part.reshape(len(part), -1) for part in parts])

    def _prefixes(self) -> list[str]:
        self._check_fitted()
        return [f"member{number}." for number in range(len(self._networks))] if len(self._networks) > 1 else [""]

    def get_weights(self) -> dict[str, np.ndarray]:
        """Copies of all parameters and running statistics, by name, such as "network.0.weight" and "output.bias"."""
        pairs = zip(self._prefixes(), self._networks, strict=True)
        return {prefix + name: array for prefix, network in pairs for name, array in network.read().items()}

    @documented()
    def set_weights(self, weights: Mapping[str, UserData]) -> Self:
        """Replace some or all of the arrays that `get_weights` returns.

        Args:
            weights: Arrays by name, each of the shape that it has there.
        """
        current = self.get_weights()
        arrays = {name: np.asarray(array, np.float32) for name, array in weights.items()}
        for name, array in arrays.items():
            if name not in current:
                raise ValueError(f"The model has no array {name!r}. {suggestion(name, current)}")
            if array.shape != current[name].shape or not np.isfinite(array).all():
                raise ValueError(f"{name} must be finite and of shape {current[name].shape}, but has {array.shape}.")
        for prefix, network in zip(self._prefixes(), self._networks, strict=True):
            network.write({name.removeprefix(prefix): x for name, x in arrays.items() if name.startswith(prefix)})
        return self
