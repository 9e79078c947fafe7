"""What Kubernetes deletes because an object goes."""

from __future__ import annotations

from kubectl_unstick.cluster.view import Sweep
from kubectl_unstick.kube.crds import instances_of
from kubectl_unstick.kube.protections import ORPHAN
from kubectl_unstick.kube.selectors import pods_selected
from kubectl_unstick.kube.statefulsets import drops_claim, is_out_of_range
from kubectl_unstick.kube.stores import BY_HANDLE, served
from kubectl_unstick.model.kinds import EVENT, POD, REPLICATION_CONTROLLER, STATEFUL_SET
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.safety.fallout import unread
from kubectl_unstick.safety.fallout.ownership import dependents
from kubectl_unstick.safety.fallout.pending import loses_its_owners
from kubectl_unstick.safety.fallout.tally import Tally


async def dependents_of(tally: Tally, owner: Object) -> None:
    if not owner.uid or (ORPHAN in owner.finalizers and owner.ref not in tally.unorphaned):
        return
    # What is in a namespace can own only its neighbours, which may be going anyway.
    if await tally.namespace_goes(owner):
        return
    for obj in await dependents(tally.context, owner):
        if await loses_its_owners(tally.context, obj, tally.uids):
            tally.add([obj], owner.ref)
    await unread.behind_owners(tally, owner)


async def content(tally: Tally, namespace: Object) -> None:
    await _add_sweep(tally, await tally.view.content(namespace.name), namespace.ref)


async def instances(tally: Tally, crd: Object) -> None:
    # Unread instances may own claims. Those hang on an unread link, as `ownership` finds.
    if whole := await tally.view.try_get(crd.ref):
        await _add_sweep(tally, await instances_of(tally.view, whole), crd.ref)


async def _add_sweep(tally: Tally, sweep: Sweep, container: Ref) -> None:
    tally.add((obj for obj in sweep.objects if obj.kind != EVENT), container)
    for kind in BY_HANDLE.keys() & sweep.failed.keys():
        await unread.behind_kind(tally, kind, container.scope_name)


async def pods_on(tally: Tally, node: Object) -> None:
    pods = await tally.view.try_pick(
        POD,
        lambda pod: pod if pod.get("spec.nodeName") == node.name else None,
        fields=f"spec.nodeName={node.name}",
    )
    tally.add(pods or [], node.ref)
    if pods is None:
        await unread.behind_pods(tally, "", node.ref)


async def replicas_past(tally: Tally, workload: Object, replicas: int) -> None:
    """Their pods, scheduled or not, and their claims if the retention policy says so."""
    selector = workload.get("spec.selector")
    if workload.kind == REPLICATION_CONTROLLER:
        selector = {"matchLabels": selector}
    pods = await pods_selected(tally.view, workload.namespace, selector)
    if pods is None:
        await unread.behind_pods(tally, workload.namespace, workload.ref)
    for pod in pods or []:
        stays = workload.kind == STATEFUL_SET and not is_out_of_range(workload, pod.name, replicas)
        if not stays:
            tally.add([pod], workload.ref)
    claims = await unread.claims_in(tally, workload.namespace)
    tally.add((each for each in claims if drops_claim(workload, each.name, replicas)), workload.ref)


async def store_of(tally: Tally, handle: Object) -> None:
    """The volume of a claim, or the content of a snapshot."""
    kind, view = BY_HANDLE[handle.kind], tally.view
    whole = handle if handle.whole else await view.try_get(handle.ref)
    if whole is None and view.was_unread(handle.ref):
        await unread.behind_kind(tally, handle.kind, handle.namespace)
    name = kind.name_in(whole) if whole else ""
    for current in await served(view, [kind.kind]) if name else []:
        ref = Ref(current, "", name)
        tally.expose(ref)
        store = await view.try_get(ref)
        destroyed = tally.context.intent.delete_volumes and store and kind.policy(store) == "Delete"
        if store and (store.deleting or destroyed):
            tally.add([store], handle.ref)
