"""A VolumeAttachment that does not go."""

import pytest

from support import memory_states as given
from support.memory import causes, is_blocked, risks, steps, written


@pytest.fixture(autouse=True)
def disk(world):
    given.bound(world)


def test_healthy_one_is_not_stuck(world):
    given.node(world)

    assert world.plan(given.attachment(world)).result
    assert world.scan() == []


def test_attach_error_on_a_ready_node_is_only_quoted(world):
    given.node(world)

    plan = world.plan(given.attachment(world, attachError={"message": "quota exceeded"}))

    assert causes(plan)[0] == "attach-error"
    assert "quota exceeded" in plan.findings[0].evidence[0]
    assert is_blocked(plan)


@pytest.mark.parametrize(("has_node", "cause"), [(True, "detach-error"), (False, "node-missing")])
def test_failed_detach_is_forced_on_the_users_word(world, has_node, cause):
    if has_node:
        given.node(world)

    plan = world.plan(given.attachment(world, deleting=True, detachError={"message": "timeout"}))

    assert causes(plan)[0] == cause
    assert steps(plan) == [("remove-finalizers", "csi-1")]
    assert risks(plan) == {"node-down"}


def test_terminating_pod_of_a_dead_node_is_deleted(world):
    given.node(world, "Unknown")
    given.pod(world, deleting=True)

    plan = world.plan(given.attachment(world))

    assert causes(plan)[0] == "node-down"
    assert steps(plan) == [("delete", "app")]
    assert risks(plan) == {"node-down"}


def test_dead_node_that_reports_the_disk_mounted_is_tainted(world):
    given.node(world, "Unknown", volumesInUse=[f"kubernetes.io/csi/{given.DRIVER}^handle-disk"])

    plan = world.plan(given.attachment(world))

    [taint] = written(plan, "taint")["spec.taints"]
    assert taint["key"] == "node.kubernetes.io/out-of-service"
    assert risks(plan) == {"node-down", "in-use"}


def test_pod_that_nobody_deleted_keeps_its_disk(world):
    given.node(world, "Unknown", volumesInUse=[f"kubernetes.io/csi/{given.DRIVER}^handle-disk"])
    given.pod(world)

    assert steps(world.plan(given.attachment(world))) == []
