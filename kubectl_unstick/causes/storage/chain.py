"""The links between pods, claims, volumes and attachments, and how each is described."""

from __future__ import annotations

from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.controllers.drivers import Disk, driver_owner
from kubectl_unstick.causes.events import warnings
from kubectl_unstick.causes.nodes import node_named
from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import ATTACHMENT, CLAIM, POD, VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.text import excerpt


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


async def volume_of(view: View, obj: Object) -> Object | None:
    ref = volume_ref(obj)
    return await view.try_get(ref) if ref else None


def claim_names(pod: Object) -> set[str]:
    names = set()
    for volume in pod.get("spec.volumes", []):
        if "persistentVolumeClaim" in volume:
            names.add(volume["persistentVolumeClaim"]["claimName"])
        elif "ephemeral" in volume:
            names.add(f"{pod.name}-{volume['name']}")
    return names


async def users_of(view: View, claim: Ref) -> list[Object] | None:
    """The pods that name it and have a node, finished ones included. None if they are unread."""

    async def index() -> dict[str, list[Object]] | None:
        pods = await view.try_list(POD, claim.namespace)
        users: dict[str, list[Object]] = {}
        for pod in pods or []:
            for name in claim_names(pod) if pod.get("spec.nodeName") else ():
                users.setdefault(name, []).append(pod)
        return None if pods is None else users

    users = await view.once(("users", claim.namespace), index)
    return None if users is None else users.get(claim.name, [])


async def attachments_of(view: View, volume: Object) -> list[Object] | None:
    listed = await view.try_list(ATTACHMENT)
    return listed and [each for each in listed if volume_ref(each) == volume.ref.by_name]


def driver_errors(attachment: Object) -> list[str]:
    said = {
        name: attachment.get(f"status.{name}.message") for name in ("attachError", "detachError")
    }
    return [excerpt(f"{name}: {message}") for name, message in said.items() if message]


async def describe_volume(case: Case, volume: Object) -> Finding:
    disk = Disk.of(volume)
    evidence = await warnings(case.view, volume)
    advice: list[str] = []
    if volume.get("status.message"):
        evidence.append(excerpt(f"status: {volume.get('status.message')}"))
    if volume.get("spec.csi"):
        owner = await driver_owner(case, disk.driver, volume.name, disk.handle)
        evidence.append(f"driver {disk.driver}: {owner.detail}")
        advice += owner.advice
    if disk.cloud_command():
        advice.append(f"check the disk in the cloud: {disk.cloud_command()}")
    attachments = await attachments_of(case.view, volume) or []
    return Finding(
        volume.ref,
        "volume",
        State.INFO,
        "",
        f"{volume.phase}, {policy(volume)}, {disk}",
        evidence=evidence,
        advice=advice,
        children=[
            await _attachment(case, each) for each in attachments if each.uid not in case.seen
        ],
    )


async def describe_node(case: Case, attachment: Object) -> Finding:
    node = await node_named(case.view, attachment.get("spec.nodeName"))
    return Finding(node.ref, "node", State.INFO, "", str(node))


async def _attachment(case: Case, attachment: Object) -> Finding:
    return Finding(
        attachment.ref,
        "attachment",
        State.INFO,
        "",
        "attached" if attachment.get("status.attached") else "not attached",
        attachment.deleted_at,
        driver_errors(attachment),
        children=[await describe_node(case, attachment)],
    )
