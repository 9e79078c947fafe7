"""`pvc`: a deleting claim goes and a Pending or Lost one is bound, with the data kept."""

import json
import re

import pytest

from support import access, objects, snapshots, states
from support.objects import manifest
from support.storage import POLICY
from support.waiting import wait_for


class TestDeleting:
    @pytest.fixture
    def volume(self, cluster, storage):
        """The Delete volume of a deleting claim, which only a finished pod holds."""
        volume, claim = storage.bound()
        storage.pod("Succeeded")
        cluster.delete(claim)
        return volume

    def test_finished_pod_is_deleted_after_retain(self, cluster, plugin, storage, ns, volume):
        result = plugin.now(f"pvc data -n {ns} --yes -o json")

        assert cluster.get(manifest("PersistentVolumeClaim", "data", ns)) is None
        assert cluster.field(volume, POLICY) == "Retain"
        assert [each.resource for each in cluster.our_writes(ns)] == ["persistentvolumes", "pods"]
        assert storage.volume_name in json.dumps(result.json["keptVolumes"])

    def test_volume_is_kept_although_its_pods_cannot_be_listed(self, cluster, plugin, ns, volume):
        pod = manifest("Pod", "user", ns)
        cluster.patch(pod, {"metadata": {"finalizers": [objects.finalizer(ns)]}})
        cluster.delete(pod)
        storage_kinds = ["namespaces", "persistentvolumes", "persistentvolumeclaims"]
        rules = [
            access.rule(storage_kinds),
            access.rule(verbs=["list"], groups=[snapshots.GROUP]),
            access.rule(["pods"], ["get", "patch"]),
        ]
        env = {"KUBECONFIG": access.restricted_kubeconfig(cluster, ns, ns, everywhere=rules)}

        plugin.now("pod user --yes --force", env=env)

        assert cluster.get(pod) is None
        assert cluster.field(volume, POLICY) == "Retain"

    def test_deleting_owner_of_its_pod_is_freed(self, cluster, plugin, storage, ns):
        volume, claim = storage.bound()
        owner = cluster.create_deleting(objects.held("owner", ns))
        storage.pod("Succeeded", ownerReferences=objects.owned_by(owner))
        cluster.delete(claim)

        plugin.now(f"pvc data -n {ns} --yes")

        assert (cluster.get(owner), cluster.get(claim)) == (None, None)
        assert cluster.field(volume, POLICY) == "Retain"

    def test_kept_volume_comes_with_the_command_that_destroys_it(
        self, cluster, plugin, storage, ns, volume
    ):
        result = plugin.now(f"pvc data -n {ns} --yes")
        storage.watch.excuse(volume)

        plugin.shell(re.findall(f"kubectl .*{storage.volume_name}.*", result.stdout)[-1])

        assert cluster.field(volume, POLICY) == "Delete"

    def test_delete_volumes_needs_data_loss(self, cluster, plugin, storage, ns, volume):
        line = f"pvc data -n {ns} --yes --delete-volumes"

        plugin.now(f"{line} --force", code=4).mentions("data-loss")
        assert not cluster.our_writes(ns)

        storage.watch.excuse(volume)
        result = plugin.now(f"{line} --allow data-loss -o json")

        cluster.wait(volume, "status.phase", "Released")
        assert cluster.field(volume, POLICY) == "Delete"
        assert result.json["keptVolumes"] == []

    def test_user_who_may_not_retain_is_refused(self, cluster, plugin, ns, volume):
        rights = {"inside": [access.rule()], "everywhere": [access.rule(verbs=access.READ)]}
        env = {"KUBECONFIG": access.restricted_kubeconfig(cluster, ns, ns, **rights)}

        plugin.now("pvc data --yes --force", code=(1, 3, 4), env=env).mentions("--delete-volumes")

        assert not cluster.field(manifest("Pod", "user", ns), "metadata.deletionTimestamp")
        assert cluster.field(volume, "status.phase") == "Bound"

    def test_running_pod_needs_in_use(self, cluster, plugin, storage, ns):
        volume, claim = storage.bound()
        storage.pod()
        cluster.delete(claim)

        refused = plugin.now(f"pvc data -n {ns} --yes --force", code=4)
        refused.mentions("user", "in-use", "--rescue")
        assert not cluster.our_writes(ns)

        with states.kubelet(cluster, ns):
            plugin.now(f"pvc data -n {ns} --yes --allow in-use")

        assert cluster.get(claim) is None
        assert cluster.field(volume, POLICY) == "Retain"
        assert "persistentvolumeclaims" not in {each.resource for each in cluster.our_writes(ns)}

    def test_stateful_set_is_scaled_down_so_no_empty_claim_appears(
        self, cluster, plugin, storage, ns
    ):
        workload, _, claim, volume = storage.stateful_set()
        spare = storage.volume("Retain", "-spare")
        cluster.delete(claim)

        chain = plugin.now(f"why pvc data-db-0 -n {ns}", code=3)
        chain.mentions("db-0", storage.volume_name, storage.driver, storage.handle, "Delete")
        plugin.now(f"pvc data-db-0 -n {ns} --yes", code=4).mentions("in-use")
        with states.kubelet(cluster, ns):
            result = plugin.now(f"pvc data-db-0 -n {ns} --yes --allow in-use")

        result.mentions("scale", "--replicas=1")
        assert cluster.field(workload, "spec.replicas") == 0
        assert cluster.get(claim) is None
        assert cluster.field(volume, POLICY) == "Retain"
        assert cluster.field(spare, "status.phase") == "Available"

    def test_snapshot_finalizer_needs_data_loss_while_a_snapshot_is_unfinished(
        self, cluster, plugin, storage, ns
    ):
        guard = "snapshot.storage.kubernetes.io/pvc-as-source-protection"
        _, claim = storage.bound()
        cluster.patch(claim, [{"op": "add", "path": "/metadata/finalizers/-", "value": guard}])
        source = {"source": {"persistentVolumeClaimName": "data"}}
        version = f"{snapshots.GROUP}/v1"
        snapshot = cluster.create(
            manifest("VolumeSnapshot", "nightly", ns, apiVersion=version, spec=source)
        )
        cluster.delete(claim)

        plugin.now(f"pvc data -n {ns} --yes --force", code=4).mentions("data-loss", "nightly")
        cluster.patch(snapshot, {"status": {"readyToUse": True}})
        plugin.now(f"pvc data -n {ns} --yes")

        assert cluster.get(claim) is None

    def test_attributes_class_in_use_names_the_claim(self, cluster, plugin, storage, ns):
        fields = {"driverName": storage.driver, "parameters": {"iops": "3000"}}
        attributes = cluster.create(manifest("VolumeAttributesClass", ns, **fields))
        claim = storage.claim("tuned", spec={"volumeAttributesClassName": ns})
        wait_for(
            lambda: cluster.list(manifest("Event", "", ns)), "the controllers to see the claim"
        )
        cluster.delete(attributes)

        result = plugin.now(f"volumeattributesclass {ns} --yes --force --allow in-use", code=3)

        result.mentions("tuned", "patch", "volumeAttributesClassName")
        assert cluster.is_untouched(claim)
        assert not cluster.our_writes(ns)


