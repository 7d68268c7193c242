import pytest
from helpers.running_node import Destination


@pytest.fixture(scope="module")
def destination():
    with Destination() as destination:
        yield destination
