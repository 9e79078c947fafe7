import pytest

from support.helm import Helm


@pytest.fixture
def major():
    return 3


@pytest.fixture
def helm(cluster, ns, tmp_path, major):
    return Helm(cluster, ns, tmp_path, major)
