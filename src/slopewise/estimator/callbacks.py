"""scikit-learn's callbacks, which it has had since 1.9. With an earlier one, only setting a callback fails."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self, TypeVar

import sklearn

__all__ = ["HAS_CALLBACKS", "CallbackSupportMixin", "has_any", "with_callbacks"]

Method = TypeVar("Method", bound=Callable[..., object])

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks

    HAS_CALLBACKS = True
except ImportError:
    HAS_CALLBACKS = False

    class CallbackSupportMixin:  # type: ignore[no-redef]
        def set_callbacks(self, *callbacks: object) -> Self:
            """Refuse any callback, since this scikit-learn has none."""
            if callbacks:
                raise ImportError(
                    f"Callbacks need scikit-learn 1.9 or later, and this is {sklearn.__version__}. "
                    "Upgrade it (pip install -U scikit-learn), or give a network on_epoch=function."
                )
            return self

    def with_callbacks(method: Method) -> Method:
        return method


def has_any(model: CallbackSupportMixin) -> bool:
    return bool(getattr(model, "_skl_callbacks", None))  # scikit-learn has no public name for them
