"""A drain that retries for ever."""

import json
import signal

import pytest

from support.plugin import NOW
from support.waiting import wait_for

APPLY = ("apply", "--server-side", "--field-manager=helm", "-f", "-")


def owners_of_the_count(cluster, deployment):
    entries = cluster.field(deployment, "metadata.managedFields")
    return {
        (each["manager"], each["operation"])
        for each in entries
        if "f:replicas" in each["fieldsV1"].get("f:spec", {})
    }


def assert_as_before(cluster, deployment, *budgets):
    now = cluster.get(deployment)
    assert now["spec"] == deployment["spec"]
    assert now["metadata"].get("labels") == deployment["metadata"].get("labels")
    assert not [each for each in now["metadata"]["managedFields"] if "unstick" in each["manager"]]
    assert [cluster.field(each, "metadata.generation") for each in budgets] == [1] * len(budgets)


def test_sick_pod_goes_and_lone_replica_moves_with_no_downtime(cluster, plugin, site, ns):
    node, single, first, budget = site.lone_replica()
    cluster.patch(node, {"spec": {"unschedulable": False}})
    for name in ("sick", "free"):
        site.workload("Deployment", name)
    sick, bystander = site.fail(site.placed("sick")), site.start(site.placed("free"))
    budgets = [budget, site.budget("sick")]
    site.cordon(node)
    site.node("b")
    assert all("429" in site.eviction_error(pod) for pod in (first, sick))

    head = {key: single[key] for key in ("apiVersion", "kind")}
    count = {**head, "metadata": {"name": "single", "namespace": ns}, "spec": {"replicas": 1}}
    cluster.kubectl(*APPLY, stdin=json.dumps(count))
    owners = owners_of_the_count(cluster, single)

    refused = plugin.now(f"node {ns}-a --yes --force", code=4)
    refused.mentions("poddisruptionbudget/single", "poddisruptionbudget/sick")
    assert not cluster.our_writes(ns)

    with site.kubelet():
        plugin.shell(refused.offered("in-use"))
        cluster.wait_gone(first)
        cluster.wait_gone(sick)

    written = [(each.verb, each.resource) for each in cluster.our_writes(ns)]
    # The write that hands the count back may be sent again, since it races with the controller.
    assert set(written[4:]) == {("patch", "deployments")}
    assert owners_of_the_count(cluster, single) == owners
    assert written[:4] == [
        ("patch", "deployments"),
        ("delete", "pods"),
        ("create", "pods/eviction"),
        ("patch", "deployments"),
    ]
    assert_as_before(cluster, single, *budgets)
    assert cluster.wait(single, "status.readyReplicas", 1)
    assert cluster.is_untouched(bystander)


@pytest.mark.parametrize("ending", ["timeout", "signal"])
def test_count_is_restored_when_the_second_replica_never_comes(cluster, plugin, site, ns, ending):
    _, single, first, budget = site.lone_replica()
    line = f"node {ns}-a --yes --allow in-use {NOW}"

    if ending == "timeout":
        # A killed run's replica is taken back too.
        killed = plugin.start(line)
        cluster.wait(single, "spec.replicas", 2)
        killed.kill()
        plugin(f"{line} --timeout 6s", code=3)
    else:
        run = plugin.start(line)
        cluster.wait(single, "status.replicas", 2)
        run.process.send_signal(signal.SIGTERM)
        run.finish(128 + signal.SIGTERM)

    assert_as_before(cluster, single, budget)
    cluster.wait(single, "status.replicas", 1)
    assert cluster.is_untouched(first)


def test_pod_that_two_budgets_select_names_both(cluster, plugin, site, ns):
    _, _, pod, _ = site.lone_replica()
    site.budget("single", "other", maxUnavailable=1)
    assert "more than one" in site.eviction_error(pod)

    result = plugin.now(f"node {ns}-a --yes --allow in-use", code=3)

    result.mentions("poddisruptionbudget/single", "poddisruptionbudget/other")
    assert not cluster.our_writes(ns)


def test_stuck_scale_down_ends(cluster, plugin, site, ns):
    site.node("a")
    stateful_set = site.workload("StatefulSet", "db", 3)
    with site.kubelet():
        cluster.wait(stateful_set, "status.readyReplicas", 3)
        for pod in site.pods("db"):
            site.fail(pod)
        wait_for(lambda: not cluster.field(stateful_set, "status.readyReplicas"), "the crashes")
        scaled = cluster.patch(stateful_set, {"spec": {"replicas": 0}})
        cluster.wait(scaled, "status.observedGeneration", scaled["metadata"]["generation"])
        plugin.now(f"why sts db -n {ns}", code=3).mentions("scale-down is stuck")

        plugin.now(f"sts db -n {ns} --yes --allow in-use")

    assert not site.pods("db")
    assert [each.name for each in cluster.our_writes(ns)] == ["db-2", "db-1"]
