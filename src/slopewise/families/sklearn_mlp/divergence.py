"""Say when training has blown up, though the weights are still finite. scikit-learn leaves that to NumPy's warnings."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from slopewise.data.forms import Matrix
from slopewise.engine.formulas.losses import Loss
from slopewise.errors import notify
from slopewise.host.blas import blas_threads
from slopewise.training.examples import Examples
from slopewise.training.loop import explosion_limit

MOST_ROWS = 200


class Watch:
    """It measures the loss on a few rows. `forward` gives their scores, by the weights as they then are."""

    def __init__(self, examples: Examples, loss: Loss, forward: Callable[[Matrix], np.ndarray]) -> None:
        rows = examples.rows if examples.weights is None else examples.rows[examples.weights > 0]
        self.sample = Examples(examples.inputs, examples.targets, None, rows).some(MOST_ROWS)
        self.loss = loss
        self.forward = forward

    def present_loss(self) -> float:
        if not len(self.sample):
            return math.nan
        with np.errstate(all="ignore"), blas_threads(1):  # its idle threads would spin on the cores that ours need
            return self.sample.mean_loss(self.loss, self.forward(self.sample.inputs[self.sample.rows]))

    def check(self, first_loss: float, epochs: Sequence[float], outputs: int, rate: float) -> None:
        """`first_loss` is that of the initial weights, and `epochs` are the losses that this call went through."""
        if not len(self.sample):
            return
        of_zeros = self.sample.mean_loss(self.loss, np.zeros((len(self.sample), outputs)))
        limit = explosion_limit(of_zeros, first_loss)
        final = self.present_loss()
        # The weights may also have come down again, to a network whose units are all dead.
        never_recovered = any(not loss < explosion_limit(limit, epochs[0]) for loss in epochs) and final > of_zeros / 2
        if final < limit and not never_recovered:
            return
        highest = max(loss if math.isfinite(loss) else math.inf for loss in (final, *epochs))
        notify(
            f"Training diverged: the loss rose from {first_loss:.3g} to {highest:.3g}, so the model is of no use. "
            f"Lower learning_rate_init (now {rate:g}), or scale the data.",
            ConvergenceWarning,
        )
