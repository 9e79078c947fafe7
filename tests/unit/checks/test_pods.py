"""A pod that stays Terminating."""

import pytest

from support import objects
from support.memory import ago, causes, risks, steps
from support.stuck import drains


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


def stopping(world):
    return world.get(objects.manifest("Pod", "app", "shop"))


@pytest.mark.parametrize(("renewed", "code"), [(5, 3), (300, 0)])
def test_nobody_can_vouch_for_a_node_that_renews_its_lease(world, renewed, code):
    target = drains.unready_node_that_answers(world)
    world.get(objects.manifest("Lease", "n1", "kube-node-lease"))["spec"]["renewTime"] = ago(
        renewed
    )

    world.command(f"{target} --yes --allow node-down", code)

    assert bool(world.writes) == (code == 0)


@pytest.mark.parametrize(("waited", "named"), [(600, False), (1000, True)])
def test_scan_names_a_pod_that_has_been_stopping_for_long(world, waited, named):
    drains.hook_in_a_long_grace_period(world)
    stopping(world)["metadata"]["deletionTimestamp"] = ago(waited - 86400)

    assert ("/bin/flush" in world.command("scan", 0).stderr) == named


def test_hook_is_not_printed_if_it_may_hold_a_password(world):
    drains.hook_in_a_long_grace_period(world)
    hook = stopping(world)["spec"]["containers"][0]["lifecycle"]["preStop"]
    hook["exec"]["command"] = ["redis-cli", "-a", "hunter2", "save"]

    assert "hunter2" not in world.command("why pod app -n shop", 3).mentions("redis-cli").output


def test_kubelet_is_not_blamed_after_a_second_delete(world):
    drains.hook_in_a_long_grace_period(world)
    stopping(world)["metadata"].update(deletionTimestamp=ago(600), deletionGracePeriodSeconds=1)

    world.command("why pod app -n shop", 3).mentions("still runs", "cut to 1s")


def test_failing_storage_plugin_is_named_with_its_pod(world):
    drains.network_plugin_fails(world)
    said = "UnmountVolume.TearDown failed: driver name disk.example not found"
    world.add({**objects.warning(stopping(world), "FailedUnmount", said), "lastTimestamp": ago(1)})
    agent = world.get(objects.manifest("Pod", "agent-a", "shop"))
    agent["spec"]["volumes"] = [{"hostPath": {"path": "/var/lib/kubelet/plugins/disk.example"}}]

    result = world.command("pod app -n shop --yes --force", 3)

    result.mentions("storage plugin disk.example", "logs pod/agent-a")
    assert not world.writes


@pytest.mark.parametrize(("phase", "suspected"), [("Failed", True), ("Running", False)])
def test_webhook_is_suspected_once_the_kubelet_has_done_its_part(world, phase, suspected):
    terminating_pod(world, "True")["status"]["phase"] = phase
    world.add(objects.webhooks("guard", "shop", "pods", ["DELETE"]))

    assert ("hook.shop.example" in world.command("why pod web -n shop", 3).output) == suspected
