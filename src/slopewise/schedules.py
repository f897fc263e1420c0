"""Schedules: the factor on `learning_rate` as training goes on. `schedule=` takes one of these, or its name.

Examples:
    >>> import numpy as np
    >>> import slopewise as sw
    >>> model = sw.NetworkClassifier(schedule=sw.schedules.Step(every=10, decay=0.5), epochs=30)
    >>> model.schedule.factor(np.array([0, 10, 20]), 30, []).tolist()
    [1.0, 0.5, 0.25]
"""

from slopewise.engine.formulas.schedules import *  # noqa: F403
from slopewise.engine.formulas.schedules import __all__ as __all__
