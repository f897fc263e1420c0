"""What the layers with weights share: `init`, and the check of `bias`."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from slopewise.errors import is_auto
from slopewise.nn.init import UNSAVED, Initializer, Scheme, resolve
from slopewise.nn.layer import Layer


@dataclass(frozen=True, repr=False)
class Weighted(Layer):
    init: Initializer | str = field(default="auto", kw_only=True)

    def __post_init__(self) -> None:
        if not is_auto(self.init):
            resolve(self.init)

    def saved_fields(self) -> dict[str, object]:
        """A function is code, and the trained weights do not need it."""
        if isinstance(self.init, str) or (isinstance(self.init, Scheme) and self.init.is_built_in()):
            return self.fields()
        return self.fields() | {"init": UNSAVED}

    @classmethod
    def from_fields(cls, fields: dict[str, object]) -> Self:
        """A file of format 1 may hold any value as `bias`."""
        if "bias" in fields and cls.is_built_in():
            fields = fields | {"bias": bool(fields["bias"])}
        return super().from_fields(fields)


def check_bias(bias: object, advice: str) -> None:
    if isinstance(bias, numbers.Real | np.bool_) and bias in (0, 1):
        return
    if isinstance(bias, str | Layer):
        advice = "An activation is a layer of its own, such as nn.ReLU()."
    raise ValueError(f"bias must be True or False, not {bias!r}. The input's size is inferred. {advice}")
