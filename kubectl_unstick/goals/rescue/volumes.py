"""The volumes and snapshots of a deleted namespace. Kept light: it is imported in a race."""

from __future__ import annotations

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.kube.storage import UNCLAIMED, VOLUME_KINDS, volumes_in
from kubectl_unstick.model.kinds import VOLUME
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.times import parse_time


async def volumes_of(view: View, namespace: str) -> list[Object]:
    """Those that we may read."""
    lists = await side_by_side(volumes_in(view, kind, namespace) for kind in VOLUME_KINDS)
    return [volume for listed in lists for volume in listed or []]


def lost_its_claim_with(namespace: Object | None, volume: Object) -> bool:
    """Whether the deletion of a namespace may have released it, and nothing else did."""
    if volume.kind != VOLUME:
        return False
    if namespace is None:
        return True
    released = parse_time(volume.get("status.lastPhaseTransitionTime"))
    if namespace.deleted_at:
        return volume.phase not in UNCLAIMED or not released or released >= namespace.deleted_at
    # Somebody has created the namespace again.
    return volume.phase in UNCLAIMED and (released or volume.created_at) < namespace.created_at
