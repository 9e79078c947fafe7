"""A pod that the real scheduler cannot place, because of its claim."""

from support import objects
from support.objects import manifest
from support.storage import POLICY
from support.workloads import uid


def test_consumer_that_no_volume_fits(cluster, plugin, site, storage, ns):
    site.node("a")
    storage.storage_class("WaitForFirstConsumer", "kubernetes.io/no-provisioner")
    cluster.wait(storage.volume("Retain"), "status.phase", "Available")
    storage.claim(spec={"size": "2Gi"})
    pod = cluster.create(manifest("Pod", "app", ns, spec=site.pod_spec("data")))
    cluster.wait_condition(pod, "PodScheduled", "False")

    for line in ("scan", "why pod app", "pvc data --yes"):
        result = plugin.now(f"{line} -n {ns} -o json", code=3)
        result.mentions("no volume fits: the nearest differs in size", "nodes are available")
    assert not cluster.our_writes(ns)


def test_claim_on_a_node_that_has_gone_is_removed_only_when_asked(
    cluster, plugin, site, storage, ns
):
    pod, claim, volume = site.pinned(storage)

    for line in (
        "scan",
        "why pod db-0",
        "why pvc data-db-0",
        "sts db --yes --allow data-loss,in-use",
    ):
        result = plugin.now(f"{line} -n {ns}", code=3).mentions(f"node {ns}-gone")
    remove = f"{result.offered('--remove')} --older-than 0s --yes"
    for allowed in ("in-use", "data-loss"):
        plugin.shell(f"{remove} --force --allow {allowed}", code=4)
    assert not cluster.our_writes(ns)

    plugin.shell(f"{remove} --allow data-loss,in-use").mentions(storage.volume_name)

    assert [(each.verb, each.name) for each in cluster.our_writes(ns)] == [
        ("patch", storage.volume_name),
        ("delete", "data-db-0"),
        ("delete", "db-0"),
    ]
    assert cluster.field(volume, POLICY) == "Retain"
    assert uid(cluster.wait(claim)) != uid(claim)
    assert uid(cluster.wait(pod)) != uid(pod)


def test_class_with_an_in_tree_provisioner_names_its_csi_driver(cluster, plugin, storage, ns):
    storage.storage_class(provisioner="kubernetes.io/aws-ebs")
    cluster.create(objects.claim("data", ns, ns))

    plugin.now(f"why pvc data -n {ns}", code=3).mentions("provisioner ebs.csi.aws.com")
