"""A pod that stays Terminating."""

import pytest

from support import objects
from support.memory import ago, causes, risks, steps


def terminating_pod(world, ready, grace_left=-600):
    if ready:
        world.add(objects.manifest("Node", "n1"), conditions=[{"type": "Ready", "status": ready}])
    pod = objects.pod("web", "shop", node="n1")
    pod["metadata"].update(deletionTimestamp=ago(-grace_left), deletionGracePeriodSeconds=30)
    return world.add(pod, phase="Running")


@pytest.mark.parametrize("ready", ["Unknown", "False"])
def test_pod_on_dead_node_is_deleted_on_the_users_word(world, ready):
    plan = world.plan(terminating_pod(world, ready))

    assert causes(plan) == ["node-down"]
    assert steps(plan) == [("delete", "web")]
    assert risks(plan) == {"node-down"}


@pytest.mark.parametrize(
    ("ready", "grace_left", "cause"),
    [("True", -600, "pod-not-stopping"), ("True", 20, "grace-period"), (None, -9, "node-missing")],
)
def test_other_pods_are_left_alone(world, ready, grace_left, cause):
    plan = world.plan(terminating_pod(world, ready, grace_left))

    assert causes(plan) == [cause]
    assert steps(plan) == []
