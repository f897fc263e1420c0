"""Columns of dates and times: a trend, with calendar and cyclic features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from slopewise.data import dates, surprises
from slopewise.data.amounts import LEAST_AGAINST
from slopewise.data.cells import AmbiguityError, Cells
from slopewise.data.schema.columns import RULES, NumericColumn
from slopewise.data.spelling import name_key
from slopewise.data.surprises import Surprise
from slopewise.errors import notify

if TYPE_CHECKING:
    from slopewise.onnx.graph import Graph, Tensor

DAY = 86_400.0
WAVE_DIGITS = 8


@dataclass(frozen=True)
class DateColumn(NumericColumn):
    """Features that did not vary in training are left out."""

    date_format: str | None = None
    features: tuple[str, ...] = ("time",)
    has_strays: bool = False
    last_year: int | None = None  # the latest that two digits stand for
    has_zones: bool | None = None
    kind = "date"

    @classmethod
    def fit(cls, cells: Cells) -> Self:
        date_format = cells.date_format()
        last_year = dates.USUAL_LAST_YEAR if cells.is_datetime else dates.last_year_for(cells.distinct)
        seconds, strays = cells.seconds(date_format, last_year)
        if len(strays) and np.isnan(seconds).all():
            message = cells.describe(strays, "dates")
            if dates.has_named_zone(cells.series.iloc[strays[0]]):
                raise ValueError(message)
            raise ValueError(f"{message} Give their layout with --date-format.")
        if last_year != dates.USUAL_LAST_YEAR:
            notify(
                f"Column {cells.name!r} has years of two digits. They are taken for {last_year - 99} to {last_year}, "
                "since some would otherwise lie far in the future. If that is wrong, write all four digits."
            )
        known = np.unique(seconds[~np.isnan(seconds)])
        features = tuple(name for name, values in _calendar(known).items() if len(known) and np.ptp(values) > 1e-9)
        has_zones = 2 * _are_zoned(cells).sum() > np.isfinite(seconds).sum()
        found = date_format, features or ("time",), bool(len(strays)), last_year, bool(has_zones)
        return cls(str(cells.name), cells.missing, *found, rules=RULES)

    def _parse(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        if self.rules == 1:
            return cells.seconds(cells.date_format(self.date_format))
        return cells.seconds(self._format_for(cells), self.last_year)

    def _format_for(self, cells: Cells) -> str | None:
        """For cells such as 03/04/2025. Other cells never change training's order, but may show that it is in doubt."""
        given = cells.conventions.date_format_of(cells.name)
        if given or cells.is_datetime:
            return given
        day, month, either = dates.order_votes(cells.distinct)
        learned = self.date_format or ""
        if either is None:
            return self.date_format
        if "%d" not in learned or "%m" not in learned or learned.startswith("%Y"):  # so only this file can say
            found = cells.date_format()
            leader = "day" if found == dates.DAY_FIRST else "month"
            notify(f"In column {cells.name!r}, {either!r} is read with the {leader} first. If not, give --date-format.")
            return found
        is_day_first = learned.find("%d") < learned.find("%m")
        own, other = (day, month) if is_day_first else (month, day)
        if other:
            leader = "day" if is_day_first else "month"
            doubt = f"In column {cells.name!r}, {other!r} cannot have the {leader} first, as training's dates had."
            against = sum(any(dates.order_votes([cell])[:2]) for cell in cells.distinct)
            if not own and against >= LEAST_AGAINST:
                raise AmbiguityError(f"{doubt} Say how this file's {either!r} is meant, with --date-format.")
            notify(f"{doubt} {either!r} is still read so. If that is wrong, give --date-format.")
        return learned

    def read(self, cells: Cells) -> np.ndarray:
        seconds, strays = self._parse(cells)
        self._check_strays(cells, seconds, strays, "dates", self.has_strays)
        calendar = _calendar(seconds)
        return np.column_stack([calendar[name] for name in self.features])

    def report_surprises(self, cells: Cells, found: np.ndarray) -> None:
        if self.has_zones is None or "hour" not in self.features:
            return
        odd = np.flatnonzero((_are_zoned(cells) != self.has_zones) & ~np.isnan(found[:, 0]))
        if not len(odd):
            return
        what = (
            "with no time zone, where training's had one" if self.has_zones else "with a time zone, unlike training's"
        )
        advice = "A time with a zone is converted to UTC, and one without is taken as it is. Write both alike."
        surprises.report(Surprise(self.name, what, advice, repr(str(cells.series.iloc[odd[0]])), len(odd)))

    def output_names(self) -> list[str]:
        return [f"{self.name}: {feature}" for feature in self.features]

    def values(self, cells: Cells) -> np.ndarray:
        """Seconds since 1970."""
        return self._parse(cells)[0]

    def written(self, value: str | float) -> str:
        if pd.isna(value):
            return "missing"
        return str(pd.Timestamp(value, unit="s")).removesuffix(" 00:00:00")

    def _describe_range(self, values: np.ndarray) -> str:
        return f"{self.written(values.min())} to {self.written(values.max())}"

    def to_onnx(self, graph: Graph) -> Tensor:
        seconds = graph.input(self.name, np.float64, 1, about="seconds since 1970, or NaN")
        return graph.side_by_side(_onnx_calendar(seconds, self.features))


