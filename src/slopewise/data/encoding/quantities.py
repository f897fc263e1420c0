"""Numbers to predict, and their way to and from a model's scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from slopewise.data.encoding.scaling import moments
from slopewise.engine.formulas import losses
from slopewise.errors import counted
from slopewise.files.parts import Part

ROBUST_LOSSES = losses.Absolute, losses.Huber, losses.Quantile  # one wild target must not set their scale either
FAR = 5  # times the range of the middle four fifths: 13 deviations of normal values
NAMES_BY_POWER: dict[float | None, str] = {None: "log_target", 1: "The Poisson loss", 2: "The Gamma loss"}


class Link(NamedTuple):
    """How a regressor's predictions follow from its scores. It decides how they are measured and explained."""

    power: float | None = None  # of a loss that has a log link
    log_target: bool = False
    is_rate: bool = False  # it predicts for one unit of exposure

    @staticmethod
    def of(loss: losses.Loss, log_target: bool, is_rate: bool) -> Link:
        name = type(loss).__name__
        if isinstance(loss, losses.LogLink):
            if log_target:
                raise ValueError(f"The loss {name} has a log link of its own. Leave out log_target (--log-target).")
            return Link(loss.power, False, is_rate)
        if is_rate and not log_target:
            raise ValueError(
                f"An exposure needs a log link, and the loss {name} has none. Use poisson, tweedie or gamma."
            )
        return Link(None, log_target, is_rate)

    @property
    def is_logarithmic(self) -> bool:
        return self.log_target or self.power is not None

    def weights_for(self, exposure: np.ndarray) -> np.ndarray:
        """With log(exposure) added to its score, a total's loss is its rate's times this, plus a constant."""
        if self.power is None:
            return np.ones_like(exposure)
        weights: np.ndarray = exposure ** (2 - self.power)
        return weights

    def refuse_outside(self, y: np.ndarray, place_of: Callable[[int], str]) -> None:
        """Targets that the logarithm or the loss cannot take. NaN passes."""
        if not self.is_logarithmic:
            return
        numbers = as_numbers(y)
        takes_zero = self.power is not None and self.power < 2
        is_outside = numbers < 0 if takes_zero else numbers <= 0
        rows = np.flatnonzero(is_outside.any(axis=1))
        if not len(rows):
            return
        wanted = "counts or amounts from 0 up" if takes_zero else "amounts above 0"
        message = f"{NAMES_BY_POWER.get(self.power, 'The Tweedie loss')} is for {wanted}, but the target is "
        message += f"{numbers[is_outside][0]:g} {place_of(int(rows[0]))}"
        if len(rows) > 1:
            message += f", and outside that range in {counted(len(rows) - 1, 'other row')}"
        advice = " For amounts that can be 0, use the loss tweedie." if np.nanmin(numbers) == 0 else ""
        raise ValueError(f"{message}.{advice}")


def as_numbers(y: np.ndarray) -> np.ndarray:
    try:
        numbers = np.where(pd.isna(y), np.nan, y).astype(np.float64) if y.dtype == object else y.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"A regressor's targets must be numbers ({error}). To predict labels, use a classifier."
        ) from None
    return numbers.reshape(len(y), -1)


def per_exposure(y: np.ndarray, exposure: np.ndarray | None) -> np.ndarray:
    if exposure is None:
        return y
    rates: np.ndarray = as_numbers(y) / exposure[:, None]
    return rates.reshape(y.shape)


def times_exposure(rates: np.ndarray, exposure: np.ndarray | None) -> np.ndarray:
    """`rates` may have any number of axes, of which the first is the rows."""
    if exposure is None:
        return rates
    totals: np.ndarray = (rates.T * exposure).T
    return totals


def without_far_values(numbers: np.ndarray) -> np.ndarray:
    """Each column, with any value that lies very far from most others brought back to that distance."""
    low, middle, high = np.quantile(numbers, (0.1, 0.5, 0.9), axis=0)
    reach = np.where(high > low, FAR * (high - low), np.inf)
    return np.clip(numbers, middle - reach, middle + reach)


