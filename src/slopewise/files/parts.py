"""What losses, penalties, optimisers, schedules and layers have in common: a name, and a plain description."""

from __future__ import annotations

import dataclasses
import re
from typing import Any, ClassVar, Self

from slopewise.errors import suggestion
from slopewise.files import names


def _plain(name: str) -> str:
    return re.sub("[-_ ]", "", name).lower()


class Part:
    """An immutable description: a frozen dataclass.

    An argument can name one of our own parts, and a model file knows it by its entry in `names`.
    """

    alias: ClassVar[str | None] = None  # the part's usual name, where that is not its class name in snake case

    @classmethod
    def declared(cls) -> tuple[dataclasses.Field[Any], ...]:
        return dataclasses.fields(cls) if hasattr(cls, "__dataclass_fields__") else ()  # type: ignore[arg-type]

    def fields(self) -> dict[str, Any]:
        """The constructor's arguments; and for a user's part that is no dataclass, its attributes."""
        declared = self.declared()
        own = {} if self.is_built_in() else vars(self)
        return {each.name: getattr(self, each.name) for each in declared} | own

    def saved_fields(self) -> dict[str, object]:
        """Those that go into a model file."""
        return self.fields()

    @classmethod
    def is_built_in(cls) -> bool:
        return names.saved_name(cls) is not None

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

    def __getstate__(self) -> dict[str, object]:
        return names.to_saved(type(self), vars(self))

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(names.from_saved(type(self), state))

    @classmethod
    def resolve(cls, value: object, argument: str) -> Self:
        """`value` if it is a part of this kind, or else the part that it names, at its defaults."""
        if isinstance(value, cls):
            return value
        if isinstance(value, type) and issubclass(value, cls):
            raise ValueError(f"{argument} is the class {value.__name__}. Call it: {value.__name__}().")
        choices = {_usual_name(part): part for part in cls.built_in_kinds()}
        for name, part in choices.items():
            if isinstance(value, str) and _plain(value) in (_plain(name), _plain(part.__name__)):
                return part.from_fields({})
        raise ValueError(f"{argument} cannot be {value!r}. {suggestion(value, choices)}")

    @classmethod
    def built_in_kinds(cls) -> list[type[Self]]:
        """Our own parts of this kind, as far as they have been imported."""
        kinds = [cls] if cls.is_built_in() else []
        for subclass in cls.__subclasses__():
            kinds += subclass.built_in_kinds()
        return kinds


def _usual_name(part: type[Part]) -> str:
    return part.alias or re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", part.__name__).lower()
