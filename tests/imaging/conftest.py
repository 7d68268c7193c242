import pytest

from calcspot.simulation.phantom import phantom_case


@pytest.fixture(scope="session")
def full_size_views():
    """Right and left CC, then right and left MLO, of 140 x 220 mm."""
    return phantom_case(1)
