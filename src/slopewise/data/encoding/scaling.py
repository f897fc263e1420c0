"""Scale numbers in float64, then narrow them to float32, a block at a time so that no second copy is ever held."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from slopewise.data.views import Numbers, SideBySide
from slopewise.errors import check_choice
from slopewise.files.parts import Part
from slopewise.host.forks import cached_property

SCALINGS = "standard", "minmax", "pca", "robust", None
BLOCK_NUMBERS = 2**15  # so that a block stays in cache between passes
LEAST_GATHERED_ROWS = 1024  # from separate columns, each of which costs a call
QUANTILE_ROWS = 100_000


def blocks_of(x: Numbers) -> Iterator[slice]:
    rows, columns = x.shape
    least = LEAST_GATHERED_ROWS if isinstance(x, SideBySide) else 16
    step = max(least, BLOCK_NUMBERS // max(columns, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def moments(x: Numbers, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean, standard deviation and whether it has gaps. Infinities give NaN."""
    # Sums about a typical value keep their digits, however large the offset is; the unit keeps squares in range.
    sample = x[:: max(1, len(x) // 64)].astype(np.float64)
    origin = np.nan_to_num(np.fmax.reduce(sample), posinf=0, neginf=0)
    unit = np.nan_to_num(origin - np.fmin.reduce(sample), posinf=0)
    unit = np.where((unit > 1e100) | ((unit < 1e-100) & (unit > 0)), unit, 1.0)
    sums, squares, counts = np.zeros((3, x.shape[1]))
    has_gaps = np.zeros(x.shape[1], bool)
    with np.errstate(all="ignore"):
        for rows in blocks_of(x):
            block = x[rows] - origin
            if (unit != 1).any():
                block /= unit
            shares = np.ones(len(block)) if weights is None else weights[rows]
            total = np.einsum("ij,i->j", block, shares)
            counts += shares.sum()
            if np.isnan(total).any():
                gaps = np.isnan(block)
                block[gaps] = 0
                has_gaps = has_gaps | gaps.any(axis=0)
                counts = counts - np.einsum("ij,i->j", gaps, shares)
                total = np.einsum("ij,i->j", block, shares)
            sums += total
            squares += np.einsum("ij,ij->j", block, block if weights is None else block * shares[:, None])
        counts = np.where(counts > 0, counts, 1)
        variance = squares / counts - (sums / counts) ** 2
        deviation = np.sqrt(np.where(variance < 1e-14 * squares / counts, 0, variance))
    return origin + sums / counts * unit, deviation * unit, has_gaps


def _plain_mean(x: Numbers) -> np.ndarray | None:
    """The mean in one fast pass, which is exact enough to fill a later gap with; or None if anything is not finite."""
    with np.errstate(all="ignore"):
        kind = x.dtype if x.dtype in (np.float32, np.float64) else np.dtype(np.float64)
        sums = [np.einsum("ij->j", x[at : at + 8192], dtype=kind) for at in range(0, len(x), 8192)]
        mean = np.array(sums, np.float64).sum(axis=0) / len(x)
    return mean if np.isfinite(mean).all() else None


def _reduced(function: np.ufunc, x: Numbers) -> np.ndarray:
    return functools.reduce(function, (function.reduce(x[rows]) for rows in blocks_of(x)))


@dataclass(frozen=True, eq=False)
class Scaler(Part):
    """(x - centre) factor, then a rotation if there is one. A gap takes its column's `fill` value first."""

    fill: np.ndarray
    centre: np.ndarray
    factor: np.ndarray
    rotation: np.ndarray | None = None

    @staticmethod
    def fit(x: Numbers, scaling: str | None, weights: np.ndarray | None = None) -> tuple[Scaler, np.ndarray]:
        """The scaler, and which columns have gaps."""
        check_choice("scaling", scaling, SCALINGS)
        if scaling is None and (mean := _plain_mean(x)) is not None:
            return Scaler(mean, np.zeros_like(mean), np.ones_like(mean)), np.zeros(len(mean), bool)
        fill, spread, has_gaps = moments(x, weights)
        centre = fill
        if scaling is None:
            centre = np.zeros_like(fill)
            spread = np.ones_like(fill)
        elif scaling == "minmax":
            centre = np.nan_to_num(_reduced(np.fmin, x).astype(np.float64))
            spread = np.nan_to_num(_reduced(np.fmax, x) - centre)
        elif scaling == "robust":
            sample = x[:: -(-len(x) // QUANTILE_ROWS)]
            for at in range(x.shape[1]):
                known = sample[:, at][~np.isnan(sample[:, at])].astype(np.float64)
                if len(known) and np.isfinite(spread[at]):
                    low, centre[at], high = np.quantile(known, (0.25, 0.5, 0.75))
                    spread[at] = high - low or np.ptp(known) / 2 or spread[at]
        scaler = Scaler(fill, centre, 1 / np.where(spread > np.finfo(float).tiny, spread, 1.0))
        return (scaler._whitened(x) if scaling == "pca" and np.isfinite(spread).all() else scaler), has_gaps

    def _whitened(self, x: Numbers) -> Scaler:
        covariance = np.zeros((x.shape[1], x.shape[1]))
        for start in range(0, len(x), 4096):
            block = self.apply(x[start : start + 4096])
            covariance += block.T @ block / len(x)
        variances, directions = (part[..., ::-1] for part in np.linalg.eigh(covariance))
        directions = directions * np.sign(directions[np.abs(directions).argmax(axis=0), np.arange(len(variances))])
        # A direction with no variance holds only rounding errors, which must not be blown up.
        gains = np.where(variances > 1e-10 * variances[0], 1 / np.sqrt(np.maximum(variances, 1e-300)), 0.0)
        return Scaler(self.fill, self.centre, self.factor, directions * gains)

    @cached_property
    def is_identity(self) -> bool:
        return self.rotation is None and not self.centre.any() and bool((self.factor == 1).all())

    def apply(self, block: np.ndarray) -> np.ndarray:
        """The scaled block, in float64."""
        scaled = block - self.centre
        gaps = np.isnan(scaled)
        if gaps.any():
            scaled = np.where(gaps, self.fill - self.centre, scaled)
        scaled *= self.factor
        return scaled if self.rotation is None else scaled @ self.rotation
