"""One real operator, through its life: running, stopped and removed."""

import time

from support import objects
from support.controller import Operator, start_kopf
from support.waiting import wait_for


def test_running_stopped_and_removed(cluster, plugin, ns, tmp_path):
    operator = Operator(cluster, ns)
    # No kubelet runs here, so the process stands in for this Deployment's pod.
    deployment = operator.install(replicas=1)
    busy, idle = (
        cluster.create(objects.instance(operator.crd, name, ns, spec={"full": True}))
        for name in ("busy", "idle")
    )
    kopf = start_kopf(operator, tmp_path)
    try:
        cluster.wait(busy, "metadata.finalizers")
        cluster.wait(idle, "metadata.finalizers")
        cluster.delete(busy)
        events = objects.manifest("Event", "", ns)
        wait_for(lambda: "not empty" in str(cluster.list(events)), "kopf to report its failure")

        running = plugin.now(f"{operator.type} busy -n {ns} --yes", code=4)
        running.mentions(f"runs: deployment/{operator.name}", "the bucket is not empty")
    finally:
        kopf.kill()

    cluster.patch(deployment, {"spec": {"replicas": 0}})
    wait_for(lambda: not cluster.field(deployment, "status.readyReplicas"), "it to scale down")
    cluster.delete(idle)
    line = f"{operator.type} idle -n {ns} --yes"
    plugin.now(line, code=4).mentions(f"stopped: deployment/{operator.name}", "--replicas=1")
    assert not cluster.our_writes(ns)

    cluster.delete(deployment)
    cluster.wait_gone(deployment)
    plugin.now(line)
    assert cluster.get(idle) is None


def answered_at_once(operator):
    """A widget whose deletion kopf has answered within the same second."""
    cluster = operator.cluster
    for number in range(10):
        widget = cluster.create(
            objects.instance(operator.crd, f"w{number}", operator.namespace, spec={"full": True})
        )
        cluster.wait(widget, "metadata.finalizers")
        time.sleep(1 - time.time() % 1)
        cluster.delete(widget)
        cluster.wait(widget, "status.kopf")
        time.sleep(1)
        metadata = cluster.get(widget)["metadata"]
        events = cluster.list(objects.manifest("Event", "", operator.namespace))
        times = [each["time"] for each in metadata["managedFields"]]
        if max(times + [each["lastTimestamp"] for each in events]) == metadata["deletionTimestamp"]:
            return widget
        cluster.patch(widget, {"metadata": {"finalizers": None}})
    raise AssertionError("kopf never answered within the second")


def test_answer_in_the_same_second_counts_until_the_operator_goes(cluster, plugin, ns, tmp_path):
    operator = Operator(cluster, ns)
    kopf = start_kopf(operator, tmp_path)
    try:
        name = answered_at_once(operator)["metadata"]["name"]
        refused = plugin.now(f"{operator.type} {name} -n {ns} --yes", code=4)
        refused.mentions("perhaps outside the cluster", "live-controller")
        # From here on, the process stands in for a pod that goes with the namespace.
        cluster.create(objects.workload("Deployment", operator.name, ns))
        cluster.delete(objects.namespace(ns))
    finally:
        kopf.kill()

    plugin.now(f"ns {ns} --yes").mentions("the bucket is not empty")

    assert cluster.is_erased(ns)
