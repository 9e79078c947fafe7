"""The disk behind a volume, and how to ask its cloud about it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from kubectl_unstick.model.kinds import VOLUME
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import shell


class _Cloud(NamedTuple):
    controller: str
    # The words of the command that shows, or deletes, the disk with a handle.
    command: Callable[[str, bool], list[str]]


def _aws(handle: str, delete: bool) -> list[str]:
    verb, flag = ("delete-volume", "volume-id") if delete else ("describe-volumes", "volume-ids")
    return ["aws", "ec2", verb, f"--{flag}", handle.rpartition("/")[2]]


def _google(handle: str, delete: bool) -> list[str]:
    path = re.fullmatch("projects/(.+)/(zone|region)s/(.+)/disks/(.+)", handle)
    where = [path[4], f"--{path[2]}={path[3]}", f"--project={path[1]}"] if path else [handle]
    return ["gcloud", "compute", "disks", "delete" if delete else "describe", *where]


def _azure(handle: str, delete: bool) -> list[str]:
    return ["az", "disk", "delete" if delete else "show", "--ids", handle]


CLOUDS = {
    "ebs.csi.aws.com": _Cloud("ebs-csi-controller", _aws),
    "pd.csi.storage.gke.io": _Cloud("csi-gce-pd-controller", _google),
    "disk.csi.azure.com": _Cloud("csi-azuredisk-controller", _azure),
}
# Volumes from before CSI, which these drivers now serve.
_IN_TREE = {
    "spec.awsElasticBlockStore.volumeID": "ebs.csi.aws.com",
    "spec.gcePersistentDisk.pdName": "pd.csi.storage.gke.io",
    "spec.azureDisk.diskURI": "disk.csi.azure.com",
}


_SNAPSHOT_HANDLES = (
    "status.snapshotHandle",
    "status.volumeGroupSnapshotHandle",
    "spec.source.snapshotHandle",
)


class Disk(NamedTuple):
    driver: str
    handle: str

    @classmethod
    def of(cls, volume: Object) -> Disk:
        """Also of a snapshot's content."""
        if volume.kind != VOLUME:
            handle = next(filter(None, map(volume.get, _SNAPSHOT_HANDLES)), "")
            return cls(volume.get("spec.driver", ""), handle)
        for path, driver in _IN_TREE.items():
            if volume.get(path):
                return cls(driver, volume.get(path))
        provisioner = volume.annotations.get("pv.kubernetes.io/provisioned-by", "")
        paths = ("spec.csi.volumeHandle", "spec.nfs.path", "spec.local.path", "spec.hostPath.path")
        handle = next(filter(None, map(volume.get, paths)), "")
        return cls(volume.get("spec.csi.driver", provisioner), handle)

    def __str__(self) -> str:
        return f"driver {self.driver or '<none>'}, handle {self.handle or '<none>'}"

    def cloud_command(self, *, delete: bool = False) -> str:
        cloud = CLOUDS.get(self.driver)
        return shell(*cloud.command(self.handle, delete)) if cloud else ""