@dataclass(frozen=True, eq=False)
class Quantities(Part):
    """The model learns (y - centre) / scale, where y is first divided by any exposure, and may be a logarithm."""

    centre: np.ndarray
    scale: np.ndarray
    is_vector: bool  # whether y had one axis
    log_target: bool = False
    is_rate: bool = False

    def __post_init__(self) -> None:
        if not self.centre.shape == self.scale.shape == (len(self.centre),):
            raise ValueError("the targets' centres and scales do not fit together")

    @staticmethod
    def fit(
        y: np.ndarray,
        loss: losses.Loss,
        standardize: bool,
        link: Link | None = None,
        weights: np.ndarray | None = None,
    ) -> Quantities:
        """Targets are standardised only as far as the loss's minimiser then holds. Under an exposure, y is a rate."""
        link = link or Link.of(loss, log_target=False, is_rate=False)
        numbers = as_numbers(y)
        if link.log_target:
            numbers = np.log(numbers)
        centre, scale, _ = moments(without_far_values(numbers) if isinstance(loss, ROBUST_LOSSES) else numbers)
        if standardize and link.power is not None and (link.power > 1 or link.is_rate):  # only counts have no unit
            centre = np.zeros_like(centre)
            scale = np.average(numbers, axis=0, weights=weights)
        elif not standardize or type(loss) not in (losses.Squared, losses.Absolute, losses.Huber, losses.Quantile):
            centre = np.zeros_like(centre)
            scale = np.ones_like(scale)
        elif isinstance(loss, losses.Huber):
            scale[:] = scale.max()  # one delta serves all targets
        return Quantities(centre, np.where(scale > 0, scale, 1.0), y.ndim == 1, link.log_target, link.is_rate)

    def link_under(self, loss: losses.Loss) -> Link:
        return Link.of(loss, self.log_target, self.is_rate)

    def relative(self) -> Quantities:
        """Only the others' scales are brought to that of the largest target."""
        return replace(self, centre=np.zeros_like(self.centre), scale=self.scale / self.scale.max())

    @property
    def outputs(self) -> int:
        return len(self.centre)

    def encode(self, y: np.ndarray, known: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        numbers = as_numbers(y)
        if numbers.shape[1] != self.outputs:
            raise ValueError(f"y has {numbers.shape[1]} targets, but the model was first fitted to {self.outputs}.")
        with np.errstate(all="ignore"):
            targets: np.ndarray = np.where(known[:, None], self._scaled(numbers), 0).astype(dtype, order="C")
        if not np.isfinite(targets).all():
            raise ValueError("y holds infinity, or a number too large for float32.")
        return targets

    def _scaled(self, numbers: np.ndarray) -> np.ndarray:
        if self.log_target:
            numbers = np.log(numbers)
        scaled: np.ndarray = (numbers - self.centre) / self.scale
        return scaled

    def scores_for(self, predictions: np.ndarray, loss: losses.Loss) -> np.ndarray:
        """The inverse of `predict`, for one of our own losses."""
        scaled = self._scaled(as_numbers(predictions))
        if isinstance(loss, losses.LogLink):
            return np.log(np.maximum(scaled, 1e-300))
        return scaled

    def strata(self, targets: np.ndarray) -> None:
        return None

    def decode(self, targets: np.ndarray) -> np.ndarray:
        numbers = targets * self.scale + self.centre
        if self.log_target:
            numbers = np.exp(numbers)
        return numbers[:, 0] if self.is_vector else numbers

    def predict(self, scores: np.ndarray, loss: losses.Loss) -> np.ndarray:
        return self.decode(loss.prediction(np, scores.astype(np.float64)))

    def usual_score(self, predictions: np.ndarray, targets: np.ndarray, weights: np.ndarray | None) -> float:
        """R squared, averaged over the targets."""
        targets = targets.astype(np.float64)
        error = np.average((predictions - targets) ** 2, axis=0, weights=weights)
        spread = np.average((targets - np.average(targets, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
        return float(np.mean(1 - error / np.where(spread > 0, spread, 1)))

    def adapt(self, loss: losses.Loss) -> losses.Loss:
        """Huber's delta is in the units of y, or of its logarithm."""
        return replace(loss, delta=loss.delta / float(self.scale[0])) if type(loss) is losses.Huber else loss
