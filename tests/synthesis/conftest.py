import pytest

from abc_edge.synthesis.resources import StyleResources


@pytest.fixture(scope="session")
def resources():
    return StyleResources()
