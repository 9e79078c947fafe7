import pytest

from support.memory import Memory


@pytest.fixture
def world():
    return Memory()
