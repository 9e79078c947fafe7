"""Volumes, claims and their users, in one namespace and a storage class of the same name."""

import hashlib

from support import objects, states
from support.waiting import repeating

POLICY = "spec.persistentVolumeReclaimPolicy"
PROVISIONER_FINALIZER = "external-provisioner.volume.kubernetes.io/finalizer"


class Storage:
    def __init__(self, cluster, namespace, watch):
        self.cluster, self.namespace, self.watch = cluster, namespace, watch
        self.driver = f"csi.{objects.domain(namespace)}"
        self.volume_name = f"{namespace}-pv"
        self.handle = f"handle-{self.volume_name}"
        self.node_name = f"{namespace}-node"

    @property
    def attacher_finalizer(self):
        return f"external-attacher/{self.driver.replace('.', '-')}"

    def storage_class(self, mode="Immediate", provisioner=None):
        fields = {"provisioner": provisioner or self.driver, "volumeBindingMode": mode}
        return self.cluster.create(objects.manifest("StorageClass", self.namespace, **fields))

    def volume(self, policy="Delete", suffix="", **fields):
        name = self.volume_name + suffix
        return self.cluster.create(
            objects.volume(name, self.namespace, self.driver, policy, **fields)
        )

    def claim(self, name="data", namespace=None, **fields):
        where = namespace or self.namespace
        return self.cluster.create(objects.claim(name, where, self.namespace, **fields))

    def bound(self, policy="Delete", **volume_fields):
        """Return a volume, and the claim `data` that is bound to it."""
        volume = self.volume(policy, **volume_fields)
        claim = self.claim(spec={"volumeName": self.volume_name})
        claim = self.cluster.wait(claim, "status.phase", "Bound")
        return self.cluster.wait(volume, "status.phase", "Bound"), claim

    def released(self, policy="Retain", **volume_fields):
        """Return a volume whose claim `data` was deleted."""
        volume, claim = self.bound(policy, **volume_fields)
        if policy == "Delete":
            self.watch.excuse(volume)
        self.cluster.delete(claim)
        return self.cluster.wait(volume, "status.phase", "Released")

    def node(self):
        existing = self.cluster.get(objects.manifest("Node", self.node_name))
        return existing or states.add_node(self.cluster, self.node_name)

    def pod(self, phase="Running", claim="data", **fields):
        """Return the pod `user`, which mounts the claim on a Ready node."""
        self.node()
        pod = objects.pod("user", self.namespace, self.node_name, claim, **fields)
        return self.cluster.set_status(self.cluster.create(pod), phase=phase)

    def stateful_set(self):
        """Return a StatefulSet, its running pod `db-0`, that pod's claim and its Delete volume."""
        volume = self.volume()
        self.node()
        pod = objects.pod_spec(self.node_name, terminationGracePeriodSeconds=1)
        templates = [{"metadata": {"name": "data"}, "spec": objects.claim_spec(self.namespace)}]
        workload = self.cluster.create(
            objects.workload(
                "StatefulSet", "db", self.namespace, pod=pod, volumeClaimTemplates=templates
            )
        )
        claim = objects.manifest("PersistentVolumeClaim", "data-db-0", self.namespace)
        claim = self.cluster.wait(claim, "status.phase", "Bound")
        pod = self.cluster.wait(objects.manifest("Pod", "db-0", self.namespace))
        return workload, states.mark_running(self.cluster, pod), claim, volume

    def attachment(self):
        """Wait for the attachment that pod() causes, and complete it as the driver would."""
        digest = hashlib.sha256(f"{self.handle}{self.driver}{self.node_name}".encode()).hexdigest()
        attachment = self.cluster.wait(objects.manifest("VolumeAttachment", f"csi-{digest}"))
        change = {"metadata": {"finalizers": [self.attacher_finalizer]}}
        self.cluster.patch(attachment, change, manager="csi-attacher")
        self.cluster.set_status(attachment, attached=True)
        self.cluster.wait(self.node(), "status.volumesAttached")
        return attachment

    def attacher(self, attachment):
        """A context in which the driver detaches the disk once it is asked to."""

        def detach():
            if self.cluster.field(attachment, "metadata.deletionTimestamp"):
                states.strip_finalizers(self.cluster, attachment)

        return repeating(detach)
