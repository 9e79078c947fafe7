"""A claim that stays Terminating."""

import pytest

from support import memory_states as given
from support import objects
from support.memory import causes, risks, steps, written


@pytest.fixture
def claim(world):
    given.node(world)
    return given.deleted(given.bound(world)[0])


@pytest.mark.parametrize(
    ("phase", "needed"), [("Running", {"in-use"}), ("Succeeded", set()), ("Failed", set())]
)
def test_bare_pod_is_deleted_and_the_protection_stays(world, claim, phase, needed):
    given.pod(world, phase=phase)

    plan = world.plan(claim)

    assert causes(plan)[:2] == ["claim-in-use", "claim-user"]
    assert steps(plan) == [("delete", "app")]
    assert risks(plan) == needed
    assert [offer.flag for offer in plan.offers] == ["--rescue"]


@pytest.mark.parametrize(("kind", "replicas"), [("ReplicaSet", 0), ("StatefulSet", 2)])
def test_workload_is_scaled_down_because_its_pod_would_return(world, claim, kind, replicas):
    workload = world.add(objects.workload(kind, "db", "shop", replicas=3))
    given.pod(world, "db-2", ownerReferences=objects.owned_by(workload))

    plan = world.plan(claim)

    assert steps(plan) == [("scale-down", "db")]
    assert written(plan, "scale-down") == {"spec.replicas": replicas}
    assert risks(plan) == {"in-use"}


def test_pod_without_a_node_does_not_hold_it(world, claim):
    del given.pod(world, phase="Pending")["spec"]["nodeName"]

    assert steps(world.plan(claim)) == []


def test_unread_pods_are_not_taken_for_none(world, claim):
    world.forbid("pods")

    plan = world.plan(claim)

    assert (causes(plan)[0], plan.findings[0].state.value) == ("claim-in-use", "left")
    assert steps(plan) == []
