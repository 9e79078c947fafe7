import pytest

from support import memory_states as given


@pytest.fixture
def notes(world):
    """A deleting ConfigMap that can be freed with no risk."""
    return given.held(world, "notes", data={"text": "worth-keeping"})


@pytest.fixture
def machine(world):
    """A deleting ConfigMap whose release needs `leak`."""
    return given.held(world, "machine", finalizers=["karpenter.sh/termination"])
