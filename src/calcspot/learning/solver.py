"""The RBF SVMs of all folds of a cross-validation, solved together from a warm start.

It is sequential minimal optimisation with second-order pair selection (Fan, Chen and Lin, 2005), on the signed dual
weights. A held-out sample is one whose bounds are both zero, so its decision value comes with the gradient.
"""

import numpy as np
from numba import njit

_compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")

_LANES = 64  # working sets are padded to whole vector loops
_BARRED = np.float32(1e30)
_MAX_ROUNDS = 200
_STEPS_PER_SAMPLE = 30


@_compiled
def solve_folds(
    distances: np.ndarray,
    column: np.ndarray,
    column_sign: float,
    gamma: float,
    signs: np.ndarray,
    limits: np.ndarray,
    weights: np.ndarray,
    tolerance: float,
    max_errors: int,
    scratch: np.ndarray,
) -> tuple[int, np.ndarray, np.ndarray]:
    """Improve `weights` in place until each fold is optimal, or the held-out errors pass `max_errors`.

    Args:
        distances: Squared distances between the n samples, float32.
        column: One more feature, float32, whose squared differences are added to them, times `column_sign`.
        column_sign: 1 to add the feature, -1 to remove it, 0 for neither.
        gamma: The kernel is exp(-gamma * distance).
        signs: The classes, as 1 and -1.
        limits: For each fold and sample, C times its sign, or 0 if it is held out.
        weights: A feasible start for each fold, of the same shape.
        tolerance: The largest violation of optimality that may remain, as LIBSVM's.
        max_errors: Past this count the remaining folds are left unsolved.
        scratch: Room for (n + 64)² float32 values.

    Returns:
        The number of held-out errors, each sample's held-out decision value, and each fold's bias.
    """
    folds, count = weights.shape
    kernel = (distances, column, np.float32(column_sign), np.float32(gamma))
    gradients = np.empty((folds, count))
    gradients[:] = signs
    _subtract_rows(kernel, np.arange(count), weights, gradients)
    errors, decisions, biases = 0, np.zeros(count), np.zeros(folds)
    for fold in range(folds):
        biases[fold] = _solve(kernel, limits[fold], weights[fold], gradients[fold : fold + 1], tolerance, scratch)
        for sample in range(count):
            if limits[fold, sample] == 0:
                decisions[sample] = signs[sample] - gradients[fold, sample] + biases[fold]
                errors += (decisions[sample] > 0) != (signs[sample] > 0)
        if errors > max_errors:
            break
    return errors, decisions, biases


@_compiled
def add_feature(distances: np.ndarray, column: np.ndarray, column_sign: float) -> None:
    """Add a feature's squared differences to the distances, or with a sign of -1 remove them."""
    sign = np.float32(column_sign)
    for i in range(len(column)):
        row, own = distances[i], column[i]
        for j in range(len(column)):
            row[j] += sign * (column[j] - own) * (column[j] - own)


@_compiled
def _solve(
    kernel: tuple, limit: np.ndarray, weight: np.ndarray, gradients: np.ndarray, tolerance: float, scratch: np.ndarray
) -> float:
    """Solve one fold by rounds on the samples near its margin, and return its bias."""
    gradient, lower, upper = gradients[0], np.minimum(limit, 0), np.maximum(limit, 0)
    chosen = np.empty(len(weight), np.int64)
    for _ in range(_MAX_ROUNDS):
        highest, lowest, total, free = -1e30, 1e30, 0.0, 0
        for i in range(len(weight)):
            rises, falls = weight[i] < upper[i], weight[i] > lower[i]
            highest = max(highest, gradient[i] if rises else -1e30)
            lowest = min(lowest, gradient[i] if falls else 1e30)
            total += gradient[i] if rises & falls else 0.0
            free += rises & falls
        bias = total / free if free else (highest + lowest) / 2
        gap = highest - lowest
        if gap < tolerance:
            break
        reach, size = min(0.5 * gap, 0.1), 0
        for i in range(len(weight)):
            chosen[size] = i
            offset = gradient[i] - bias
            size += ((weight[i] < upper[i]) & (offset > -reach)) | ((weight[i] > lower[i]) & (offset < reach))
        active = chosen[:size]
        before = weight[active]
        after = before.copy()
        goal = max(0.9 * tolerance, 0.03 * gap)
        _optimise(kernel, active, gradient[active] - bias, lower[active], upper[active], after, goal, scratch)
        weight[active] = after
        _subtract_rows(kernel, active, (after - before).reshape(1, size), gradients)
    return bias


