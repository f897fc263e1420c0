"""From options as they are typed to the workflows' keywords."""

from __future__ import annotations

from typing import TypedDict, TypeVar

Number = TypeVar("Number", int, float)


class ReadingKeywords(TypedDict):
    missing: dict[str, list[str]]
    not_missing: dict[str, list[str]]
    date_format: dict[str, str]
    decimal: dict[str, str]
    sheet: str | None
    header: bool | None
    encoding: str | None
    skip_rows: int | None


def _pairs(items: list[str] | None) -> list[tuple[str, str]]:
    """Of COLUMN=VALUE. With no column in front the name is "", which stands for every column."""
    pairs = []
    for item in items or ():
        name, _, value = item.rpartition("=")
        pairs.append((name, value))
    return pairs


def _lists(items: list[str] | None) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for name, value in _pairs(items):
        lists.setdefault(name, []).append(value)
    return lists


def reading(
    missing: list[str] | None,
    not_missing: list[str] | None,
    date_format: list[str] | None,
    decimal: list[str] | None,
    sheet: str | None,
    header: bool | None,
    encoding: str | None,
    skip_rows: int | None,
) -> ReadingKeywords:
    return ReadingKeywords(
        missing=_lists(missing),
        not_missing=_lists(not_missing),
        date_format=dict(_pairs(date_format)),
        decimal=dict(_pairs(decimal)),
        sheet=sheet,
        header=header,
        encoding=encoding,
        skip_rows=skip_rows,
    )


def kinds(typed: list[str] | None) -> dict[str, str]:
    for item in typed or ():
        if "=" not in item:
            raise ValueError(f"--kind takes COLUMN=KIND, such as zip=category, not {item!r}.")
    return {name: kind.strip().lower() for name, kind in _pairs(typed)}


def directions(typed: list[str] | None) -> dict[str, int] | None:
    found = {}
    for item, (name, value) in zip(typed or (), _pairs(typed), strict=True):
        if not name or value not in ("1", "+1", "-1", "0"):
            raise ValueError(f"--monotonic takes COLUMN=1 or COLUMN=-1, not {item!r}.")
        found[name] = int(value)
    return found or None


def threshold(typed: str | None) -> float | str | None:
    if typed is None:
        return None
    return (
        "auto"
        if typed.lower() == "auto"
        else _number(typed, f"--threshold takes a probability or auto, not {typed!r}.")
    )


def costs(typed: list[str] | None) -> dict[str, float] | None:
    found = {}
    for item, (name, value) in zip(typed or (), _pairs(typed), strict=True):
        refusal = f"--cost takes MISTAKE=AMOUNT, such as false_negative=20, not {item!r}."
        if not name:
            raise ValueError(refusal)
        found[name.strip().lower().replace("-", "_")] = _number(value, refusal)
    return found or None


def _number(typed: str, refusal: str) -> float:
    try:
        return float(typed)
    except ValueError:
        raise ValueError(refusal) from None


def word(typed: str | None) -> str | None:
    """None, if "none" was typed."""
    return None if typed is None or typed.lower() == "none" else typed


def switchable(typed: str | None) -> str | None:
    """Of an option that "none" turns off, and that is otherwise left to the recipe."""
    return "auto" if typed is None else word(typed)


def or_auto(typed: Number | None) -> Number | str:
    return "auto" if typed is None else typed


def whole_or_word(typed: str | None) -> int | str | None:
    if typed is not None and typed.removeprefix("-").isdecimal():
        return int(typed)
    if typed is not None and typed.lower() == "all":
        return True
    return typed


def number_or_word(typed: str | None) -> float | str | None:
    if typed is not None and typed.removeprefix("-").replace(".", "", 1).isdecimal():
        return float(typed)
    return typed


def learning_rate(typed: str | None) -> float | str | None:
    if typed is None or typed.lower() == "find":
        return typed and "find"
    try:
        return float(typed)
    except ValueError:
        raise ValueError(f"--learning-rate takes a number or find, not {typed!r}.") from None


def augmentation(typed: str | None) -> str | bool | None:
    """The word "all" is the estimator's True, its usual augmentation."""
    return True if typed is not None and typed.lower() == "all" else switchable(typed)