class TestPending:
    def test_recreated_claim_gets_its_old_volume_and_a_stranger_does_not(
        self, cluster, plugin, storage, ns
    ):
        storage.released()
        stranger, claim = storage.claim("stranger"), storage.claim()

        plugin.now(f"pvc data -n {ns} --yes")

        assert cluster.field(claim, "status.phase") == "Bound"
        assert cluster.field(claim, "spec.volumeName") == storage.volume_name
        assert cluster.field(stranger, "status.phase") == "Pending"

    def test_recreated_claim_binds_under_wait_for_first_consumer(
        self, cluster, plugin, storage, ns
    ):
        storage.storage_class("WaitForFirstConsumer", "kubernetes.io/no-provisioner")
        volume, old = storage.bound("Retain")
        pod = storage.pod()
        cluster.delete(old)
        states.strip_finalizers(cluster, old)
        cluster.wait(volume, "status.phase", "Released")
        claim = storage.claim()

        plugin.now(f"pvc data -n {ns} --yes")

        assert cluster.field(claim, "status.phase") == "Bound"
        assert cluster.field(claim, "spec.volumeName") == storage.volume_name
        assert cluster.is_untouched(pod)

    def test_absent_provisioner_is_named(self, cluster, plugin, storage, ns):
        storage.storage_class()
        storage.claim()

        plugin.now(f"pvc data -n {ns} --yes", code=3).mentions(storage.driver)

        assert not cluster.our_writes(ns)

    def test_waiting_for_a_consumer_is_stuck_only_once_a_pod_has_a_node(
        self, cluster, plugin, storage, ns
    ):
        storage.storage_class("WaitForFirstConsumer")
        storage.claim()
        plugin.now(f"pvc data -n {ns} --yes")

        storage.pod("Pending")
        plugin.now(f"pvc data -n {ns} --yes --allow in-use", code=3).mentions("user")

        assert not cluster.our_writes(ns)

    def test_stale_selected_node_is_removed_and_nothing_else(self, cluster, plugin, storage, ns):
        selected = "volume.kubernetes.io/selected-node"
        storage.storage_class("WaitForFirstConsumer")
        claim = storage.claim(annotations={selected: f"{ns}-retired", "note": "mine"})
        cluster.create(objects.pod("user", ns, claim="data"))

        plugin.now(f"pvc data -n {ns} --yes").mentions(f"{ns}-retired")

        annotations = cluster.field(claim, "metadata.annotations")
        assert selected not in annotations
        assert annotations["note"] == "mine"
        assert {each.name for each in cluster.our_writes(ns)} == {"data"}


class TestLost:
    def test_volume_that_is_gone_gets_a_manifest(self, cluster, plugin, storage, ns):
        volume, claim = storage.bound("Retain")
        cluster.delete(volume)
        states.strip_finalizers(cluster, volume)
        cluster.wait(claim, "status.phase", "Lost")

        result = plugin.now(f"pvc data -n {ns} --yes --force", code=3)

        result.mentions("PersistentVolume", storage.volume_name, "Retain", "volumeHandle")
        result.mentions("claimRef", claim["metadata"]["uid"])
        assert not cluster.our_writes(ns)

    def test_misbound_claim_is_bound_again(self, cluster, plugin, storage, ns):
        volume, claim = storage.bound("Retain")
        cluster.patch(volume, {"spec": {"claimRef": {"uid": "of-an-earlier-claim"}}})
        cluster.wait(claim, "status.phase", "Lost")

        plugin.now(f"pvc data -n {ns} --yes")

        assert cluster.field(claim, "status.phase") == "Bound"
        assert cluster.field(volume, "spec.claimRef.uid") == claim["metadata"]["uid"]
