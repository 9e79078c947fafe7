"""Volumes with real data. The controller manager destroys a Delete hostPath volume under /tmp.

with Disks(cluster) as disks:
    volume, claim = disks.bound("data", namespace)
    ...
    assert disks.survives(volume)
"""

import shutil
import tempfile
from pathlib import Path

from support import objects
from support.cluster import dig
from support.waiting import wait_for


class Disks:
    """A volume's storage class has the name of the namespace that it is made for."""

    def __init__(self, cluster):
        self._cluster = cluster

    def __enter__(self):
        # Not TMPDIR: the controller manager refuses to delete anywhere else.
        self._folder = Path(tempfile.mkdtemp(prefix="unstick-disks-", dir="/tmp"))
        return self

    def __exit__(self, *_):
        shutil.rmtree(self._folder, ignore_errors=True)

    def volume(self, claim, namespace, policy="Delete", node=None, **fields):
        """Create the volume NAMESPACE-CLAIM, with a file on it, for that claim alone."""
        name = f"{namespace}-{claim}"
        (self._folder / name).mkdir()
        (self._folder / name / "data").write_text("precious\n")
        spec = {
            "storageClassName": namespace,
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "persistentVolumeReclaimPolicy": policy,
            "claimRef": {"namespace": namespace, "name": claim},
            "hostPath": {"path": str(self._folder / name)},
        }
        if node:
            only = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
            spec["nodeAffinity"] = {
                "required": {"nodeSelectorTerms": [{"matchExpressions": [only]}]}
            }
        return self._cluster.create(objects.manifest("PersistentVolume", name, spec=spec, **fields))

    def bound(self, claim, namespace, policy="Delete", **claim_fields):
        """Return a new volume, and the claim that is bound to it."""
        volume = self.volume(claim, namespace, policy)
        spec = {"volumeName": volume["metadata"]["name"]}
        made = self._cluster.create(
            objects.claim(claim, namespace, namespace, spec, **claim_fields)
        )
        made = self._cluster.wait(made, "status.phase", "Bound")
        return self._cluster.wait(volume, "status.phase", "Bound"), made

    def has_file(self, volume):
        """At this moment. The volume's object may have gone."""
        return Path(dig(volume, "spec.hostPath.path"), "data").exists()

    def survives(self, volume):
        """The file is there, and its volume is not merely waiting to be destroyed."""
        now = self._cluster.get(volume)
        if dig(now, "spec.persistentVolumeReclaimPolicy") == "Delete":
            reference = dig(now, "spec.claimRef") or {}
            if "uid" in reference:
                where = (reference["name"], reference["namespace"])
                claim = objects.manifest("PersistentVolumeClaim", *where)
                if self._cluster.field(claim, "metadata.uid") != reference["uid"]:
                    return False
        return self.has_file(volume)

    def wait_destroyed(self, volume):
        wait_for(
            lambda: not self.has_file(volume), f"the file on {volume['metadata']['name']} to go"
        )
