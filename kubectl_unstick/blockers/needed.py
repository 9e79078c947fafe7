"""Finalizers that keep an object for as long as another one needs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from kubectl_unstick.cluster.view import View
from kubectl_unstick.kube.pods import is_finished
from kubectl_unstick.model.kinds import CLAIM, POD, SNAPSHOT, Kind
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk
from kubectl_unstick.model.text import some


class Need(NamedTuple):
    said: str
    risk: Risk


def _snapshots(snapshot: Object, claim: Object) -> bool:
    source = snapshot.get("spec.source.persistentVolumeClaimName")
    return source == claim.name and not snapshot.get("status.readyToUse")


def _copies(claim: Object, obj: Object) -> bool:
    source = claim.get("spec.dataSourceRef") or claim.get("spec.dataSource", {})
    named = (source.get("kind"), source.get("namespace") or claim.namespace, source.get("name"))
    return named == (obj.kind.name, obj.namespace, obj.name) and claim.phase in ("", "Pending")


def _belongs(pod: Object, group: Object) -> bool:
    return pod.get("spec.schedulingGroup.podGroupName") == group.name and not is_finished(pod)


class _Guard(NamedTuple):
    kind: Kind
    needs: Callable[[Object, Object], bool]
    says: str
    risk: Risk


_COPY = _Guard(CLAIM, _copies, "{} is still being copied from it", Risk.DATA_LOSS)
_GUARDS = {
    "snapshot.storage.kubernetes.io/pvc-as-source-protection": _Guard(
        SNAPSHOT, _snapshots, "{} of it is not finished", Risk.DATA_LOSS
    ),
    "snapshot.storage.kubernetes.io/volumesnapshot-as-source-protection": _COPY,
    "provisioner.storage.kubernetes.io/cloning-protection": _COPY,
    "provisioner.storage.kubernetes.io/volumesnapshot-as-source-protection": _COPY,
    "scheduling.k8s.io/podgroup-protection": _Guard(POD, _belongs, "{} still uses it", Risk.IN_USE),
}


async def need_for(view: View, obj: Object, finalizer: str) -> Need | None:
    guard = _GUARDS.get(finalizer)
    if guard is None:
        return None
    kind = (await view.api_resources()).find(guard.kind.api_version, guard.kind.name)
    others = await view.try_list(kind, obj.namespace) if kind else []
    if others is None:
        return Need(f"the {guard.kind.plural} that may need it could not be read", guard.risk)
    needing = [str(other.ref) for other in others if guard.needs(other, obj)]
    return Need(guard.says.format(some(needing)), guard.risk) if needing else None
