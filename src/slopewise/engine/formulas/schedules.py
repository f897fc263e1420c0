"""Schedules: the factor by which `learning_rate` is multiplied as training goes on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from slopewise.docstrings.composing import documented
from slopewise.docstrings.parts import SCHEDULE
from slopewise.errors import check_number, check_whole
from slopewise.files.parts import Part

__all__ = ["Constant", "Cosine", "Exponential", "InverseTime", "OneCycle", "Plateau", "Schedule", "Step"]


@dataclass(frozen=True)
class _WarmedUp(Part):
    warmup: float = field(default=0.0, kw_only=True)

    def __post_init__(self) -> None:
        check_number("warmup", self.warmup)


@documented(SCHEDULE)
class Schedule(_WarmedUp, ABC):
    """The base of all schedules. One of your own defines `factor`."""

    @abstractmethod
    def factor(self, epoch: np.ndarray, epochs: int, losses: Sequence[float]) -> np.ndarray:
        """The factor after `epoch` epochs (a fraction, within one) out of `epochs`, given each past epoch's loss."""

    def factors(self, elapsed: np.ndarray, steps: int, epochs: int, losses: Sequence[float]) -> np.ndarray:
        """`factor` with the warm-up, for steps that begin after `elapsed` epochs of `steps` steps each."""
        rise = np.minimum((elapsed + 1 / steps) / self.warmup, 1) if self.warmup else 1
        return rise * self.factor(elapsed, epochs, losses)


@documented(SCHEDULE)
@dataclass(frozen=True)
class Constant(Schedule):
    """1 throughout."""

    def factor(self, epoch: np.ndarray, epochs: int, losses: Sequence[float]) -> np.ndarray:
        return np.ones_like(epoch)


@documented(SCHEDULE)
@dataclass(frozen=True)
class Step(Schedule):
    """Falls in steps.

    Args:
        every: How many epochs lie between two steps.
        decay: What each step multiplies by, up to 1.
    """

    every: int = 10
    decay: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("every", self.every)
        check_number("decay", self.decay, 0, 1, "(]")

    def factor(self, epoch: np.ndarray, epochs: int, losses: Sequence[float]) -> np.ndarray:
        return self.decay ** (epoch // self.every)


@documented(SCHEDULE)
@dataclass(frozen=True)
class Exponential(Schedule):
    """decay^epoch, falling smoothly.

    Args:
        decay: What each epoch multiplies by, up to 1.
    """

    decay: float = 0.95

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("decay", self.decay, 0, 1, "(]")

    def factor(self, epoch: np.ndarray, epochs: int, losses: Sequence[float]) -> np.ndarray:
        return self.decay**epoch


@documented(SCHEDULE)
@dataclass(frozen=True)
class InverseTime(Schedule):
    """(1 + decay epoch)^-power.

    Args:
        decay: How much each epoch adds to the base.
        power: How steeply it falls.
    """

    decay: float = 1.0
    power: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("decay", self.decay)
        check_number("power", self.power)

    def factor(self, epoch: np.ndarray, epochs: int, losses: Sequence[float]) -> np.ndarray:
        return (1 + self.decay * epoch) ** -self.power


def _glide(start: float, end: float, progress: np.ndarray) -> np.ndarray:
    return end + (start - end) * (1 + np.cos(np.pi * np.clip(progress, 0, 1))) / 2


@documented(SCHEDULE)
@dataclass(frozen=True)
class Cosine(Schedule):
    """Half a cosine wave, from 1 down to `final` at the last epoch. Past that, it begins again.

    Args:
        restarts: How many shorter waves come first, each half as long as the next. Early stopping can then choose
            among several settled models, and not only the last.
    """

    final: float = 0.0
    restarts: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("final", self.final, 0, 1, "[]")
        check_whole("restarts", self.restarts, 0)

    def factor(self, epoch: np.ndarray, epochs: int, losses: Sequence[float]) -> np.ndarray:
        clock = 1 + epoch / epochs % 1 * (2 ** (self.restarts + 1) - 1)
        return _glide(1, self.final, clock / 2 ** np.floor(np.log2(clock)) - 1)


@documented(SCHEDULE)
@dataclass(frozen=True)
class OneCycle(Schedule):
    """Rises to 1 and then falls, by half cosine waves.

    Args:
        peak: The share of the training after which it is 1.
        initial: The factor at the start, from 0 to 1.
    """

    peak: float = 0.3
    initial: float = 0.04
    final: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("peak", self.peak, 0, 1, "()")
        check_number("initial", self.initial, 0, 1, "[]")
        check_number("final", self.final, 0, 1, "[]")

    def factor(self, epoch: np.ndarray, epochs: int, losses: Sequence[float]) -> np.ndarray:
        progress = epoch / epochs % 1
        falling = _glide(1, self.final, (progress - self.peak) / (1 - self.peak))
        return np.where(progress < self.peak, _glide(self.initial, 1, progress / self.peak), falling)


@documented(SCHEDULE)
@dataclass(frozen=True)
class Plateau(Schedule):
    """Falls whenever the loss stalls: the validation loss where there is one, and otherwise the training loss.

    Args:
        patience: How many epochs in a row must fail to lower the loss.
        decay: What it then multiplies by, up to 1.
        tolerance: A fall counts only if it is larger than this, in the units of the loss.
    """

    patience: int = 5
    decay: float = 0.2
    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("patience", self.patience)
        check_number("decay", self.decay, 0, 1, "(]")
        check_number("tolerance", self.tolerance)

    def factor(self, epoch: np.ndarray, epochs: int, losses: Sequence[float]) -> np.ndarray:
        best, waited, drops = np.inf, 0, 0
        for loss in losses:
            best, waited = (loss, 0) if loss < best - self.tolerance else (best, waited + 1)
            if waited == self.patience:
                waited, drops = 0, drops + 1
        return np.full_like(epoch, self.decay**drops)
