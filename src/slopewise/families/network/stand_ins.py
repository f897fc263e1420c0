"""Each member as it was in the epoch that was best for the others.

A member keeps the epoch that suits its own held-out rows, so its score on those would flatter it, most of all where
there is nothing to learn. Its stand-in's does not.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from slopewise.families.network.network import Network
from slopewise.training.loop import History, Observer, Run


class StandIns(Observer):
    def __init__(self, networks: Sequence[Network], runs: Sequence[Run], observer: Observer) -> None:
        self.networks = networks
        self.observer = observer
        self.runs = runs
        self.lowest = [math.inf] * len(runs)
        self.weights: dict[int, dict[str, np.ndarray]] = {}

    def begin_epoch(self, epoch: int) -> None:
        self.observer.begin_epoch(epoch)

    def progress(self, share_done: float, loss: float) -> None:
        self.observer.progress(share_done, loss)

    def end_epoch(self, history: History) -> bool:
        for number, run in enumerate(self.runs):
            of_others = sum(other.latest.loss for other in self.runs if other is not run)
            if of_others < self.lowest[number]:
                self.lowest[number] = of_others
                self.weights[number] = self.networks[number].read()
        return self.observer.end_epoch(history)

    def kept(self) -> list[Network]:
        """There are none before an epoch has ended."""
        copies = []
        for number, arrays in sorted(self.weights.items()):
            network = self.networks[number]
            copy = Network.from_state({"architecture": network.architecture, "clock": network.clock, "arrays": arrays})
            assert network.placement
            copy.move_to(*network.placement)
            copies.append(copy)
        return copies
