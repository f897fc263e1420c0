"""Losses: how far a score f is from its target y. `loss=` takes one of these, or its name.

A name may end in the loss's number, as "quantile:0.9" does. For classification y is +1 or -1. With more than two
classes, losses other than the softmax set one class against the rest.

Examples:
    >>> import numpy as np
    >>> import slopewise as sw
    >>> model = sw.LinearRegressor(loss=sw.losses.Huber(delta=2.0))
    >>> model.loss.value(np, np.array([1.0, 5.0]), np.zeros(2)).tolist()
    [0.5, 8.0]
"""

from slopewise.engine.formulas.losses import *  # noqa: F403
from slopewise.engine.formulas.losses import __all__ as __all__
