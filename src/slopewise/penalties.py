"""Penalties R(w), in the objective mean loss + alpha R(w). `penalty=` takes one of these, or its name.

Examples:
    >>> import numpy as np
    >>> import slopewise as sw
    >>> model = sw.LinearRegressor(penalty=sw.penalties.ElasticNet(l1_ratio=0.5))
    >>> model.penalty.value(np, np.array([0.0, -2.0])).tolist()
    [0.0, 2.0]
"""

from slopewise.engine.formulas.penalties import *  # noqa: F403
from slopewise.engine.formulas.penalties import __all__ as __all__
