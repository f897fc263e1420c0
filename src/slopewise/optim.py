"""The public home of `formulas.optim`."""

from slopewise.formulas.optim import *  # noqa: F403
from slopewise.formulas.optim import __all__ as __all__
