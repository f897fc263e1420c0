"""The public home of `formulas.losses`."""

from slopewise.formulas.losses import *  # noqa: F403
from slopewise.formulas.losses import __all__ as __all__
