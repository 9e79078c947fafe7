"""No plan destroys what it did not show. The volumes hold real files."""

import pytest

from support import access, objects, snapshots, states
from support.objects import held, manifest, owned_by
from support.storage import POLICY
from support.waiting import wait_for


def also_deleted(result):
    return {each["object"]["name"]: each["grave"] for each in result.json["alsoDeleted"]}


def test_namespace_that_owns_a_namespace(cluster, plugin, disks, ns):
    parent = cluster.get(objects.namespace(ns))
    child = cluster.create(objects.namespace(f"{ns}-child", ownerReferences=owned_by(parent)))
    volume, claim = disks.bound("data", f"{ns}-child")
    notes = cluster.create(held("notes", ns))
    states.terminate(cluster, ns)

    refused = plugin.now(f"ns {ns} --yes --force", code=4)
    refused.mentions("ALSO DELETED", f"namespace/{ns}-child")
    assert not cluster.our_writes(ns)

    result = plugin.now(f"ns {ns} --yes --allow data-loss -o json")

    assert also_deleted(result).items() >= {f"{ns}-child": True, "data": False}.items()
    assert child["metadata"]["uid"] in plugin.saved_text()
    for each in (notes, claim):
        cluster.wait_gone(each)
    assert disks.survives(volume)


def test_data_goes_only_with_delete_volumes(cluster, plugin, disks, ns):
    app = cluster.create(held("app", ns))
    volume, _ = disks.bound("data", ns, ownerReferences=owned_by(app))
    cluster.delete(app)

    plugin.now(f"cm app -n {ns} --yes --delete-volumes --allow data-loss")

    disks.wait_destroyed(volume)


@pytest.mark.parametrize("hidden", ["persistentvolumeclaims", "secrets"])
def test_link_that_may_not_be_read_leads_on(cluster, plugin, disks, ns, hidden):
    app = cluster.create(held("app", ns))
    middle = cluster.create(manifest("Secret", "middle", ns, ownerReferences=owned_by(app)))
    volume, claim = disks.bound("data", ns, ownerReferences=owned_by(middle))
    cluster.delete(app)
    core = {
        "configmaps",
        "secrets",
        "pods",
        "namespaces",
        "persistentvolumes",
        "persistentvolumeclaims",
    }
    rules = [access.rule(sorted(core - {hidden}), ["get", "list", "patch"], [""])]
    rules.append(access.rule(verbs=access.READ, groups=[snapshots.GROUP]))
    kubeconfig = access.restricted_kubeconfig(cluster, ns, ns, everywhere=rules)

    plugin.now("cm app --yes --force", env={"KUBECONFIG": kubeconfig})

    cluster.wait_gone(claim)
    assert disks.survives(volume)


def stateful_set(cluster, disks, ns, replicas):
    """Under whenScaled: Delete, with two pods on a node and any further one unscheduled."""
    volumes = [disks.bound(f"data-web-{index}", ns)[0] for index in range(replicas)]
    states.add_node(cluster, ns)
    more = {
        "podManagementPolicy": "Parallel",
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": objects.claim_spec(ns)}],
    }
    cluster.create(objects.workload("StatefulSet", "web", ns, replicas, **more))
    for name in ("web-0", "web-1"):
        pod = cluster.wait(manifest("Pod", name, ns))
        binding = manifest("Binding", name, ns, target={"name": ns})
        cluster.request("POST", f"/api/v1/namespaces/{ns}/pods/{name}/binding", binding)
        states.mark_running(cluster, pod)
    cluster.delete(manifest("PersistentVolumeClaim", "data-web-0", ns))
    return volumes


def test_scale_down_past_an_unscheduled_replica(cluster, plugin, disks, ns):
    volumes = stateful_set(cluster, disks, ns, 3)

    with states.kubelet(cluster, ns):
        plugin.now(f"pvc data-web-0 -n {ns} --yes --allow in-use")

    assert [cluster.field(volume, POLICY) for volume in volumes] == ["Retain"] * 3
    assert all(map(disks.survives, volumes))


def test_undo_keeps_retain_while_the_owner_of_the_claim_goes(cluster, plugin, disks, ns):
    volumes = stateful_set(cluster, disks, ns, 2)
    running = plugin.start(f"pvc data-web-0 -n {ns} --yes --allow in-use --older-than 0s -o json")
    cluster.wait(manifest("Pod", "web-1", ns), "metadata.deletionTimestamp")
    running.process.terminate()

    plugin(f"undo {running.finish(143).json['run']} --yes").mentions("may be about to go")

    assert [cluster.field(volume, POLICY) for volume in volumes] == ["Retain"] * 2


def test_snapshots_unserved_kinds_and_dropped_versions(private_cluster, private_plugin):
    """These change what every namespace of a cluster holds, so they get one of their own."""
    cluster, plugin = private_cluster, private_plugin
    snapshots.install(cluster)
    for name in ("snap", "unserved", "mill"):
        cluster.create(objects.namespace(name))
    _, content = map(cluster.create, snapshots.manifests("nightly", "snap"))
    pod = cluster.create(objects.pod("app", "snap", finalizers=["gone.example/hold"]))
    cluster.delete(objects.namespace("snap"))
    cluster.wait(pod, "metadata.deletionTimestamp")

    result = plugin.now("ns snap --yes -o json").json

    assert cluster.field(content, "spec.deletionPolicy") == "Retain"
    plugin(f"undo {result['run']} --yes").mentions("Cannot revert")
    assert cluster.field(content, "spec.deletionPolicy") == "Retain"
    (kept,) = result["keptSnapshots"]
    plugin.shell(kept["destroy"])
    assert cluster.get(content) is None

    relics = states.install_crd(cluster, "unserved.example")
    cluster.create(objects.instance(relics, "old", "unserved"))
    cluster.create(held("notes", "unserved"))
    cluster.patch(relics, [{"op": "replace", "path": "/spec/versions/0/served", "value": False}])
    wait_for(
        lambda: states.error_of(cluster.request, "GET", "/apis/unserved.example/v1/widgets"),
        "no version",
    )
    states.terminate(cluster, "unserved")

    result = plugin.now("ns unserved --yes").mentions("widgets.unserved.example", "still in etcd")

    assert cluster.stored_keys("unserved")
    assert "nothing left behind" not in result.output

    cogs = states.install_crd(cluster, "mill.example")
    cog = cluster.create(objects.instance(cogs, "old", "mill"))
    both = [objects.crd_version("v1", storage=False), objects.crd_version("v2")]
    cluster.patch(cogs, {"spec": {"versions": both}})
    cluster.set_status(cogs, storedVersions=["v2"])
    cluster.patch(cogs, {"spec": {"versions": both[1:]}})
    cog["apiVersion"] = "mill.example/v2"
    wait_for(lambda: "invalid group/version" in states.error_of(cluster.get, cog), "no conversion")
    cluster.delete(objects.namespace("mill"))

    (finding,) = (
        each
        for each in plugin.now("ns mill --yes -o json", code=3).json["findings"]
        if each["cause"] == "crd-version-dropped"
    )
    plugin.shell(finding["advice"][0].partition("again: ")[2])

    wait_for(lambda: not states.error_of(cluster.get, cog), "the object to be readable")
