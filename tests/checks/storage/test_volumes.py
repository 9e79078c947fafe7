"""`pv` and VolumeAttachments: nothing leaks or is detached without the user's word."""

import pytest

from support import objects, states
from support.controller import lease
from support.objects import manifest
from support.storage import POLICY, PROVISIONER_FINALIZER


class TestReleased:
    def test_it_is_kept_for_its_former_claim(self, cluster, plugin, storage):
        volume = storage.released()
        stranger = storage.claim("stranger")

        plugin.now(f"pv {storage.volume_name} --yes")

        assert cluster.field(volume, "status.phase") == "Available"
        cluster.wait(storage.claim(), "spec.volumeName", storage.volume_name)
        assert cluster.field(stranger, "status.phase") == "Pending"

    def test_for_gives_it_to_another_claim(self, cluster, plugin, storage, ns):
        storage.released()
        heir = storage.claim("heir")

        plugin.now(f"pv {storage.volume_name} --for {ns}/heir --yes --allow data-loss")

        cluster.wait(heir, "spec.volumeName", storage.volume_name)

    def test_failed_volume_is_retained_and_reserved(self, cluster, plugin, storage, ns):
        # Kubernetes cannot delete an NFS export, so releasing this volume fails it.
        volume = objects.volume(storage.volume_name, ns, storage.driver)
        del volume["metadata"]["annotations"], volume["spec"]["csi"]
        volume["spec"]["nfs"] = {"server": "127.0.0.1", "path": "/export"}
        storage.watch.excuse(cluster.create(volume))
        cluster.delete(cluster.wait(storage.claim(), "status.phase", "Bound"))
        cluster.wait(volume, "status.phase", "Failed")

        plugin.now(f"pv {storage.volume_name} --yes")

        assert cluster.field(volume, "status.phase") == "Available"
        assert cluster.field(volume, POLICY) == "Retain"
        assert cluster.field(volume, "spec.claimRef.name") == "data"


class TestDeleting:
    def test_absent_provisioner_needs_leak(self, cluster, plugin, storage, ns):
        volume = storage.released("Delete", finalizers=[PROVISIONER_FINALIZER])
        cluster.create(objects.warning(volume, "VolumeFailedDelete", "the disk has snapshots"))
        cluster.delete(volume)
        line = f"pv {storage.volume_name} --yes"

        refused = plugin.now(line, code=4)
        refused.mentions("leak", storage.driver, storage.handle, "the disk has snapshots")
        assert not cluster.our_writes(ns)

        plugin.now(f"{line} --allow leak").mentions(storage.handle)

        assert cluster.get(volume) is None
        assert storage.handle in plugin.saved_text()

    def test_running_provisioner_is_not_overruled(self, cluster, plugin, storage, ns):
        sidecar = {"name": "csi-provisioner", "image": "sig-storage.invalid/csi-provisioner:v5"}
        driver = {"name": "driver", "image": "a.invalid/b", "args": [f"--name={storage.driver}"]}
        pod = objects.pod_spec(containers=[driver, sidecar])
        deployment = cluster.create(objects.workload("Deployment", "csi-controller", ns, pod=pod))
        holder = states.run_pods(cluster, deployment)[0]["metadata"]["name"]
        cluster.create(manifest("CSIDriver", storage.driver, spec={}))
        cluster.create(lease(storage.driver.replace(".", "-"), ns, holder), "csi-provisioner")
        volume = storage.released("Delete", finalizers=[PROVISIONER_FINALIZER])
        cluster.delete(volume)

        refused = plugin.now(f"pv {storage.volume_name} --yes --allow leak", code=4)

        refused.mentions("live-controller", "logs", "csi-controller")
        assert not cluster.our_writes(ns)

    def test_bound_volume_goes_only_with_its_claim(self, cluster, plugin, storage, ns):
        volume, claim = storage.bound()
        cluster.delete(volume)
        line = f"pv {storage.volume_name} --yes"

        plugin.now(line, code=4).mentions("--rescue", "in-use", "leak")
        assert not cluster.our_writes(ns)

        plugin.now(f"{line} --allow in-use,leak")

        assert cluster.get(volume) is None
        assert cluster.get(claim) is None


class TestAttachments:
    @pytest.fixture
    def attachment(self, storage):
        """The Delete volume of a running pod, attached to a Ready node."""
        storage.bound(finalizers=[storage.attacher_finalizer])
        storage.pod()
        return storage.attachment()

    @pytest.fixture
    def failing_detach(self, cluster, ns, attachment):
        cluster.delete(manifest("Pod", "user", ns), gracePeriodSeconds=0)
        cluster.wait(attachment, "metadata.deletionTimestamp")
        cluster.set_status(attachment, detachError={"message": "instance not found"})
        return attachment

    def test_dead_node_is_tainted_and_the_driver_detaches(
        self, cluster, plugin, storage, ns, attachment
    ):
        name, node, pod = (
            attachment["metadata"]["name"],
            storage.node(),
            manifest("Pod", "user", ns),
        )
        in_use = [f"kubernetes.io/csi/{storage.driver}^{storage.handle}"]
        cluster.set_status(node, volumesInUse=in_use)
        states.set_ready(cluster, node, False)
        cluster.delete(pod)
        line = f"volumeattachment {name} --yes"

        plugin.now(line, code=4).mentions("node-down", "in-use", storage.node_name)
        assert not cluster.our_writes(ns, name)

        with storage.attacher(attachment):
            plugin.now(f"{line} --allow node-down,in-use")

        assert cluster.get(pod) is None
        assert cluster.get(attachment) is None
        assert "node.kubernetes.io/out-of-service" in str(cluster.field(node, "spec.taints"))
        assert "volumeattachments" not in {each.resource for each in cluster.our_writes(name)}

    def test_driver_error_on_a_ready_node_is_quoted(self, cluster, plugin, ns, failing_detach):
        name = failing_detach["metadata"]["name"]

        result = plugin.now(f"volumeattachment {name} --yes --force", code=(3, 4))

        result.mentions("instance not found")
        assert not cluster.our_writes(ns, name)

    def test_volume_waits_for_its_attachment_on_a_deleted_node(
        self, cluster, plugin, storage, ns, failing_detach
    ):
        name = failing_detach["metadata"]["name"]
        volume = manifest("PersistentVolume", storage.volume_name)
        storage.watch.excuse(volume)
        cluster.delete(storage.node())
        cluster.delete(manifest("PersistentVolumeClaim", "data", ns))
        cluster.wait(volume, "status.phase", "Released")
        cluster.delete(volume)
        line = f"pv {storage.volume_name} --yes --force"

        plugin.now(line, code=4).mentions("node-down", "instance not found", storage.node_name)
        plugin(f"patch-finalizers pv {storage.volume_name} --yes --force", code=(1, 3, 4))
        assert not cluster.our_writes(ns, name)

        plugin.now(f"{line} --allow node-down")

        assert cluster.get(failing_detach) is None
        assert cluster.get(volume) is None
        assert cluster.our_writes(ns, name)[-1].name == storage.volume_name
