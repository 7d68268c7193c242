import doctest

import pytest

from calcspot.grouping import density_peaks, linkage
from calcspot.imaging import dtcwt, glcm


@pytest.mark.parametrize("module", [glcm, dtcwt, density_peaks, linkage])
def test_a_worked_example_gives_what_it_shows(module):
    results = doctest.testmod(module)
    assert results.attempted and not results.failed
