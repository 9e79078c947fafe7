"""An APIService as the target."""

from support import memory_states as given
from support import objects
from support.memory import causes, is_blocked, steps


def test_dead_one_is_named_and_never_deleted(world):
    plan = world.plan(given.dead_api(world, "toys.example"))

    assert causes(plan) == ["dead-apiservice"]
    assert is_blocked(plan)
    assert steps(plan) == []
    assert world.scan() == ["v1beta1.toys.example"]


def test_available_one_is_not_stuck(world):
    condition = {"type": "Available", "status": "True"}
    service = world.add(objects.api_service("toys.example", "api"), conditions=[condition])

    assert world.plan(service).result
    assert world.scan() == []
