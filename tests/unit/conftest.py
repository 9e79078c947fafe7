import pytest

from support.memory import Memory


@pytest.fixture
def world():
    with Memory() as memory:
        yield memory
