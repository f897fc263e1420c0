"""What losses, penalties, optimisers, schedules and layers have in common: a name, and a plain description."""

from __future__ import annotations

import dataclasses
import re
from typing import Any, ClassVar, Self

from slopewise.errors import suggestion


def _plain(name: str) -> str:
    return re.sub("[-_ ]", "", name).lower()


class Part:
    """An immutable description: a frozen dataclass.

    Our own parts are registered by class name, so that an argument can name one and a model file can describe one.
    """

    built_in: ClassVar[dict[str, type[Part]]] = {}
    alias: ClassVar[str | None] = None  # the part's usual name, where that is not its class name in snake case
    file_name: ClassVar[str]  # its name in a model file: the class name, unless another part has that

    def __init_subclass__(cls) -> None:
        cls.file_name = vars(cls).get("file_name", cls.__name__)
        if cls.__module__.startswith("slopewise.") and not cls.__name__.startswith("_"):
            Part.built_in[cls.file_name] = cls

    @classmethod
    def declared(cls) -> tuple[dataclasses.Field[Any], ...]:
        return dataclasses.fields(cls) if hasattr(cls, "__dataclass_fields__") else ()  # type: ignore[arg-type]

    def fields(self) -> dict[str, Any]:
        """The constructor's arguments; and for a user's part that is no dataclass, its attributes."""
        declared = self.declared()
        own = {} if self.is_built_in() else vars(self)
        return {each.name: getattr(self, each.name) for each in declared} | own

    @classmethod
    def is_built_in(cls) -> bool:
        return Part.built_in.get(cls.file_name) is cls

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """The part with these fields, checked as its constructor would. A field left out takes its default."""
        declared = cls.declared()
        known = {
            each.name: each.default_factory() if callable(each.default_factory) else each.default for each in declared
        }
        part = object.__new__(cls)
        for name, value in (known | fields).items():
            if name not in known and cls.is_built_in():
                raise ValueError(f"{cls.__name__} has no argument {name!r}. {suggestion(name, known)}")
            if value is dataclasses.MISSING:
                raise ValueError(f"{cls.__name__} needs the argument {name!r}.")
            object.__setattr__(part, name, value)
        part.__post_init__()
        return part

    def __post_init__(self) -> None:
        """Check the fields."""

    @classmethod
    def resolve(cls, value: Any, argument: str) -> Self:
        """`value` if it is a part of this kind, or else the part that it names, at its defaults."""
        if isinstance(value, cls):
            return value
        if isinstance(value, type) and issubclass(value, cls):
            raise ValueError(f"{argument} is the class {value.__name__}. Call it: {value.__name__}().")
        names = {
            part.alias or re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", part.__name__).lower(): part
            for part in Part.built_in.values()
            if issubclass(part, cls) and "__dataclass_fields__" in vars(part)
        }
        for name, part in names.items():
            if isinstance(value, str) and _plain(value) in (_plain(name), _plain(part.__name__)):
                return part.from_fields({})
        raise ValueError(f"{argument} cannot be {value!r}. {suggestion(value, names)}")
