"""A claim that stays Pending."""

import pytest

from support import memory_states as given
from support import memory_workloads as running
from support import objects
from support.memory import causes, is_blocked, risks, steps, written

PINNED = {"volume.kubernetes.io/selected-node": "n1"}


def assert_only_explains(plan, cause):
    assert causes(plan)[0] == cause
    assert is_blocked(plan)
    assert steps(plan) == []


def test_old_volume_is_reserved_for_the_new_claim(world):
    given.released(world)

    plan = world.plan(given.claim(world, "Pending"))

    assert causes(plan)[0] == "volume-released"
    assert written(plan, "set-claim-ref") == {"spec.claimRef": given.claim_ref(uid=None)}
    assert risks(plan) == set()


@pytest.mark.parametrize(
    ("volumes", "cause"),
    [
        ([{}, {"name": "older"}], "several-old-volumes"),
        ([{"deleting": True}], "old-volume"),
        ([{"capacity": {"storage": "1Mi"}}], "claim-mismatch"),
    ],
)
def test_old_volume_that_is_no_clear_match_is_left_alone(world, volumes, cause):
    for fields in volumes:
        given.released(world, **fields)

    assert_only_explains(world.plan(given.claim(world, "Pending")), cause)


def test_named_volume_is_missing(world):
    claim = given.claim(world, "Pending", volumeName="disk")

    assert_only_explains(world.plan(claim), "volume-missing")


def test_named_volume_belongs_to_another_claim(world):
    given.released(world)
    claim = given.claim(world, "Pending", "stranger", volumeName="disk")

    assert_only_explains(world.plan(claim), "volume-taken")


def test_class_is_missing(world):
    assert_only_explains(world.plan(given.claim(world, "Pending")), "storage-class-missing")


def test_unread_class_is_not_called_missing(world):
    world.forbid("storageclasses")

    assert_only_explains(world.plan(given.claim(world, "Pending")), "unread")


def test_provisioner_is_missing(world):
    given.storage_class(world)

    assert_only_explains(world.plan(given.claim(world, "Pending")), "not-provisioned")


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"size": "9Gi"}, "size"),
        ({"accessModes": ["ReadWriteMany"]}, "access mode"),
        ({"volumeMode": "Block"}, "volume mode"),
        ({"selector": {"matchLabels": {"tier": "gold"}}}, "selector"),
    ],
)
def test_field_that_does_not_fit_is_named(world, spec, field):
    given.storage_class(world, "kubernetes.io/no-provisioner")
    given.volume(world, "Available")

    plan = world.plan(given.claim(world, "Pending", **spec))

    assert_only_explains(plan, "claim-mismatch")
    [line] = plan.findings[0].evidence
    assert field in line


def test_volume_that_fits_is_left_to_kubernetes(world):
    given.storage_class(world)
    given.volume(world, "Available")

    plan = world.plan(given.claim(world, "Pending"))

    assert causes(plan) == ["claim-binding"]
    assert not (steps(plan) or is_blocked(plan))


def test_it_is_unpinned_only_from_a_node_that_has_gone(world):
    given.storage_class(world, mode="WaitForFirstConsumer")
    claim = given.claim(world, "Pending", annotations=PINNED)

    assert causes(world.plan(claim)) == ["stale-selected-node"]
    assert steps(world.plan(claim)) == [("unpin", "data")]

    given.node(world, "Unknown")
    assert steps(world.plan(claim)) == []


def test_waiting_for_a_first_consumer_is_not_stuck(world):
    given.storage_class(world, mode="WaitForFirstConsumer")
    claim = given.claim(world, "Pending")

    assert world.plan(claim).result
    assert world.scan() == []

    world.forbid("pods")
    world.command("why pvc data -n shop", 5)


def test_consumer_that_bypassed_the_scheduler_is_named(world):
    given.storage_class(world, mode="WaitForFirstConsumer")
    given.node(world)
    given.pod(world, phase="Pending")

    assert_only_explains(world.plan(given.claim(world, "Pending")), "consumer-already-placed")


def test_node_name_in_a_template_is_blamed_there(world):
    given.storage_class(world, mode="WaitForFirstConsumer")
    given.node(world)
    _, replica_set = running.deployment(world, pod=objects.pod_spec(nodeName="worker"))
    pod = given.pod(world, phase="Pending")
    pod["metadata"]["ownerReferences"] = running.controlled_by(replica_set)
    given.claim(world, "Pending")

    assert "kubectl edit deployment.apps/web" in world.command("why pvc data -n shop", 3).stdout
