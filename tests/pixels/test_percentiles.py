import numpy as np
import pytest

from calcspot.pixels.percentiles import percentiles


@pytest.mark.parametrize("shape", [1, 2, 101, (40, 30)])
def test_percentiles_are_numpy_s(shape):
    values, percents = np.random.default_rng(0).normal(size=shape), (0, 1, 50, 75, 100)
    assert percentiles(values, *percents) == pytest.approx(np.percentile(values, percents))
