"""One real operator, through its life: running, stopped and removed."""

import sys
from pathlib import Path

from support import objects, states
from support.controller import Operator
from support.processes import Tethered
from support.waiting import wait_for

HANDLERS = Path(states.__file__).with_name("kopf_operator.py")


def test_running_stopped_and_removed(cluster, plugin, ns, tmp_path):
    operator = Operator(cluster, ns)
    # No kubelet runs here, so the process stands in for this Deployment's pod.
    deployment = operator.install(replicas=1)
    busy, idle = (
        cluster.create(objects.instance(operator.crd, name, ns, spec={"full": True}))
        for name in ("busy", "idle")
    )
    kopf = Tethered(
        [sys.executable, "-m", "kopf", "run", "--standalone", "-n", ns, HANDLERS],
        tmp_path / "kopf.log",
        env={"KUBECONFIG": str(cluster.kubeconfig), "WIDGET_GROUP": operator.group},
    )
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
