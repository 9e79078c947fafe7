"""`--rescue` of a claim or a volume."""

import pytest

from kubectl_unstick.model.errors import (
    UnstickError,
)
from support import memory_states as given
from support.memory import is_blocked, ready_steps, risks, steps


def test_claims_volume_is_kept_and_reserved_before_the_claim_goes(world):
    claim, _ = given.bound(world, policy="Delete")
    given.node(world)
    given.pod(world)

    plan = world.plan(given.deleted(claim), rescue=True)

    assert steps(plan) == [
        ("retain", "disk"),
        ("set-claim-ref", "disk"),
        ("remove-finalizers", "data"),
        ("create", "data"),
    ]
    assert ("create", "data") not in ready_steps(plan)
    assert risks(plan) == set()


def test_volume_returns_with_its_disk_its_claim_and_retain(world):
    _, volume = given.bound(world, policy="Delete", deleting=True)

    plan = world.plan(volume, rescue=True)

    assert steps(plan) == [("retain", "disk"), ("remove-finalizers", "disk"), ("create", "disk")]
    created = plan.steps[-1].request.body["spec"]
    assert created == {**volume["spec"], "persistentVolumeReclaimPolicy": "Retain"}
    assert risks(plan) == set()


def test_claim_that_has_gone_is_made_from_its_volume(world):
    given.released(world)
    claim = world.remove(given.claim(world, "Bound"))

    plan = world.plan(claim, rescue=True)

    assert steps(plan) == [("set-claim-ref", "disk"), ("create", "data")]
    assert plan.steps[-1].request.body["spec"]["volumeName"] == "disk"


def test_it_does_not_guess_between_two_old_volumes(world):
    given.released(world)
    given.released(world, name="older")
    claim = world.remove(given.claim(world, "Bound"))

    with pytest.raises(UnstickError, match="older"):
        world.plan(claim, rescue=True)


def test_claim_is_not_let_go_where_it_could_not_be_created_again(world):
    given.terminating_namespace(world)
    claim, _ = given.bound(world)

    plan = world.plan(given.deleted(claim), rescue=True)

    assert is_blocked(plan)
    assert steps(plan) == []


def test_healthy_claim_needs_no_rescue(world):
    assert world.plan(given.bound(world)[0], rescue=True).result
