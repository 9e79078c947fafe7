"""The server refuses to create a pod, or to let its kubelet delete it."""

import signal

from support import objects, states
from support.objects import manifest
from support.plugin import NOW
from support.waiting import wait_for


def test_spent_quota_is_named_for_each_kind_of_controller(cluster, plugin, site, ns):
    quota = manifest("ResourceQuota", "tight", ns, spec={"hard": {"pods": "0"}})
    cluster.wait(cluster.create(quota), "status.hard")
    cluster.wait_condition(site.workload("Deployment", "web"), "ReplicaFailure")
    site.workload("StatefulSet", "db")
    cluster.create(objects.job("once", ns))

    def refused():
        events = cluster.list(manifest("Event", "", ns))
        return {each["involvedObject"]["kind"] for each in events if each["type"] == "Warning"}

    wait_for(lambda: refused() >= {"StatefulSet", "Job"}, "the controllers to try")

    (group,) = plugin.now(f"scan -n {ns} -o json", code=3).json["groups"]
    assert (group["cause"], len(group["objects"])) == ("quota", 3)
    plugin.now(f"deploy web -n {ns} --yes --force", code=3).mentions("tight", "pods 0 of 0")
    assert not cluster.our_writes(ns)


def test_webhook_that_blocks_its_own_backend_lets_only_that_through(cluster, plugin, site, ns):
    site.node("a")
    hooks, *_ = site.deadlock()

    for line in ("scan", "why deploy web"):
        plugin.now(f"{line} -n {ns}", code=3).mentions("deployment/web", "deployment/hook")
    plugin.now(f"deploy hook -n {ns} --yes", code=4).mentions("--allow webhook")
    assert not cluster.our_writes(ns)

    plugin.now(f"deploy hook -n {ns} --yes --allow webhook")

    assert len(site.pods("hook")) == 1
    assert site.pods("web") == []
    assert [cluster.field(each, "webhooks") for each in hooks] == [h["webhooks"] for h in hooks]


def test_abandoned_exemption_admits_no_other_pod(cluster, plugin, site, ns):
    hooks, *_ = site.deadlock()

    run = plugin.start(f"deploy web -n {ns} --yes --allow webhook {NOW}")
    (pod,) = wait_for(lambda: site.pods("hook"), "the backend's pod")
    run.process.kill()
    run.finish(-signal.SIGKILL)

    assert all("matchConditions" in str(cluster.get(each)["webhooks"]) for each in hooks)
    forged = site.creation_error(ownerReferences=pod["metadata"]["ownerReferences"])
    assert "failed calling webhook" in forged
    # Its ReplicaSet tries again when it changes.
    (theirs,) = cluster.list(manifest("ReplicaSet", "", ns), "app=web")
    cluster.patch(theirs, {"metadata": {"annotations": {"try": "again"}}})
    plugin.now(f"why deploy web -n {ns}", code=3).mentions(pod["metadata"]["name"])
    assert site.pods("web") == []
    for each in hooks:
        cluster.delete(each)


def test_webhook_that_refuses_the_kubelet_is_blamed_and_can_be_removed(cluster, plugin, site, ns):
    site.node("a")
    pod = cluster.create_deleting(objects.pod("last", ns, f"{ns}-a", labels={"app": "hook"}))
    hooks = [site.webhook(["CREATE", "DELETE"]), site.webhook(["CREATE"], "Mutating")]
    final = {"dryRun": ["All"], "gracePeriodSeconds": 0}
    wait_for(lambda: states.error_of(cluster.delete, pod, **final), "the webhook to take effect")
    wait_for(lambda: states.grace_is_over(cluster, pod), "its grace period to end")

    why = plugin.now(f"why pod last -n {ns} -o json", code=3)
    assert [each["cause"] for each in why.json["findings"]] == ["kubelet-refused", "dead-webhook"]
    with states.kubelet(cluster, ns):
        freed = plugin.now(f"pod last -n {ns} --yes --allow webhook")
    assert cluster.get(pod) is None

    remove = f"{freed.mentions('still block other writes').offered('--remove')} {NOW} --yes"
    plugin.shell(remove, code=4)
    run = plugin.shell(f"{remove} --allow webhook -o json").json["run"]
    assert [cluster.get(each) for each in hooks] == [None, None]

    plugin(f"undo {run} --yes")
    assert [cluster.field(each, "webhooks") for each in hooks] == [h["webhooks"] for h in hooks]
    for each in hooks:
        cluster.delete(each)
