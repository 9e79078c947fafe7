"""The deletions that were waiting for an object to go."""

from __future__ import annotations

from kubectl_unstick.kube.crds import crd_of, is_terminating
from kubectl_unstick.kube.owners import owner_ref
from kubectl_unstick.kube.statefulsets import is_out_of_range
from kubectl_unstick.kube.storage import claim_names, volume_ref
from kubectl_unstick.kube.stores import served
from kubectl_unstick.model.kinds import CLAIM, NAMESPACE, SNAPSHOT, STATEFUL_SET
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.safety.fallout import below, unread
from kubectl_unstick.safety.fallout.pending import is_going
from kubectl_unstick.safety.fallout.tally import Tally, stand_in


async def above(tally: Tally, obj: Object) -> None:
    """Its namespace, its CRD and its owners."""
    view = tally.view
    if await tally.namespace_goes(obj):
        tally.add([await tally.namespace(obj.namespace)], obj.ref)
    refs = [await owner_ref(view, obj, reference) for reference in obj.owners]
    refs += [crd_of(obj.kind)] if await is_terminating(view, obj.kind) else []
    for ref in filter(None, refs):
        if ref.uid and ref.uid in tally.uids:
            continue
        found = await tally.read(ref)
        if found and found.deleting:
            tally.add([found], obj.ref)
        elif found is None and view.was_unread(ref):
            tally.add([stand_in(ref)], obj.ref, assumed=True)


async def claims_of(tally: Tally, pod: Object) -> None:
    if await tally.namespace_goes(pod):
        return
    whole = pod if pod.whole else await tally.view.try_get(pod.ref)
    if whole is None and tally.view.was_unread(pod.ref):
        await unread.behind_pods(tally, pod.namespace, pod.ref)
    for name in claim_names(whole) if whole else ():
        await _if_going(tally, Ref(CLAIM, pod.namespace, name), pod)


async def scale_down_behind(tally: Tally, pod: Object) -> None:
    """A StatefulSet stops one pod at a time, so the others may be waiting for this one."""
    for reference in pod.owners:
        if reference["kind"] != STATEFUL_SET.name or await tally.namespace_goes(pod):
            continue
        ref = Ref(STATEFUL_SET, pod.namespace, reference["name"], reference["uid"])
        workload = await tally.view.try_get(ref)
        if workload is None and tally.view.was_unread(ref):
            await unread.behind_pods(tally, pod.namespace, pod.ref)
        elif workload:
            wanted = workload.get("spec.replicas", 1)
            surplus = workload.get("status.replicas", 0) > wanted
            if surplus or is_out_of_range(workload, pod.name, wanted):
                await below.replicas_past(tally, workload, wanted)


async def source_of(tally: Tally, copy: Object) -> None:
    """A claim or snapshot is held while a clone, restore or snapshot of it is unfinished."""
    if await tally.namespace_goes(copy):
        return
    whole = copy if copy.whole else await tally.view.try_get(copy.ref)
    if whole is None or whole.phase == "Bound" or whole.get("status.readyToUse"):
        return
    source = whole.get("spec.dataSource") or {
        "kind": CLAIM.name,
        "name": whole.get("spec.source.persistentVolumeClaimName"),
    }
    for kind in await served(tally.view, [CLAIM, SNAPSHOT]):
        if source["kind"] == kind.name and source["name"]:
            await _if_going(tally, Ref(kind, copy.namespace, source["name"]), copy)


async def _if_going(tally: Tally, ref: Ref, holder: Object) -> None:
    handle = await tally.view.try_get(ref)
    if handle and await is_going(tally.context, handle, if_unread=False):
        tally.add([handle], holder.ref)
    elif handle is None and tally.view.was_unread(ref):
        await unread.behind_kind(tally, ref.kind, ref.namespace)


async def volume_of(tally: Tally, attachment: Object) -> None:
    """A provisioner destroys a Released disk as soon as it has detached."""
    whole = await tally.view.try_get(attachment.ref)
    ref = volume_ref(whole) if whole else None
    volume = await tally.view.try_get(ref) if ref else None
    if ref and (volume is None or volume.phase != "Bound"):
        tally.expose(ref)
        tally.add([volume] if volume and volume.deleting else [], attachment.ref)


async def terminating_namespaces(tally: Tally, service: Object) -> None:
    """A dead APIService holds them all."""
    namespaces = await tally.view.try_list(NAMESPACE, whole=False)
    tally.add((each for each in namespaces or [] if each.deleting), service.ref)
