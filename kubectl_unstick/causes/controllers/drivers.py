"""CSI drivers: whether a controller runs, and how to ask its cloud about a disk."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.controllers.inventory import Workload, inventory
from kubectl_unstick.causes.controllers.verdict import Life, Owner, judge, log_command
from kubectl_unstick.model.kinds import CSI_DRIVER, DAEMON_SET
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.text import shell

_SIDECAR = re.compile("(csi|external)-(attacher|provisioner)")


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


_CLOUDS = {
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


class Disk(NamedTuple):
    driver: str
    handle: str

    @classmethod
    def of(cls, volume: Object) -> Disk:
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
        cloud = _CLOUDS.get(self.driver)
        return shell(*cloud.command(self.handle, delete)) if cloud else ""


async def driver_owner(case: Case, driver: str, *search_for: str) -> Owner:
    """With the command that shows its log lines about `search_for`."""
    owner = await case.view.once(("driver", driver), lambda: _installed(case, driver))
    if not (owner.workload and owner.workload.wanted):
        return owner
    patterns = (word for text in search_for if text for word in ("-e", text))
    command = f"{log_command(case, owner.workload)} | {shell('grep', '-F', *patterns)}"
    return replace(owner, advice=[f"read the driver's log: {command}"])


async def _installed(case: Case, driver: str) -> Owner:
    known = await inventory(case.view)
    dashed = re.sub("[^a-z0-9]", "-", driver.lower())
    workloads = [each for each in known.workloads if driver and _serves(each, driver, dashed)]
    leases = [
        each for each in known.leases if f"-{dashed}-" in f"-{each.ref.name.replace('.', '-')}-"
    ]
    owner = await judge(case, workloads, leases, [])
    if owner.life is Life.GONE and driver and await case.view.try_get(Ref(CSI_DRIVER, "", driver)):
        # Managed clusters run the controller where we cannot see it.
        detail = f"driver {driver} is registered, but its controller is not in sight"
        return Owner(Life.UNKNOWN, detail, owner.evidence)
    return owner


def _serves(workload: Workload, driver: str, dashed: str) -> bool:
    has_sidecar = any(map(_SIDECAR.search, workload.names))
    if workload.ref.kind == DAEMON_SET and not has_sidecar:
        return False
    alias = _CLOUDS[driver].controller if driver in _CLOUDS else driver.rpartition("/")[2]
    return driver in workload.settings or any(
        dashed in name or ("-" in alias and alias in name) for name in workload.names
    )
