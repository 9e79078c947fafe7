"""Pods that a real kubelet cannot finish with, or cannot start."""

from support import objects, states, webhook
from support.cluster import dig
from support.containers import DEAF, IDLE, SERVE, SERVING, container, pod_spec, read
from support.waiting import wait_for


def test_database_leaves_a_node_that_lost_power(cluster, plugin, real, disks, ns):
    volume, _ = disks.bound("data", ns)
    impatient = {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}
    impatient.update(operator="Exists", tolerationSeconds=0)
    script = f"echo started >>/data/table; {IDLE}"
    real.stateful_set("db", pod_spec(script, claim="data", tolerations=[impatient]))
    real.pod("neighbour")
    old, neighbour = real.ready("db"), real.ready("neighbour")
    wait_for(lambda: read(volume, "table"), "the first row")
    real.node.power_off()
    spare = real.add_node()
    cluster.wait(old, "metadata.deletionTimestamp")
    wait_for(lambda: states.grace_is_over(cluster, old), "its grace period to end")

    refused = plugin.now(f"pod db-0 -n {ns} --yes --force", code=4)
    refused.mentions(f"node {real.node.name} is unreachable", "node-down")
    assert not cluster.our_writes(ns)

    plugin.now(f"pod db-0 -n {ns} --yes --allow node-down")

    new = real.ready("db", but=old)
    assert dig(new, "spec.nodeName") == spare.name
    wait_for(lambda: read(volume, "table") == "started\nstarted\n", "the new pod's row")

    # The node comes back with its other pod, and does not start a second database.
    real.node.power_on()
    real.ready("neighbour")
    assert cluster.is_untouched(neighbour)
    assert cluster.is_untouched(new)
    assert read(volume, "table") == "started\nstarted\n"


def test_wedged_stateful_set_runs_its_old_revision_again(cluster, plugin, real, ns):
    stateful_set = real.stateful_set("db", container(SERVE, readinessProbe=SERVING))
    revision = real.ready("db")["metadata"]["labels"]["controller-revision-hash"]
    real.set_script(stateful_set, "exit 3")
    bad = real.waiting("db", "CrashLoopBackOff")
    real.set_script(stateful_set, SERVE)
    cluster.wait(stateful_set, "status.updateRevision", revision)

    plugin.now(f"sts db -n {ns} --yes --force", code=4).mentions("pod/db-0", "in-use")
    assert cluster.is_untouched(bad)

    plugin.now(f"sts db -n {ns} --yes --allow in-use")

    assert real.ready("db", but=bad)["metadata"]["labels"]["controller-revision-hash"] == revision
    assert [(each.verb, each.name) for each in cluster.our_writes(ns)] == [("delete", "db-0")]


def test_kubelet_finishes_once_the_webhook_that_refused_it_is_passed(cluster, plugin, real, ns):
    pod = real.pod("app", pod_spec(DEAF))
    real.ready("app")
    refused = []

    def refuse_kubelets(request):
        if "system:nodes" not in request["userInfo"]["groups"]:
            return {"allowed": True}
        refused.append(request["name"])
        return webhook.deny("nodes may not delete pods")

    with webhook.serving(cluster, refuse_kubelets) as client:
        hooks = cluster.create(objects.webhooks(ns, ns, "pods", ["DELETE"], client))
        cluster.delete(pod)
        wait_for(lambda: refused, "the kubelet to be refused")
        wait_for(lambda: states.grace_is_over(cluster, pod), "its grace period to end")
        plugin.now(f"why pod app -n {ns}", code=3).mentions(f"We suspect webhook hook.{ns}")
    # Now the webhook is dead, and so refuses everybody.
    assert states.error_of(cluster.delete, pod, dryRun=["All"], gracePeriodSeconds=0)
    assert cluster.field(pod, "status.phase") == "Failed"

    why = plugin.now(f"why pod app -n {ns} -o json", code=3)
    assert [each["cause"] for each in why.json["findings"]] == ["kubelet-refused", "dead-webhook"]

    plugin.now(f"pod app -n {ns} --yes --allow webhook")

    assert cluster.get(pod) is None
    assert "delete" not in {each.verb for each in cluster.our_writes(ns)}
    assert cluster.field(hooks, "webhooks") == hooks["webhooks"]
