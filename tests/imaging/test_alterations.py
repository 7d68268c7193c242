"""However a mammogram is altered, its cluster is marked, or the image is refused, or the result carries a warning."""

import numpy as np
import pytest
from helpers import alterations
from helpers.alterations import ALTERATIONS, Sample, outcome

from calcspot import Mammogram
from calcspot.imaging.breast import prepare
from calcspot.simulation.phantom import SPACING_MM

# These destroy the cluster or its scale. The others leave it as it was, and a warning would be no excuse.
DESTRUCTIVE = (alterations.window, alterations.reduced, alterations.spacing_too_large)


@pytest.fixture(scope="module")
def samples(full_size_views):
    left_views = full_size_views[1::2]
    return [
        Sample(view.image.pixels, SPACING_MM, np.reshape(view.clusters[0].box, (2, 2)).mean(0)) for view in left_views
    ]


def test_untouched_phantoms_are_marked_without_a_warning(samples):
    for sample in samples:
        assert outcome(sample) == "marked"
        assert prepare(Mammogram(sample.pixels, SPACING_MM), 0.2).warnings == ()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("alteration", ALTERATIONS)
def test_a_cluster_is_never_lost_in_silence(samples, alteration, seed):
    result = outcome(alteration(samples[seed % 2], np.random.default_rng(seed)))
    assert result in (("marked", "refused", "warned") if alteration in DESTRUCTIVE else ("marked",))
