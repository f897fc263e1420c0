"""Complete a docstring, at import, from shared texts and from its signature.

Docstrings and shared texts are written alike, in Google's style. Where two describe one name, the nearer wins; or if
it begins with "...", it goes on where the other ends. An attribute's "..." may also stand for its property's docstring.
"""

from __future__ import annotations

import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeVar

Documented = TypeVar("Documented", bound=Callable[..., object])
Entries = Mapping[str, str]

GOES_ON = "..."
INDENT = "    "
WIDTH = 116
STARS: dict[object, str] = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
_HEADING = re.compile(r"^(Args|Attributes|Returns|Examples):\n", re.MULTILINE)
_NAME = re.compile(r"^    \**(\w+): ", re.MULTILINE)


@dataclass(frozen=True)
class Docstring:
    prose: str = ""
    arguments: Entries = field(default_factory=dict)
    attributes: Entries = field(default_factory=dict)
    returns: str = ""
    examples: str = ""

    def over(self, base: Docstring) -> Docstring:
        """The base's prose follows this one's. Its example comes first, as what this one's needs."""
        return Docstring(
            prose=f"{self.prose}\n\n{base.prose}".strip(),
            arguments=_merged(self.arguments, base.arguments),
            attributes=_merged(self.attributes, base.attributes),
            returns=self.returns or base.returns,
            examples=f"{base.examples}\n{self.examples}".strip("\n"),
        )

    def __str__(self) -> str:
        sections = {
            "Args": _listed(self.arguments),
            "Attributes": _listed(self.attributes),
            "Returns": self.returns,
            "Examples": self.examples,
        }
        return "\n\n".join([self.prose, *(f"{heading}:\n{body}" for heading, body in sections.items() if body)])


def shared(text: str, *bases: Docstring) -> Docstring:
    """A text, with what it takes from its bases. The nearest comes first."""
    prose, *parts = _HEADING.split(inspect.cleandoc(text))
    sections = {heading: body.rstrip() for heading, body in zip(parts[::2], parts[1::2], strict=True)}
    found = Docstring(
        prose=prose.strip(),
        arguments=_entries(sections.get("Args", "")),
        attributes=_entries(sections.get("Attributes", "")),
        returns=sections.get("Returns", ""),
        examples=sections.get("Examples", ""),
    )
    for base in bases:
        found = found.over(base)
    return found


def documented(*bases: Docstring) -> Callable[[Documented], Documented]:
    """Give a function or a class what these texts say of its arguments, each with its default."""

    def complete(thing: Documented) -> Documented:
        if sys.flags.optimize < 2:  # python -OO drops docstrings
            found = shared(thing.__doc__ or "", *bases)
            arguments = _arguments_of(thing, found.arguments)
            thing.__doc__ = str(replace(found, arguments=arguments, attributes=_attributes_of(thing, found.attributes)))
        return thing

    return complete


def _entries(body: str) -> dict[str, str]:
    _, *parts = _NAME.split(body)
    return {name: " ".join(text.split()) for name, text in zip(parts[::2], parts[1::2], strict=True)}


def _merged(near: Entries, far: Entries) -> dict[str, str]:
    merged = dict(near)
    for name, text in far.items():
        if name not in near:
            merged[name] = text
        elif near[name].startswith(GOES_ON):
            merged[name] = text + near[name].removeprefix(GOES_ON)
    return merged


def _arguments_of(thing: Callable[..., object], texts: Entries) -> dict[str, str]:
    parameters = [each for each in inspect.signature(thing).parameters.values() if each.name in texts]
    if isinstance(thing, type):  # a dataclass puts its bases' keywords first, where a reader wants its own
        places = {name: place for place, name in enumerate(texts)}
        parameters.sort(key=lambda each: places[each.name] if each.kind is each.KEYWORD_ONLY else -1)
    arguments = {}
    for each in parameters:
        text = texts[each.name]
        if each.default is not each.empty:
            text += " Default: `{}`.".format(repr(each.default).replace("'", '"'))
        arguments[STARS.get(each.kind, "") + each.name] = text
    return arguments


def _attributes_of(thing: object, texts: Entries) -> dict[str, str]:
    own = {name: getattr(thing, name).__doc__ for name, text in texts.items() if text.startswith(GOES_ON)}
    return _merged(texts, {name: " ".join(text.split()) for name, text in own.items()})


def _listed(entries: Entries) -> str:
    wrapper = textwrap.TextWrapper(WIDTH, INDENT, 2 * INDENT, break_on_hyphens=False)
    return "\n".join(wrapper.fill(f"{name}: {text}") for name, text in entries.items())
