"""A CRD that stays Terminating."""

import pytest

from support import memory_states as given
from support import objects
from support.memory import causes, ready_steps, risks, steps


def widget(world, definition, name, namespace="shop"):
    manifest = objects.instance(definition, name, namespace, finalizers=["toys.example/cleanup"])
    return world.add(manifest, deleting=True)


def test_instances_are_freed_in_every_namespace_and_the_crd_is_left_to_the_server(world):
    definition = given.crd(world, deleting=True)
    widget(world, definition, "one")
    widget(world, definition, "two", "farm")

    plan = world.plan(definition)

    assert causes(plan) == ["crd-instances", "controller-gone", "controller-gone"]
    assert sorted(steps(plan)) == [("remove-finalizers", "one"), ("remove-finalizers", "two")]
    assert risks(plan) == set()


def test_its_other_finalizers_go_only_once_no_instance_is_left(world):
    definition = given.crd(world, deleting=True, finalizers=["other.example/keep"])
    instance = widget(world, definition, "one")
    own = ("remove-finalizers", "widgets.toys.example")

    assert own in steps(world.plan(definition))
    assert own not in ready_steps(world.plan(definition))
    world.remove(instance)
    assert ready_steps(world.plan(definition)) == [own]


@pytest.mark.parametrize("hidden_by", ["rights", "no served version"])
def test_unread_instances_are_not_taken_for_none(world, hidden_by):
    definition = given.crd(world, deleting=True, finalizers=["other.example/keep"])
    if hidden_by == "rights":
        world.forbid("widgets")
    else:
        definition["spec"]["versions"][0]["served"] = False

    plan = world.plan(definition)

    assert ("remove-finalizers", "widgets.toys.example") not in ready_steps(plan)
    assert ("widgets.toys.example", "") in world.unread
