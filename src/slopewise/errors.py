"""The warnings and errors of our own, and the checks of arguments that every part shares."""

from __future__ import annotations

import difflib
import inspect
import math
import numbers
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar, cast

Value = TypeVar("Value")
Usual = TypeVar("Usual")


class Notice(UserWarning):
    """Something that the user should know about their data or result, though the work goes on.

    Examples:
        >>> import warnings
        >>> import slopewise as sw
        >>> with warnings.catch_warnings(record=True, action="always", category=sw.Notice) as caught:
        ...     model = sw.LinearRegressor(alpha=0.1).fit([[1], [2], [3], [4]], [1, 2, 3, float("nan")])
        >>> print(caught[0].message)
        1 of 4 rows have no target, and are left out.
    """


class DivergenceError(ValueError):
    """Training made the loss or the weights infinite or NaN.

    Examples:
        >>> import slopewise as sw
        >>> from sklearn.datasets import load_diabetes
        >>> model = sw.LinearRegressor(solver="gd", learning_rate=1000, alpha=0.1)
        >>> model.fit(*load_diabetes(return_X_y=True))  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        slopewise.errors.DivergenceError: ...
    """


MOST_NOTICES = 200
_is_quiet = ContextVar("is_quiet", default=False)
_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


@contextmanager
def collecting() -> Iterator[list[str]]:
    """A list that gains each different notice of this thread. They are given as warnings all the same."""
    notices: list[str] = []
    token = _collected.set(notices)
    try:
        yield notices
    finally:
        _collected.reset(token)


@contextmanager
def quietly() -> Iterator[None]:
    """Give no notices from this thread: a fold would only repeat what the fit on all rows has to say.

    A warning filter would silence every thread, and two threads would undo each other's.
    """
    token = _is_quiet.set(True)
    try:
        yield
    finally:
        _is_quiet.reset(token)


def is_quiet() -> bool:
    return _is_quiet.get()


def notify(message: str, category: type[Warning] = Notice) -> None:
    """Warn, in the name of the first caller outside this package."""
    if _is_quiet.get():
        return
    notices = _collected.get()
    if notices is not None and message not in notices and len(notices) < MOST_NOTICES:
        notices.append(message)
    package = str(Path(__file__).parent)
    wrapper = str(Path("sklearn", "callback"))  # it stands between the caller and `fit`
    level = 1
    frame = inspect.currentframe()
    while frame and (frame.f_code.co_filename.startswith(package) or wrapper in frame.f_code.co_filename):
        level += 1
        frame = frame.f_back
    warnings.warn(message, category, stacklevel=level)


def counted(number: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def suggestion(word: object, choices: Iterable[object], most: int = 25) -> str:
    """A sentence with the closest choice, or else a list of the choices."""
    names = {str(choice).casefold(): str(choice) for choice in choices}
    close = difflib.get_close_matches(str(word).casefold(), names, n=1, cutoff=0.7)
    if close:
        return f"Did you mean {names[close[0]]!r}?"
    listed = ", ".join(repr(name) for name in list(names.values())[:most])
    return f"The choices are {listed}{', ...' if len(names) > most else '.'}"


def check_choice(name: str, value: object, choices: Iterable[object]) -> None:
    choices = list(choices)
    if not any(value is choice or (isinstance(value, str) and value == choice) for choice in choices):
        raise ValueError(f"{name} cannot be {value!r}. {suggestion(value, choices)}")


def check_whole(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_number(name: str, value: object, low: float = 0, high: float = math.inf, ends: str = "[)") -> None:
    """Check that a number lies in an interval, whose `ends` are written as in mathematics."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if low < number < high or (number == low and ends[0] == "[") or (number == high and ends[1] == "]"):
            return
    raise ValueError(f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r}.")


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def given_or(value: Value | str, usual: Usual) -> Value | Usual:
    """An argument's value, or the usual one if it is "auto"."""
    if is_auto(value):
        return usual
    return cast(Value, value)
