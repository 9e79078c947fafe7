"""The links between pods, claims, volumes, attachments and disks.

A snapshot and its content work like a claim and its volume, so `VolumeKind` calls them that too.
The volume has no namespace, and its policy says whether the data is destroyed once the claim has
gone.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from kubectl_unstick.cluster.view import View, having
from kubectl_unstick.model import kinds
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import ATTACHMENT, CLAIM, POD, VOLUME, Kind
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.text import excerpt, shell

# The phases of a volume whose claim has gone.
UNCLAIMED = ("Released", "Failed")


def policy(volume: Object) -> str:
    return str(volume.get("spec.persistentVolumeReclaimPolicy", "Retain"))


def claim_ref(volume: Object) -> Ref | None:
    """With no uid, the volume is reserved for that name."""
    found = volume.get("spec.claimRef")
    return found and Ref(
        CLAIM, found.get("namespace", ""), found.get("name", ""), found.get("uid", "")
    )


def volume_ref(obj: Object) -> Ref | None:
    """Of a claim or an attachment."""
    name = obj.get("spec.volumeName") or obj.get("spec.source.persistentVolumeName")
    return Ref(VOLUME, "", name) if name else None


async def volume_of(view: View, obj: Object) -> Object | Unread | None:
    ref = volume_ref(obj)
    return await view.get(ref) if ref else None


def claim_names(pod: Object) -> set[str]:
    names = set()
    for volume in pod.get("spec.volumes", []):
        if "persistentVolumeClaim" in volume:
            names.add(volume["persistentVolumeClaim"]["claimName"])
        elif "ephemeral" in volume:
            names.add(f"{pod.name}-{volume['name']}")
    return names


async def users_of(view: View, claim: Ref) -> list[Object] | Unread:
    """The pods that name it and have a node, finished ones included."""
    pods = await having(view, POD, claim.namespace, claim_names, claim.name)
    return pods and [pod for pod in pods if pod.get("spec.nodeName")]


async def attachments_of(view: View, volume: Object) -> list[Object] | Unread:
    return await having(view, ATTACHMENT, "", _attached, volume.ref.by_name)


async def volumes_naming(view: View, claim: Ref) -> list[Object] | Unread:
    """Those whose claimRef has this name, whatever its uid."""
    return await having(view, VOLUME, "", _claimed, claim.by_name)


def _attached(attachment: Object) -> list[Ref | None]:
    return [volume_ref(attachment)]


def _claimed(volume: Object) -> list[Ref]:
    claim = claim_ref(volume)
    return [claim.by_name] if claim else []


def driver_errors(attachment: Object) -> list[str]:
    said = {
        name: attachment.get(f"status.{name}.message") for name in ("attachError", "detachError")
    }
    return [excerpt(f"{name}: {message}") for name, message in said.items() if message]


class VolumeKind(NamedTuple):
    kind: Kind
    claim: Kind
    # The fields of the claim that may name its volume.
    links: tuple[str, ...]
    # The fields of the volume's spec that name its claim, and that hold its policy.
    back_link: str
    policy_field: str

    def name_in(self, claim: Object) -> str:
        return next(filter(None, map(claim.get, self.links)), "")

    def claim_of(self, volume: Object) -> Ref | None:
        named = volume.get(f"spec.{self.back_link}")
        return named and Ref(
            self.claim, *(named.get(key, "") for key in ("namespace", "name", "uid"))
        )

    def policy(self, volume: Object) -> str:
        return str(volume.get(f"spec.{self.policy_field}", "Retain"))


VOLUME_KINDS = {
    each.kind: each
    for each in (
        VolumeKind(
            kinds.VOLUME,
            kinds.CLAIM,
            ("spec.volumeName",),
            "claimRef",
            "persistentVolumeReclaimPolicy",
        ),
        VolumeKind(
            kinds.SNAPSHOT_CONTENT,
            kinds.SNAPSHOT,
            ("status.boundVolumeSnapshotContentName", "spec.source.volumeSnapshotContentName"),
            "volumeSnapshotRef",
            "deletionPolicy",
        ),
        VolumeKind(
            kinds.GROUP_SNAPSHOT_CONTENT,
            kinds.GROUP_SNAPSHOT,
            (
                "status.boundVolumeGroupSnapshotContentName",
                "spec.source.volumeGroupSnapshotContentName",
            ),
            "volumeGroupSnapshotRef",
            "deletionPolicy",
        ),
    )
}
BY_CLAIM_KIND = {each.claim: each for each in VOLUME_KINDS.values()}


async def served(view: View, wanted: Iterable[Kind]) -> list[Kind]:
    """Those that this server has, at the version that it prefers."""
    known = (await view.api_resources()).served
    return [known[kind].kind for kind in wanted if kind in known]


async def volumes_in(view: View, kind: Kind, namespace: str) -> list[Object] | Unread:
    """Those whose claim is, or was, in this namespace; with none, all."""

    async def index() -> dict[str, list[Object]] | Unread:
        found = defaultdict(list)
        for current in await served(view, [kind]):
            listed = await view.objects(current)
            if isinstance(listed, Unread):
                return listed
            for volume in listed:
                if claim := VOLUME_KINDS[kind].claim_of(volume):
                    found[claim.namespace].append(volume)
                    found[""].append(volume)
        return found

    found = await view.once(("volumes", kind), index)
    return found if isinstance(found, Unread) else found.get(namespace, [])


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
