"""NumPy's `percentile` and `median`, several times as quick: its sort uses vector instructions, and they do not."""

import numpy as np


def percentiles(values: np.ndarray, *percents: float) -> list[float]:
    """Each is interpolated between the nearest two of the values, which must not be empty."""
    ordered, found = np.sort(values, axis=None), []
    for percent in percents:
        index, share = divmod(percent / 100 * (len(ordered) - 1), 1)
        below, above = ordered.item(int(index)), ordered.item(int(index) + (share > 0))
        found.append(below + (above - below) * share)
    return found


def median(values: np.ndarray) -> float:
    return percentiles(values, 50)[0]
