"""Places where one more look is needed before we act, or say that we are done."""

import pytest

from support import objects, states
from support.objects import finalizer, held, manifest
from support.relay import Relay
from support.storage import POLICY


@pytest.mark.parametrize(("room", "code"), [("500Mi", 3), ("1Gi", 0)])
def test_rescue_first_proves_that_the_quota_has_room(cluster, plugin, storage, ns, room, code):
    _, claim = storage.bound()
    storage.pod()
    quota = cluster.create(
        manifest("ResourceQuota", "disks", ns, spec={"hard": {"requests.storage": room}})
    )
    cluster.wait(quota, "status.used")
    cluster.delete(claim)

    result = plugin(f"pvc data -n {ns} --rescue --yes", code=code)

    assert cluster.field(claim, "status.phase") == "Bound"
    assert bool(cluster.field(claim, "metadata.deletionTimestamp")) == bool(code)
    if code:
        result.mentions("resourcequota/disks")
        assert not cluster.our_writes(ns)


def test_run_about_an_earlier_claim_does_not_steer_a_rescue(cluster, plugin, storage, ns):
    _, claim = storage.bound()
    cluster.patch(claim, {"metadata": {"finalizers": [finalizer(ns)]}})
    cluster.delete(claim)
    cluster.create_deleting(held("risky", ns, finalizers=["karpenter.sh/termination"]))
    plugin.now(f"pvc/data cm/risky -n {ns} --yes", code=4)
    new = storage.volume(suffix="-new")["metadata"]["name"]
    cluster.wait(storage.claim(spec={"volumeName": new}), "status.phase", "Bound")
    storage.pod()
    cluster.delete(claim)

    plugin(f"pvc data -n {ns} --rescue --yes")

    assert cluster.field(claim, "spec.volumeName") == new
    assert not cluster.field(claim, "metadata.deletionTimestamp")


def test_namespace_created_again_between_two_reads_is_left_alone(cluster, plugin, ns):
    cluster.create(held("notes", ns))
    states.terminate(cluster, ns)
    gone, fresh = [], []

    def create_it_again(call):
        if call.path == f"/api/v1/namespaces/{ns}" and call.forward().code == 404:
            gone.append(call)
        elif gone and call.path.endswith(f"/{ns}/secrets"):
            gone.clear()
            cluster.create(objects.namespace(ns))
            fresh.append(cluster.create(manifest("Secret", "fresh", ns)))

    with Relay(cluster, create_it_again) as relay:
        plugin.now(f"ns {ns} --yes", env=relay.env).mentions("created a new one")

    assert cluster.is_untouched(fresh[0])


def test_volume_that_its_driver_fails_to_destroy_is_not_made_available(
    cluster, plugin, storage, ns
):
    volume = storage.released("Delete")
    cluster.create(objects.warning(volume, "VolumeFailedDelete", "UnauthorizedOperation"))

    result = plugin.now(f"pv {storage.volume_name} --yes --force", code=3)

    result.mentions("UnauthorizedOperation")
    assert not cluster.our_writes(ns)
    plugin.shell(f"{result.offered('--for')} --yes --older-than 0s")
    assert cluster.field(volume, POLICY) == "Retain"


def test_last_finalizer_of_a_crd_waits_for_its_instances(cluster, plugin, ns):
    group = objects.domain(ns)
    crd = states.install_crd(cluster, group)
    cluster.patch(crd, {"metadata": {"finalizers": [finalizer(f"{ns}-gone")]}})
    widget = cluster.create(objects.instance(crd, "one", ns, finalizers=[finalizer(ns)]))
    cluster.delete(crd)
    cluster.wait(widget, "metadata.deletionTimestamp")
    cluster.patch(crd, {"metadata": {"finalizers": [finalizer(f"{ns}-gone")]}})

    plugin.now(f"patch-finalizers crd widgets.{group} --yes --force", code=4).mentions("orphans")
    plugin.now(f"crd widgets.{group} --yes --force")

    assert [each.name for each in cluster.our_writes(ns)] == ["one", f"widgets.{group}"]
    assert not [
        key
        for key in cluster.etcd_keys()
        if group in key and "/events/" not in key and "apiservices" not in key
    ]


@pytest.mark.parametrize("more", ["--for {ns}/other", "cm/kube-root-ca.crt -n {ns}"])
def test_offer_leaves_out_what_does_not_go_with_it(cluster, plugin, storage, ns, more):
    volume, _ = storage.bound()
    cluster.delete(volume)

    refused = plugin.now(f"pv/{storage.volume_name} {more.format(ns=ns)} --yes", code=4)
    plugin.shell(refused.offered("--rescue"))

    assert not cluster.field(volume, "metadata.deletionTimestamp")
