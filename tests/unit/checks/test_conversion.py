"""A dead conversion webhook, for which no fix is safe."""

import pytest

from support import memory_states as given
from support import objects
from support.memory import causes, is_blocked


@pytest.mark.parametrize("target", ["instance", "namespace", "crd", "owner"])
def test_it_is_named_from_whatever_it_holds(world, target):
    definition = given.crd(world, deleting=target == "crd")
    targets = {
        "crd": definition,
        "namespace": given.terminating_namespace(world),
        "instance": world.add(objects.instance(definition, "one", "shop")),
        "owner": given.held(world, finalizers=["foregroundDeletion"]),
    }
    world.refuse("GET", "widgets", 500, "conversion webhook for toys.example/v1 failed: refused")

    plan = world.plan(targets[target])

    assert "dead-conversion-webhook" in causes(plan)
    assert is_blocked(plan)
