"""A first layer that is measured from the images, and not learned."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from slopewise.docstrings.composing import documented
from slopewise.engine.program import Value, record
from slopewise.errors import check_whole
from slopewise.nn.layer import InputShapeError, Layer, Recorded
from slopewise.nn.scope import Scope
from slopewise.nn.windows import window_on

LEAST_VARIANCE = 5e-4  # is added to each direction's, so that one that holds only noise is not blown up
MEASURED_VALUES = 2**23  # of all the patches together


@documented()
@dataclass(frozen=True, repr=False)
class Whitening(Layer):
    """A fixed convolution onto the patches' main `directions`, each scaled to a variance of 1; and their negatives.

    Neighbouring pixels are nearly alike, which makes the first layers slow to learn. As a network's first layer, it
    is measured from the training images. The negatives keep what a ReLU after it would cut off.

    Args:
        directions: How many are kept, up to the values in a patch. The output has twice as many channels.
        size: A patch's side, in pixels.
        stride: How many pixels lie from one patch to the next.
    """

    directions: int
    size: int = 2
    stride: int = 1

    def __post_init__(self) -> None:
        for name in ("directions", "size", "stride"):
            check_whole(name, getattr(self, name))

    def forward(self, scope: Scope, x: Value) -> Recorded:
        window = window_on(x.shape, self.size, self.stride, 0)
        if self.directions > window.taps * x.shape.channels:
            raise InputShapeError(f"Its patches have only {window.taps * x.shape.channels} directions.")
        shape = *window.size, x.shape.channels, 2 * int(self.directions)
        weight = scope.parameter("weight", shape, role="statistic")
        y = record.convolution(x, weight, window)
        return y, lambda gradient: record.convolution_gradients(x, weight, gradient, window)[0]

    def count_images(self, example: tuple[int, int, int]) -> int:
        """How many `measured` needs."""
        height, width, channels = example
        return max(16, MEASURED_VALUES * self.stride**2 // (height * width * channels * self.size**2))

    def measured(self, images: np.ndarray) -> np.ndarray:
        """Its weights, for these inputs."""
        windows = sliding_window_view(images, (self.size, self.size), (1, 2))[:, :: self.stride, :: self.stride]
        patches = np.moveaxis(windows, 3, -1).reshape(-1, self.size**2 * images.shape[3]).astype(np.float64)
        # einsum sums in one order whatever the number of threads, where BLAS might not.
        variances, directions = np.linalg.eigh(np.einsum("ij,ik->jk", patches, patches) / len(patches))
        filters = (directions / np.sqrt(np.maximum(variances, 0) + LEAST_VARIANCE * (variances.mean() or 1)))[:, ::-1]
        kept = filters[:, : self.directions]
        return np.hstack([kept, -kept]).reshape(self.size, self.size, images.shape[3], -1)
