"""Of two classes: what other thresholds would decide, and how much is found by looking only at the top rows."""

from __future__ import annotations

import numpy as np
import pandas as pd

from slopewise.validation.cuts import Outcomes
from slopewise.validation.predictions import Predictions

THRESHOLDS = 0.001, 0.002, 0.005, 0.01, 0.02, 0.03, *(step / 20 for step in range(1, 20))
TOP_SHARES = 0.01, 0.05, 0.1, 0.2
COLUMNS = "flagged", "precision", "recall", "f1", "cost"


def has_two_classes(found: Predictions) -> bool:
    """Whether it is a model of two, and some of these rows are of the positive one."""
    labels = found.labels
    if labels is None or labels.outputs > 1:
        return False
    return bool(found.weights[found.truth[:, 0] == labels.positive].any())


def cuts_of(found: Predictions, own: float) -> pd.DataFrame:
    """At some round thresholds, and at the model's `own`."""
    thresholds = np.unique([*THRESHOLDS, own])
    measured = Outcomes.of(found, thresholds).measured()
    return pd.DataFrame({name: measured[name] for name in COLUMNS}, pd.Index(thresholds, name="threshold"))


def gains(found: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """From the likeliest row down: the share of all rows so far, and the share of the positives among them."""
    assert found.labels
    positive = found.labels.positive
    ranks = found.ranks if found.probabilities is None else found.probabilities
    assert ranks is not None
    places = np.unique(-ranks[:, positive], return_inverse=True)[1] + 1  # equal rows are taken together
    taken = np.cumsum(np.bincount(places, found.weights))
    caught = np.cumsum(np.bincount(places, np.where(found.truth[:, 0] == positive, found.weights, 0)))
    return taken / taken[-1], caught / caught[-1]


def caught_in_top(found: Predictions) -> pd.Series:
    shares = np.interp(TOP_SHARES, *gains(found))
    return pd.Series(shares, pd.Index(TOP_SHARES, name="top"), name="caught")
