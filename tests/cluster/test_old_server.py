"""The main jobs on the oldest Kubernetes that we support, with that version's own kubectl.

It is one test, because tests on different workers could not share the control plane.
"""

import pytest

from support import kills, objects, states, tools
from support.disks import Disks
from support.helm import Helm
from support.mistakes import Shop
from support.objects import finalizer, held
from support.storage import POLICY, Storage
from support.volume_watch import VolumeWatch


def namespace_with_custom_objects(cluster, plugin, storage, folder):
    ns = storage.namespace
    crd = states.install_crd(cluster, objects.domain(ns))
    cluster.create(objects.instance(crd, "one", ns, finalizers=[finalizer(ns)]))
    states.terminate(cluster, ns)

    assert ns in plugin.now("scan -o json", code=3).found("Namespace")
    assert plugin.now(f"why ns {ns} -o json", code=3).found("Widget") == {"one"}
    plugin.now(f"ns {ns} --yes")

    assert cluster.is_erased(ns)


def claim_and_its_volume(cluster, plugin, storage, folder):
    volume, claim = storage.bound()
    storage.pod("Succeeded")
    cluster.delete(claim)

    plugin.now(f"pvc data -n {storage.namespace} --yes")

    assert cluster.get(claim) is None
    assert cluster.field(volume, POLICY) == "Retain"
    cluster.wait(volume, "status.phase", "Released")

    plugin(f"clear-claimref {storage.volume_name} --reserve --yes")

    cluster.wait(storage.claim(), "status.phase", "Bound")


def finalizers_and_undo(cluster, plugin, storage, folder):
    ns = storage.namespace
    notes = cluster.create(held("notes", ns))

    result = plugin(f"patch-finalizers cm notes -n {ns} --yes --allow in-use -o json")
    assert not cluster.field(notes, "metadata.finalizers")

    plugin(f"undo {result.json['run']} --yes")
    assert cluster.field(notes, "metadata.finalizers") == [finalizer(ns)]


def helm_unlock(cluster, plugin, storage, folder):
    helm = Helm(cluster, storage.namespace, folder)
    web = objects.workload("Deployment", "web", storage.namespace)
    helm.kill_during("install", *helm.chart(web), "--wait", until=lambda: cluster.get(web))

    plugin.now(f"helm app -n {storage.namespace} --yes")

    assert helm.statuses() == ["failed"]


def dead_api_service_and_undo(cluster, plugin, storage, folder):
    ns = storage.namespace
    api = cluster.create(objects.api_service(objects.domain(ns), "departed"))
    cluster.wait_condition(api, "Available", "False")
    states.terminate(cluster, ns, "NamespaceDeletionDiscoveryFailure")

    result = plugin.now(f"ns {ns} --yes --allow apiservice -o json")
    assert cluster.is_erased(ns)
    assert cluster.get(api) is None

    plugin(f"undo {result.json['run']} --yes")
    assert cluster.field(api, "spec") == api["spec"]


def namespace_deleted_by_mistake(cluster, plugin, storage, folder):
    """Here the content does not wait for the pods. Only the claims do."""
    with Disks(cluster) as disks:
        shop = Shop(cluster, disks, f"{storage.namespace}-shop")
        shop.delete()
        cluster.wait_gone(shop.settings)
        cluster.wait_condition(shop.namespace, "NamespaceFinalizersRemaining")

        run = plugin.start(f"ns {shop.name} --rescue --yes")
        shop.stop_pods_once_reserved()

        run.finish().mentions("rescued: ")
        shop.assert_is_back()


def uninterrupted(build):
    def run(cluster, plugin, storage, folder):
        job = build(cluster, storage, folder)
        job.check(plugin(job.line))

    return run


JOBS = [
    namespace_with_custom_objects,
    claim_and_its_volume,
    finalizers_and_undo,
    helm_unlock,
    namespace_deleted_by_mistake,
    *map(uninterrupted, [kills.volume_rescue, kills.claim_rescue, kills.helm_uninstall]),
    uninterrupted(kills.leftovers),
    # Last, because the APIService that it brings back holds every deleted namespace.
    dead_api_service_and_undo,
]


@pytest.mark.parametrize("private_plane", [tools.OLD_KUBERNETES], indirect=True)
def test_main_jobs(private_cluster, private_plugin, name, tmp_path):
    cluster, plugin = private_cluster, private_plugin
    versions = plugin.shell("kubectl version --short").stdout
    assert versions.count(f"v{tools.OLD_KUBERNETES}.") == 2

    for index, job in enumerate(JOBS):
        ns = f"{name}-{index}"
        cluster.create(objects.namespace(ns))
        with VolumeWatch(cluster, ns) as watch:
            job(cluster, plugin, Storage(cluster, ns, watch), tmp_path)
