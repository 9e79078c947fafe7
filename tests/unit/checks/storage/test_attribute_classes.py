"""A VolumeAttributesClass that stays Terminating."""

import pytest

from support import memory_states as given
from support import objects
from support.memory import causes, is_blocked, steps


@pytest.fixture
def gold(world):
    finalizers = ["kubernetes.io/vac-protection"]
    manifest = objects.manifest("VolumeAttributesClass", "gold", finalizers=finalizers)
    return world.add(manifest, deleting=True)


def test_claim_that_names_it_must_be_moved_by_its_owner(world, gold):
    given.claim(world, "Bound", volumeAttributesClassName="gold")
    given.claim(world, "Bound", "other", volumeAttributesClassName="silver")

    plan = world.plan(gold)

    assert causes(plan) == ["attributes-class-in-use"] * 2
    assert plan.chain[1].ref.name == "data"
    assert is_blocked(plan)


def test_deleting_claim_is_followed(world, gold):
    given.claim(world, "Pending", deleting=True, volumeAttributesClassName="gold")
    given.node(world)
    given.pod(world, phase="Succeeded")

    plan = world.plan(gold)

    assert steps(plan) == [("delete", "app")]
    assert not is_blocked(plan)
