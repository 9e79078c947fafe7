"""A namespace that stays Terminating."""

import pytest

from support import memory_states as given
from support import objects
from support.memory import causes, ready_steps, risks, steps


def test_content_is_freed_and_the_namespace_is_left_to_its_controller(world):
    namespace = given.terminating_namespace(world)
    given.held(world)

    plan = world.plan(namespace)

    assert causes(plan) == ["namespace-content", "controller-gone"]
    assert steps(plan) == [("wake", "shop"), ("remove-finalizers", "settings")]
    assert risks(plan) == set()
    assert world.scan() == world.scan("shop") == ["shop"]


def test_empty_one_is_only_woken(world):
    plan = world.plan(given.terminating_namespace(world))

    assert causes(plan) == ["namespace-controller"]
    assert steps(plan) == [("wake", "shop")]


def test_active_one_is_not_stuck(world):
    plan = world.plan(world.add(objects.namespace("shop"), phase="Active"))

    assert plan.result
    assert steps(plan) == []


@pytest.mark.parametrize(
    ("fields", "action"),
    [
        ({"spec": ["kubernetes", "other.example/keep"]}, "finalize"),
        ({"spec": [], "finalizers": ["other.example/keep"]}, "remove-finalizers"),
    ],
)
def test_its_own_finalizers_go_only_once_it_is_proved_empty(world, fields, action):
    namespace = given.terminating_namespace(world, **fields)
    content = given.held(world)

    assert (action, "shop") in steps(world.plan(namespace))
    assert (action, "shop") not in ready_steps(world.plan(namespace))

    world.remove(content)
    assert (action, "shop") in ready_steps(world.plan(namespace))

    world.forbid("secrets")
    assert (action, "shop") not in ready_steps(world.plan(namespace))
    assert "unread" in causes(world.plan(namespace))


def test_without_spec_finalizers_we_delete_the_content_ourselves(world):
    namespace = given.terminating_namespace(world, spec=[], finalizers=["other.example/keep"])
    world.add(objects.manifest("ConfigMap", "plain", "shop"))

    assert ready_steps(world.plan(namespace)) == [("delete", "plain")]


def test_new_namespace_of_the_same_name_is_not_the_target(world):
    earlier = world.ref(given.terminating_namespace(world))._replace(uid="an-earlier-one")
    given.held(world)

    plan = world.plan(earlier)

    assert plan.result
    assert steps(plan) == []
