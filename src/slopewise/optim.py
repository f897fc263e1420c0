"""Optimisers: how a gradient moves a weight. A network's `optimizer=` takes one of these, or its name.

The step size, which the formulas call the rate, is the estimator's `learning_rate`.

Examples:
    >>> import slopewise as sw
    >>> model = sw.NetworkClassifier(optimizer=sw.optim.SGD(momentum=0.9, clip_norm=1.0), learning_rate=0.05)
    >>> model.set_params(optimizer__momentum=0.8).optimizer.momentum
    0.8
"""

from slopewise.engine.formulas.optim import *  # noqa: F403
from slopewise.engine.formulas.optim import __all__ as __all__
