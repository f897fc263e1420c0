"""Winograd's minimal filtering, F(2, 3) and F(4, 3), at 0, infinity, and either ±1 or ±NEAR and ±FAR.

Along one axis, y = A'(G g * B'd) for inputs d and a filter g. An image applies each transform along both axes.
The filter's gradient is the transpose: G'(A dy * B'd).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from slopewise.engine.jit.vectors import Vector

Line = Sequence[Vector]
Transform = Callable[[Line], Line]

# These magnify rounding half as much as the usual ±1 and ±2 do: four times the direct product's, in all.
NEAR = math.sqrt(0.5)
FAR = math.sqrt(2)
# One over the product of a point's differences from the other finite ones.
NEAR_SCALE = 1 / (2 * NEAR**2 * (NEAR**2 - FAR**2))
FAR_SCALE = 1 / (2 * FAR**2 * (FAR**2 - NEAR**2))


def of_input(d: Line) -> Line:
    """B'd."""
    if len(d) == 4:
        return d[0] - d[2], d[1] + d[2], d[2] - d[1], d[3] - d[1]
    near_even = d[4] - FAR**2 * d[2]
    near_odd = d[3] - FAR**2 * d[1]
    far_even = d[4] - NEAR**2 * d[2]
    far_odd = d[3] - NEAR**2 * d[1]
    return (
        d[0] + d[4] - (NEAR**2 + FAR**2) * d[2],
        near_even + NEAR * near_odd,
        near_even - NEAR * near_odd,
        far_even + FAR * far_odd,
        far_even - FAR * far_odd,
        d[1] + d[5] - (NEAR**2 + FAR**2) * d[3],
    )


def of_output(m: Line) -> Line:
    """A'm."""
    total, difference = m[1] + m[2], m[1] - m[2]
    if len(m) == 4:
        return m[0] + total, difference + m[3]
    far_total, far_difference = m[3] + m[4], m[3] - m[4]
    return (
        m[0] + total + far_total,
        NEAR * difference + FAR * far_difference,
        NEAR**2 * total + FAR**2 * far_total,
        m[5] + NEAR**3 * difference + FAR**3 * far_difference,
    )


def of_output_gradient(y: Line) -> Line:
    """A y."""
    if len(y) == 2:
        return y[0], y[0] + y[1], y[0] - y[1], y[1]
    near_even = y[0] + NEAR**2 * y[2]
    near_odd = y[1] + NEAR**2 * y[3]
    far_even = y[0] + FAR**2 * y[2]
    far_odd = y[1] + FAR**2 * y[3]
    return (
        y[0],
        near_even + NEAR * near_odd,
        near_even - NEAR * near_odd,
        far_even + FAR * far_odd,
        far_even - FAR * far_odd,
        y[3],
    )


def of_filter(g: Line, tile: int) -> Line:
    """G g."""
    if tile == 2:
        ends = g[0] + g[2]
        return g[0], 0.5 * (ends + g[1]), 0.5 * (ends - g[1]), g[2]
    near = NEAR_SCALE * g[0] + NEAR_SCALE * NEAR**2 * g[2]
    far = FAR_SCALE * g[0] + FAR_SCALE * FAR**2 * g[2]
    return (
        g[0],
        near + NEAR_SCALE * NEAR * g[1],
        near - NEAR_SCALE * NEAR * g[1],
        far + FAR_SCALE * FAR * g[1],
        far - FAR_SCALE * FAR * g[1],
        g[2],
    )


def of_filter_gradient(u: Line) -> Line:
    """G'u."""
    if len(u) == 4:
        total = 0.5 * (u[1] + u[2])
        return u[0] + total, 0.5 * (u[1] - u[2]), total + u[3]
    near = u[1] + u[2]
    far = u[3] + u[4]
    return (
        u[0] + NEAR_SCALE * near + FAR_SCALE * far,
        NEAR_SCALE * NEAR * (u[1] - u[2]) + FAR_SCALE * FAR * (u[3] - u[4]),
        u[5] + NEAR_SCALE * NEAR**2 * near + FAR_SCALE * FAR**2 * far,
    )