def _are_zoned(cells: Cells) -> np.ndarray:
    """For each row, whether it names a time zone, or did before `read_table` converted it."""
    if not cells.is_datetime:
        return cells.spread([dates.has_zone(cell) for cell in cells.distinct], False, bool)
    is_zoned = cells.series.dt.tz is not None or name_key(cells.name) in cells.conventions.zoned
    return cells.series.notna().to_numpy(bool) & is_zoned


def _calendar(seconds: np.ndarray) -> dict[str, np.ndarray]:
    days = np.floor(seconds / DAY)
    moments = pd.DatetimeIndex(np.where(np.isnan(days), np.datetime64("NaT"), np.nan_to_num(days).astype("M8[D]")))
    weekday = (days + 3) % 7
    time = seconds / DAY - days
    features = {
        "time": seconds / DAY,
        "day of month": moments.day.to_numpy(np.float64),
        "hour": 24 * time,
        "weekday": weekday,
        "weekend": np.floor(weekday / 5),
    }
    cycles = {"year": moments.day_of_year.to_numpy(np.float64) / 365.25, "week": weekday / 7, "day": time}
    for name, turns in cycles.items():
        # Rounded, or a tree could split between two cosines that differ only by this machine's last bit.
        features[f"sine of {name}"] = np.sin(2 * np.pi * turns).round(WAVE_DIGITS)
        features[f"cosine of {name}"] = np.cos(2 * np.pi * turns).round(WAVE_DIGITS)
    return features


def _onnx_calendar(seconds: Tensor, names: tuple[str, ...]) -> list[Tensor]:
    def over(x: Tensor, divisor: float) -> Tensor:
        return (x / divisor).apply("Floor")

    days = over(seconds, DAY)
    # The calendar repeats every 400 years, and is regular within them if a year starts in March.
    of_era = days + 719_468 - 146_097 * over(days + 719_468, 146_097)
    year = over(of_era - over(of_era, 1460) + over(of_era, 36_524) - over(of_era, 146_096), 365)
    since_march = of_era - (365 * year + over(year, 4) - over(year, 100))
    leaps = [over(year, each) - over(year - 1, each) for each in (4, 100, 400)]
    of_year = (since_march > 305).choose(since_march - 305, since_march + 60 + leaps[0] - leaps[1] + leaps[2])
    weekday = days + 3 - 7 * over(days + 3, 7)
    time = seconds / DAY - days
    features = {
        "time": seconds / DAY,
        "hour": 24 * time,
        "weekday": weekday,
        "weekend": over(weekday, 5),
        "day of month": since_march - over(153 * over(5 * since_march + 2, 153) + 2, 5) + 1,
    }
    for name, turns in (("year", of_year / 365.25), ("week", weekday / 7), ("day", time)):
        for wave, phase in ((f"sine of {name}", 0), (f"cosine of {name}", np.pi / 2)):
            if wave in names:
                scaled = (2 * np.pi * turns + phase).apply("Sin") * 10**WAVE_DIGITS
                features[wave] = scaled.apply("Round") / 10**WAVE_DIGITS
    return [features[name] for name in names]
