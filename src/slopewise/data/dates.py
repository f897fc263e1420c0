"""Dates and times as people type them."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from slopewise.data.spelling import tidy, words_of_name

DAY_FIRST = "%d/%m/%Y"
MONTH_FIRST = "%m/%d/%Y"
_YEAR_FIRST = re.compile(r"[12]\d{3}([-/.])\d\d?(\1\d\d?([T ,].*)?)|[12]\d{3}-[01]\d|[12]\d{7}T\d{4}.*")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2([12]\d{3}|\d\d)((?:,? .*)?)")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_NAMED = re.compile(
    rf"([a-z]{{3,9}},? )?(\d\d?(st|nd|rd|th|\.)?[- /]?{_MONTH}|{_MONTH}( \d\d?(st|nd|rd|th)?)?)"
    r",?[- /]?(\d{4}|\d\d)(,? .*)?",
    re.IGNORECASE,
)
_TIME = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?", re.IGNORECASE)
# Such as CST, which is one zone in Chicago and another in Beijing. Before 3.0, pandas would drop it and go on.
_NAMED_ZONE = re.compile(r".*\d:\d\d.*?[ \d](?!(UTC|GMT|Z|[AP]M?)$)[A-Z]{1,5}")
_ZONE = re.compile(r".*\d:\d\d.*?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)")
# As JavaScript writes it. dateutil would turn the offset's sign round, as POSIX does.
_FROM_GREENWICH = re.compile(r"(.*\d:\d\d(?: ?[AP]M)?) ?(?:GMT|UTC)(?:([+-])(\d\d?):?(\d\d)?)?(?: \(.*\))?")
_MONTH_AND_YEAR = re.compile(rf"({_MONTH})[- /']*(\d\d|[12]\d{{3}})", re.IGNORECASE)
_NUMBERED_MONTH = re.compile(r"(0?[1-9]|1[0-2])[-/]((?:19|20)\d\d)|((?:19|20)\d\d)/(0?[1-9]|1[0-2])")
_SHORT_YEAR = re.compile(rf"(.*{_MONTH}.*?[- /,])(\d\d)((?:,? \d\d?:.*)?)", re.IGNORECASE)
_FOREIGN = re.compile(r"\d\d?\.?[- /](de )?[^\W\d]{3,12}\.?[- /](de )?[12]\d{3}|[12]\d{3} ?[年년] ?\d\d? ?[月월].*")
_DOTTED = re.compile(r"\d\d?\.\d\d?\.\d\d?")
_DATE_NAME = re.compile(r"\b(dates?|datum|fecha|data|dt|day|dob|born|birth\w*)\b")
LONGEST = 80  # characters in any date
USUAL_LAST_YEAR = 2068  # as in C: of two digits, 69 is the first year of the 1900s
NEAR_FUTURE = 15  # years; a later date with two digits for its year is more likely a hundred years back
SERIAL_EPOCH = datetime.datetime(1899, 12, 30)  # a spreadsheet counts its days from here
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


def looks_like_date(cell: object) -> bool:
    if isinstance(cell, datetime.date | datetime.time | np.datetime64):
        return True
    text = tidy(cell)
    if len(text) > LONGEST:
        return False
    if match := _YEAR_LAST.fullmatch(text):
        low, high = sorted((int(match[1]), int(match[3])))
        return 1 <= low <= 12 and high <= 31
    return any(pattern.fullmatch(text) for pattern in (_YEAR_FIRST, _NAMED, _TIME))


def order_votes(cells: Iterable[object]) -> tuple[str | None, str | None, str | None]:
    """A cell that can only have the day first, one that can only have the month first, and one that could be either."""
    found: dict[str, str] = {}
    for cell in cells:
        if match := isinstance(cell, str) and _YEAR_LAST.fullmatch(tidy(cell)):
            first = int(match[1])
            second = int(match[3])
            if first != second and min(first, second) <= 12:
                found.setdefault("day" if first > 12 else "month" if second > 12 else "either", match[0])
    return found.get("day"), found.get("month"), found.get("either")


def _unambiguous(cell: object, day_first: bool) -> str | None:
    """The cell, rewritten so that it has one reading; or None if it is no date."""
    text = tidy(cell)
    if not looks_like_date(cell) or _NAMED_ZONE.fullmatch(text):
        return None
    if match := _YEAR_LAST.fullmatch(text):
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        year = match[4] if len(match[4]) == 4 else ("19" if match[4] >= "69" else "20") + match[4]
        return f"{year}-{month:0>2}-{day:0>2}{match[5].lstrip(',')}" if int(month) <= 12 else None
    return f"1970-01-01 {text}" if _TIME.fullmatch(text) else text


def is_date_name(name: object) -> bool:
    return bool(_DATE_NAME.search(words_of_name(name)))


def is_month_and_year(cell: object) -> bool:
    return bool(_NUMBERED_MONTH.fullmatch(tidy(cell)))


def is_foreign_date(cell: object) -> bool:
    """Whether it has a day, a month's name in some language, and a year."""
    return bool(_FOREIGN.fullmatch(tidy(cell)[:LONGEST]))


def are_versions(name: object, cells: Sequence[object]) -> bool:
    """Whether cells such as 1.2.10 are no dates. Those would be padded with zeros, or named as dates."""
    texts = [text for text in map(tidy, cells[:500]) if _DOTTED.fullmatch(text)]
    if not texts or 2 * len(texts) < min(len(cells), 500):
        return False
    if re.search(r"\b(version|ver|release|build|firmware)\b", words_of_name(name)):
        return True
    return not is_date_name(name) and any(len(text) < len("01.02.10") for text in texts)