@_compiled
def _optimise(
    kernel: tuple,
    active: np.ndarray,
    start: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    weight: np.ndarray,
    tolerance: float,
    scratch: np.ndarray,
) -> None:
    """Move pairs of the active weights. The searches carry an index in a float's low bits, so that they vectorise."""
    size = len(active)
    padded = -(-size // _LANES) * _LANES
    mask = np.int32((1 << int(np.ceil(np.log2(padded)))) - 1)
    rows, known = scratch[: size * padded].reshape(size, padded), np.zeros(size, np.bool_)
    gradient, values, members = np.zeros(padded, np.float32), np.zeros(padded, np.float32), np.zeros(padded, np.uint32)
    gradient[:size], values[:size], members[:size] = start, kernel[1][active], active
    cannot_rise, cannot_fall = np.full(padded, _BARRED), np.full(padded, _BARRED)
    for k in range(size):
        cannot_rise[k], cannot_fall[k] = _BARRED * (weight[k] >= upper[k]), _BARRED * (weight[k] <= lower[k])

    i = j = 0
    step = np.float32(0)
    _fill_row(kernel, members, values, 0, rows[0])
    for _ in range(_STEPS_PER_SAMPLE * padded):
        highest, lowest = -_BARRED, _BARRED
        for k in range(padded):
            value = gradient[k] - step * (rows[i, k] - rows[j, k])
            gradient[k] = value
            highest = max(highest, _tagged(value - cannot_rise[k], k, mask))
            lowest = min(lowest, value + cannot_fall[k])
        i = int(np.float32(highest).view(np.int32) & mask)
        if highest - lowest < tolerance or gradient[i] <= lowest:
            return
        if not known[i]:
            known[i] = _fill_row(kernel, members, values, i, rows[i])
        top, best = gradient[i], np.float32(-1)
        for k in range(padded):
            rise = max(top - gradient[k] - cannot_fall[k], np.float32(0))
            best = max(best, _tagged(rise * rise / (np.float32(1.000001) - rows[i, k]), k, mask))
        j = int(np.float32(best).view(np.int32) & mask)
        if not known[j]:
            known[j] = _fill_row(kernel, members, values, j, rows[j])

        room_i, room_j = upper[i] - weight[i], weight[j] - lower[j]
        move = min((top - gradient[j]) / max(2.0 - 2.0 * rows[i, j], 1e-12), room_i, room_j)
        weight[i] = upper[i] if move == room_i else weight[i] + move
        weight[j] = lower[j] if move == room_j else weight[j] - move
        cannot_rise[i], cannot_fall[i] = _BARRED * (move == room_i), 0
        cannot_rise[j], cannot_fall[j] = 0, _BARRED * (move == room_j)
        step = np.float32(move)


@_compiled
def _fill_row(kernel: tuple, members: np.ndarray, values: np.ndarray, own: int, row: np.ndarray) -> bool:
    distances, _, sign, gamma = kernel
    source, value = distances[members[own]], values[own]
    for k in range(len(row)):
        row[k] = source[members[k]]
    for k in range(len(row)):
        row[k] = _kernel_value(row[k], values[k] - value, sign, gamma)
    return True


@_compiled
def _subtract_rows(kernel: tuple, samples: np.ndarray, weights: np.ndarray, gradients: np.ndarray) -> None:
    """gradients -= weights @ kernel[samples], with each row of the kernel made once and only if it is needed."""
    distances, column, sign, gamma = kernel
    row = np.empty(len(column), np.float32)
    for place, sample in enumerate(samples):
        made = False
        for fold in range(len(weights)):
            weight = weights[fold, place]
            if weight == 0:
                continue
            if not made:
                value, made = column[sample], True
                for k in range(len(row)):
                    row[k] = _kernel_value(distances[sample, k], column[k] - value, sign, gamma)
            for k in range(len(row)):
                gradients[fold, k] -= weight * row[k]


@_compiled
def _kernel_value(distance: np.float32, difference: np.float32, sign: np.float32, gamma: np.float32) -> np.float32:
    """exp(-gamma * (distance + sign * difference²)) to float32 precision. The library's exp does not vectorise."""
    power = (distance + sign * difference * difference) * (gamma * np.float32(-1.44269504))
    power = min(max(power, np.float32(-60)), np.float32(0))
    whole = np.rint(power)
    x = (power - whole) * np.float32(0.69314718)
    series = np.float32(1 / 24) + x * (np.float32(1 / 120) + x * np.float32(1 / 720))
    series = np.float32(1) + x * (np.float32(1) + x * (np.float32(0.5) + x * (np.float32(1 / 6) + x * series)))
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@_compiled
def _tagged(value: np.float32, index: int, mask: np.int32) -> np.float32:
    return np.int32((np.float32(value).view(np.int32) & ~mask) | index).view(np.float32)
