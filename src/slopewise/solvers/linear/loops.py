"""The native loops of the linear solvers. A matrix is (values, starts, indices), with no indices if it is dense."""

from __future__ import annotations

import numpy as np

from slopewise.engine.jit.intrinsics import call, prefetch
from slopewise.engine.jit.loops import compiled

native = compiled(error_model="numpy", fastmath={"reassoc", "contract"})
Array = np.ndarray
SETTLED = 0.03  # of the first sweep's largest push; finer work is wasted until the rows set aside are seen again
OVER_RELAXATION = 1.25  # a kink's slopes creep towards their optimum, so each step goes a little too far
PREFETCHED = 512  # numbers of a row; the hardware follows a longer one by itself


@native
def _dot(values: Array, starts: Array, indices: Array | None, row: int, vector: Array) -> float:
    total = 0.0
    start = starts[row]
    for at in range(start, starts[row + 1]):
        total += values[at] * vector[at - start if indices is None else indices[at]]
    return total


@native
def _add(values: Array, starts: Array, indices: Array | None, row: int, factor: float, vector: Array) -> None:
    start = starts[row]
    for at in range(start, starts[row + 1]):
        vector[at - start if indices is None else indices[at]] += factor * values[at]


@native
def _ask_for(values: Array, starts: Array, indices: Array | None, row: int) -> None:
    start = np.int64(starts[row])
    for at in range(start, min(np.int64(starts[row + 1]), start + PREFETCHED), 16):
        prefetch(values, at)
        prefetch(values, at + 8)
        if indices is not None:
            prefetch(indices, at)


@native
def row_squares(values: Array, starts: Array) -> Array:
    squares = np.empty(len(starts) - 1)
    for row in range(len(squares)):
        squares[row] = _dot(values, starts, None, row, values[starts[row] :])
    return squares


@native
def _shrunk(value: float, amount: float) -> float:
    return value - amount if value > amount else value + amount if value < -amount else 0.0


@native
def add_sparse_gram(values: Array, starts: Array, indices: Array, rows: Array, curvatures: Array, gram: Array) -> None:
    """The upper triangle only, so each row's indices must be in order."""
    last = len(gram) - 1
    for number in range(len(rows)):
        stop = starts[rows[number] + 1]
        for at in range(starts[rows[number]], stop):
            factor = curvatures[number] * values[at]
            line = indices[at]
            gram[line, last] += factor
            for other in range(at, stop):
                gram[line, indices[other]] += factor * values[other]
        gram[last, last] += curvatures[number]


@native
def sweep_gram(gram: Array, gradient: Array, weights: Array, l1: float, accuracy: float, sweeps: int) -> None:
    """Coordinate descent on a quadratic plus l1, until a sweep gains less than `accuracy` of the total."""
    total = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for j in range(len(weights)):
            if gram[j, j] > 0:
                change = _shrunk(weights[j] * gram[j, j] - gradient[j], l1) / gram[j, j] - weights[j]
                if change != 0:
                    weights[j] += change
                    gain += gram[j, j] * change * change
                    for other in range(len(weights)):
                        gradient[other] += change * gram[j, other]
        total += gain
        if gain <= accuracy * total:
            break


@native
def sweep_columns(
    values: Array, starts: Array, indices: Array, curvatures: Array, gradient: Array, weights: Array,
    l1: float, l2: float, has_bias: bool, accuracy: float, sweeps: int,
) -> Array:  # fmt: skip
    """Like `sweep_gram`, from compressed columns, and with the bias kept at its best. Returns the scores' change."""
    count = len(weights) - 1
    whole = curvatures.sum()
    bent = np.empty_like(values)
    sums = np.zeros(count)
    squares = np.zeros(count)
    for j in range(count):
        for at in range(starts[j], starts[j + 1]):
            bent[at] = values[at] * curvatures[indices[at]]
            if has_bias:
                sums[j] += bent[at]
            squares[j] += bent[at] * values[at]
    moved = np.zeros(len(curvatures))
    first = weights.copy()
    bias = -gradient[count] / whole
    total = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for j in range(count):
            curve = max(squares[j] - sums[j] * sums[j] / whole, 1e-10 * squares[j]) + l2
            slope = gradient[j] + _dot(bent, starts, indices, j, moved) + bias * sums[j] + l2 * (weights[j] - first[j])
            change = _shrunk(weights[j] * curve - slope, l1) / curve - weights[j] if curve > 0 else 0.0
            if change != 0:
                weights[j] += change
                bias -= change * sums[j] / whole
                gain += curve * change * change
                _add(values, starts, indices, j, change, moved)
        total += gain
        if gain <= accuracy * total:
            break
    weights[count] += bias
    for row in range(len(moved)):
        moved[row] += bias
    return moved


