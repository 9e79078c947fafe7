"""A namespace with real data, which somebody deletes by mistake."""

import base64

from support import objects, states
from support.cluster import dig
from support.objects import manifest
from support.storage import POLICY
from support.waiting import wait_for

PASSWORD = base64.b64encode(b"correct horse").decode()


class Shop:
    """A database pod with a long grace period, its claim, a ConfigMap and a Secret."""

    def __init__(self, cluster, disks, name):
        self.cluster, self.disks, self.name = cluster, disks, name
        marks = {"labels": {"team": "shop"}, "annotations": {"owner": "sales"}}
        self.namespace = cluster.create(objects.namespace(name, **marks))
        self.node = states.add_node(cluster, f"{name}-node")["metadata"]["name"]
        self.volume, self.claim = disks.bound("data", name, labels={"app": "db"})
        self.settings = cluster.create(manifest("ConfigMap", "settings", name, data={"on": "yes"}))
        self.secret = cluster.create(manifest("Secret", "login", name, data={"password": PASSWORD}))
        self.pod = cluster.create(objects.pod("db", name, self.node, "data", grace=600))
        states.mark_running(cluster, self.pod)

    def delete(self):
        self.cluster.delete(self.namespace)
        self.cluster.wait(self.pod, "metadata.deletionTimestamp")

    def stop_pods_once_reserved(self, *volumes):
        for volume in volumes or [self.volume]:
            self.wait_reserved(volume)
        self.stop_pods()

    def wait_reserved(self, volume):
        def reserved():
            return not self.cluster.field(volume, "spec.claimRef.uid")

        wait_for(reserved, "the volume to be reserved")

    def stop_pods(self):
        for pod in states.pods_in(self.cluster, self.name):
            states.error_of(self.cluster.delete, pod, gracePeriodSeconds=0)

    def assert_claim_is_back(self, volume=None, claim=None):
        volume, old = self.cluster.get(volume or self.volume), claim or self.claim
        claim = self.cluster.get(old)
        assert claim["metadata"]["uid"] != old["metadata"]["uid"]
        assert dig(claim, "status.phase") == "Bound"
        assert dig(claim, "spec.volumeName") == volume["metadata"]["name"]
        assert dig(volume, "spec.claimRef.uid") == claim["metadata"]["uid"]
        assert dig(volume, POLICY) == "Retain"
        assert self.disks.has_file(volume)

    def assert_is_back(self):
        self.assert_claim_is_back()
        namespace = self.cluster.get(self.namespace)
        assert dig(namespace, "status.phase") == "Active"
        assert dig(namespace, "metadata.labels.team") == "shop"
        assert dig(namespace, "metadata.annotations") == {"owner": "sales"}
        assert self.cluster.field(self.settings, "data") == {"on": "yes"}
        assert self.cluster.field(self.secret, "data.password") == PASSWORD
        assert states.pods_in(self.cluster, self.name) == []
