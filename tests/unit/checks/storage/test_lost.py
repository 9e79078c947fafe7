"""A Lost claim."""

import pytest

from support import memory_states as given
from support.memory import causes, is_blocked, risks, steps, written


@pytest.fixture
def claim(world):
    return given.claim(world, "Lost", volumeName="disk")


@pytest.mark.parametrize(("former", "needed"), [("data", set()), ("stranger", {"data-loss"})])
def test_volume_of_a_claim_that_has_gone_is_pointed_at_it(world, claim, former, needed):
    given.volume(world, "Released", claimRef=given.claim_ref(former))

    plan = world.plan(claim)

    assert causes(plan)[0] == "claim-misbound"
    assert written(plan, "set-claim-ref")["spec.claimRef"]["uid"] == claim["metadata"]["uid"]
    assert risks(plan) == needed


def test_volume_of_a_live_claim_is_never_taken(world, claim):
    other = given.claim(world, "Bound", "other", volumeName="disk")
    given.volume(world, "Bound", claimRef=given.claim_ref("other", other["metadata"]["uid"]))

    plan = world.plan(claim)

    assert is_blocked(plan)
    assert steps(plan) == []


@pytest.mark.parametrize("of_this_claim", [True, False])
def test_missing_volume_is_created_only_from_a_copy_that_names_this_claim(
    world, claim, of_this_claim
):
    uid = claim["metadata"]["uid"] if of_this_claim else "an-earlier-claim"
    copy = given.volume(world, "Bound", policy="Delete", claimRef=given.claim_ref(uid=uid))
    world.remove(copy)
    world.saved.append(copy)

    plan = world.plan(claim)

    assert causes(plan) == ["volume-missing"]
    assert steps(plan) == ([("create", "disk")] if of_this_claim else [])
    assert is_blocked(plan) != of_this_claim
