"""A volume that stays Released or Failed."""

import pytest

from kubectl_unstick.model.errors import (
    UnstickError,
)
from support import memory_states as given
from support.memory import causes, risks, written


@pytest.mark.parametrize(
    ("phase", "cause"), [("Released", "volume-released"), ("Failed", "volume-failed")]
)
def test_it_is_kept_for_its_former_claims_name(world, phase, cause):
    plan = world.plan(given.volume(world, phase, claimRef=given.claim_ref()))

    assert causes(plan)[0] == cause
    assert written(plan, "set-claim-ref") == {"spec.claimRef": given.claim_ref(uid=None)}
    assert risks(plan) == set()


def test_it_can_be_kept_for_another_claim(world):
    plan = world.plan(given.released(world), for_claim=("shop", "other"))

    assert written(plan, "set-claim-ref") == {"spec.claimRef": given.claim_ref("other", uid=None)}


def test_retained_volume_is_stuck_only_once_a_claim_waits_for_it(world):
    volume = given.released(world)
    assert world.plan(volume).harmless
    assert world.scan() == []

    given.claim(world, "Pending")
    assert not world.plan(volume).harmless
    assert "disk" in world.scan("shop")


def test_bound_volume_is_never_given_to_another_claim(world):
    _, volume = given.bound(world)

    with pytest.raises(UnstickError):
        world.plan(volume, for_claim=("shop", "other"))
