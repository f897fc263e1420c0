"""The public home of `formulas.schedules`."""

from slopewise.formulas.schedules import *  # noqa: F403
from slopewise.formulas.schedules import __all__ as __all__
