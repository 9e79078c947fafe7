"""The links between pods, claims, volumes and attachments."""

from __future__ import annotations

from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.kinds import ATTACHMENT, CLAIM, POD, VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.text import excerpt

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
    pods = await view.try_find(POD, claim.namespace, claim_names, claim.name)
    return pods and [pod for pod in pods if pod.get("spec.nodeName")]


async def attachments_of(view: View, volume: Object) -> list[Object] | None:
    return await view.try_find(ATTACHMENT, "", _attached, volume.ref.by_name)


async def volumes_naming(view: View, claim: Ref) -> list[Object] | None:
    """Those whose claimRef has this name, whatever its uid."""
    return await view.try_find(VOLUME, "", _claimed, claim.by_name)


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
