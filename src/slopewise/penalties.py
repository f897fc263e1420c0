"""The public home of `formulas.penalties`."""

from slopewise.formulas.penalties import *  # noqa: F403
from slopewise.formulas.penalties import __all__ as __all__
