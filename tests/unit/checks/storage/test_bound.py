"""A Bound claim as the target."""

import pytest

from support import memory_states as given
from support.memory import causes


def test_it_is_not_stuck(world):
    claim, _ = given.bound(world)

    assert world.plan(claim).result
    assert world.scan() == []


@pytest.mark.parametrize(("bound_to", "expected"), [("disk", []), ("empty", ["volume-taken"])])
def test_claim_that_got_another_volume_than_we_reserved_is_no_success(world, bound_to, expected):
    given.released(world)
    claim = given.claim(world, "Pending")
    world.applied(world.plan(claim))
    claim["spec"]["volumeName"], claim["status"]["phase"] = bound_to, "Bound"

    plan = world.plan(claim)

    assert causes(plan)[:1] == expected
    assert bool(plan.result) == (not expected)