@native
def _logistic_share(score: float, share: float, curve: float) -> float:
    """The a in (0, 1) with logit(a) = score - curve (a - share), by Newton's method within a bracket."""
    low = score - curve * (1 - share)
    high = score + curve * share
    logit = score
    for _ in range(30):
        found = 1 / (1 + np.exp(-logit))
        miss = logit - score + curve * (found - share)
        if abs(miss) < 1e-6:
            break
        low, high = (low, logit) if miss > 0 else (logit, high)
        logit -= miss / (1 + curve * found * (1 - found))
        logit = logit if low < logit < high else (low + high) / 2
    return found


@native
def sweep_rows(
    values: Array, starts: Array, indices: Array | None, squares: Array, pulls: Array, positions: Array, lows: Array,
    highs: Array, softness: float, is_logistic: bool, bias_square: float, slopes: Array, weights: Array, visits: int,
    seed: int,
) -> None:  # fmt: skip
    """Dual coordinate descent in random order, which keeps weights = -sum(pulls slopes x).

    A row that is pushed against its bound harder than any row was out of place in the last sweep is set aside.
    """
    order = np.arange(len(slopes))
    count = len(slopes)
    limit = np.inf
    state = np.uint64(seed)
    bias = weights[-1]
    imbalance = 0.0
    enough = 0.0
    stretch = 1.0 if softness else OVER_RELAXATION
    for row in range(count):
        imbalance += pulls[row] * slopes[row]
    while visits > 0 and limit > enough:
        for at in range(count):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = np.int64((state >> np.uint64(32)) * np.uint64(at + 1) >> np.uint64(32))
            order[at], order[other] = order[other], order[at]
        kept = 0
        largest = 0.0
        for at in range(count):
            row = order[at]
            _ask_for(values, starts, indices, order[min(at + 2, count - 1)])
            slope = slopes[row]
            push = _dot(values, starts, indices, row, weights) + bias - positions[row] - softness * slope
            is_held = not is_logistic and ((slope == lows[row] and push < 0) or (slope == highs[row] and push > 0))
            if not is_held:
                curve = pulls[row] * (squares[row] + bias_square) + softness + 1e-300
                if is_logistic:
                    sign = lows[row] + highs[row]
                    slopes[row] = sign * _logistic_share(sign * push, sign * slope, curve)
                else:
                    slopes[row] = min(max(slope + stretch * push / curve, lows[row]), highs[row])
                change = pulls[row] * (slopes[row] - slope)
                largest = max(largest, abs(push))
                _add(values, starts, indices, row, -change, weights)
                bias = bias - bias_square * change
                imbalance = imbalance + change
            if not is_held or abs(push) <= limit:
                order[kept] = row
                kept = kept + 1
        visits = visits - count - 16
        count = kept
        limit = largest
        enough = enough or SETTLED * largest
        weights[-1] = bias
        bias = bias - bias_square * imbalance


@native
def descend(
    values: Array, starts: Array, indices: Array | None, order: Array, targets: Array, shares: Array, rates: Array,
    size: int, l1: float, l2: float, has_bias: bool, formula: int, room: Array, weights: Array,
) -> None:  # fmt: skip
    """Minibatch steps on `weights`, which are (outputs, columns + 1), in time linear in the values stored.

    The l2 penalty shrinks one common `scale`. The l1 penalty is `owed` until a weight is next used, and stops at zero.
    """
    outputs = weights.shape[0]
    last = weights.shape[1] - 1
    scores = room[0]
    truth = room[1]
    slopes = room[2]
    scale = 1.0
    owed = 0.0
    paid = np.zeros(last)
    for step in range(len(rates)):
        rows = order[step * size : (step + 1) * size]
        for at in range(len(rows)):
            row = rows[at]
            if l1 > 0:
                for place in range(starts[row], starts[row + 1]):
                    j = np.int64(place - starts[row] if indices is None else indices[place])
                    for k in range(outputs):
                        weights[k, j] = _shrunk(weights[k, j], owed - paid[j])
                    paid[j] = owed
            for k in range(outputs):
                scores[k, at] = scale * _dot(values, starts, indices, row, weights[k]) + weights[k, last]
                truth[k, at] = targets[row, k]
        call(formula, (scores.ctypes.data, truth.ctypes.data, slopes.ctypes.data, len(rows), room.shape[2]))
        scale *= max(1 - rates[step] * l2, 1e-9)
        for at in range(len(rows)):
            for k in range(outputs):
                change = -rates[step] * shares[rows[at]] * slopes[k, at] / len(rows)
                if change != 0:
                    _add(values, starts, indices, rows[at], change / scale, weights[k])
                    weights[k, last] += change * has_bias
        owed += rates[step] * l1 / scale
        if scale < 1e-8 or step == len(rates) - 1:
            for j in range(last):  # type: ignore[assignment]
                for k in range(outputs):
                    weights[k, j] = scale * _shrunk(weights[k, j], owed - paid[j])
                paid[j] = 0
            scale = 1.0
            owed = 0.0
