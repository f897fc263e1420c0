"""Make probabilities match frequencies, by one factor on all scores. No prediction changes."""

from __future__ import annotations

import numpy as np
from scipy.optimize import minimize_scalar

from slopewise.formulas.losses import Logistic, Softmax
from slopewise.training.problem import per_output

MOST_ROWS = 20_000


def sharpness(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray | None, exclusive: bool) -> float:
    """The factor that minimises the log loss of held-out scores: one over the temperature."""
    kept = slice(None, None, -(-len(scores) // MOST_ROWS))
    scores, signs = scores[kept].astype(np.float64), per_output(np, targets[kept], np.arange(scores.shape[1]))
    # As if about one more row were wrong, so that a few rows without a mistake do not suggest certainty.
    loss = (Softmax if exclusive else Logistic)(label_smoothing=1 / (len(scores) + 2))

    def mean_loss(exponent: float) -> float:
        values = loss.value(np, scores * np.exp(exponent), signs).sum(axis=1)
        return float(np.average(values, weights=None if weights is None else weights[kept]))

    return float(np.exp(minimize_scalar(mean_loss, bounds=(-3, 2), options={"xatol": 1e-3}).x))