def has_zone(cell: object) -> bool:
    if isinstance(cell, datetime.datetime):
        return cell.tzinfo is not None
    text = tidy(cell)[:LONGEST]
    return bool(_ZONE.fullmatch(text) or _FROM_GREENWICH.fullmatch(text))


def has_named_zone(cell: object) -> bool:
    return looks_like_date(cell) and bool(_NAMED_ZONE.fullmatch(tidy(cell)))


def short_year_of(cell: object) -> int | None:
    """The year, if only its last two digits are written."""
    if not isinstance(cell, str):
        return None
    text = tidy(cell)[:LONGEST]
    numbered = _YEAR_LAST.fullmatch(text)
    if numbered:
        return int(numbered[4]) if len(numbered[4]) == 2 else None
    named = None if re.search(r"\d{4}", text.partition(":")[0]) else _SHORT_YEAR.fullmatch(text)
    return int(named[3]) if named else None


def last_year_for(cells: Iterable[object]) -> int:
    """The latest year that two digits stand for in these cells: this one, if the usual rule gives far later ones."""
    today = datetime.date.today().year
    years = (_full_year(year, USUAL_LAST_YEAR) for year in map(short_year_of, cells) if year is not None)
    return today if any(year > today + NEAR_FUTURE for year in years) else USUAL_LAST_YEAR


def has_doubtful_years(cells: Sequence[object]) -> bool:
    """Whether the first release's rules would put some of these cells in a wrong year."""
    for cell in cells:
        year = short_year_of(cell)
        text = tidy(cell)
        if year is None or _YEAR_LAST.fullmatch(text):
            continue
        if year > USUAL_LAST_YEAR % 100 or _MONTH_AND_YEAR.fullmatch(text):
            return True
    return last_year_for(cells) != USUAL_LAST_YEAR


def _full_year(year: int, last_year: int) -> int:
    return last_year - (last_year - year) % 100


def _spelled_out(cell: object, day_first: bool, last_year: int) -> str | None:
    """Like `_unambiguous`, with more forms; and a cell that fits only the other order of day and month gets that."""
    text = tidy(cell)
    if match := len(text) <= LONGEST and _FROM_GREENWICH.fullmatch(text):
        cell = text = f"{match[1]} {match[2] or '+'}{match[3] or 0:0>2}:{match[4] or 0:0>2}"
    if re.fullmatch(r"(19|20)\d{6}", text):
        return f"{text[:4]}-{text[4:6]}-{text[6:]}"
    if re.fullmatch(r"[1-7]\d{4}(\.\d{1,20})?", text):
        return str(SERIAL_EPOCH + datetime.timedelta(seconds=round(float(text) * 86_400)))
    if match := _NUMBERED_MONTH.fullmatch(text):
        return f"{match[2] or match[3]}-{match[1] or match[4]:0>2}-01"
    if not looks_like_date(cell):
        return None
    year = short_year_of(cell)
    if match := _YEAR_LAST.fullmatch(text):
        if year is not None:
            text = f"{text[: match.start(4)]}{_full_year(year, last_year)}{match[5]}"
        return _unambiguous(text, day_first) or _unambiguous(text, not day_first)
    if year is not None and (match := _MONTH_AND_YEAR.fullmatch(text)):
        return f"1 {match[1]} {_full_year(year, last_year)}"
    if year is not None and (match := _SHORT_YEAR.fullmatch(text)):
        return _unambiguous(f"{match[1]}{_full_year(year, last_year)}{match[4]}", day_first)
    return _unambiguous(cell, day_first)


def seconds_of(moments: pd.Series) -> np.ndarray:
    """Seconds since 1970, with NaN for gaps. Times without a zone count as UTC."""
    return (pd.to_datetime(moments, utc=True) - _EPOCH).dt.total_seconds().to_numpy(np.float64, copy=True)


def read_dates(cells: Sequence[object], date_format: str | None, last_year: int | None = None) -> np.ndarray:
    """Seconds since 1970, with NaN where a cell is no date. `date_format` is tried first, and says which part leads.

    `last_year` is the latest that two digits can stand for. Without it, the rules are those of the first release.
    """
    layout = date_format or ""
    day_first = 0 <= layout.find("%d") < layout.find("%m")

    def rewritten(cell: object) -> str | None:
        return _unambiguous(cell, day_first) if last_year is None else _spelled_out(cell, day_first, last_year)

    seconds = np.full(len(cells), np.nan)
    for attempt in filter(None, (layout, "ISO8601", "mixed")):
        left = np.flatnonzero(np.isnan(seconds))
        texts = [tidy(cells[at]) if attempt == layout else rewritten(cells[at]) for at in left.tolist()]
        # Before 3.0, pandas gives a time with no zone the offset of the cell before it.
        is_zoned = np.array([bool(text and _ZONE.fullmatch(text[:LONGEST])) for text in texts], bool)
        for chosen in (is_zoned, ~is_zoned):
            parsed = pd.to_datetime(pd.Series(texts, dtype=object)[chosen], format=attempt, errors="coerce", utc=True)
            seconds[left[chosen]] = seconds_of(parsed)
    return seconds
