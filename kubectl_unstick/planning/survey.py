"""Finds what may be stuck, while holding on to little else."""

from __future__ import annotations

import asyncio

from kubectl_unstick.checks.helm.records import is_record
from kubectl_unstick.checks.helm.release import DRIVERS, suspects_among
from kubectl_unstick.checks.registry import inspected_kinds, is_suspect
from kubectl_unstick.cluster.view import Sweep, View, side_by_side
from kubectl_unstick.kube import storage
from kubectl_unstick.kube.nodes import is_ready
from kubectl_unstick.model import kinds
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object, Ref


async def suspects_of(
    view: View, kind: Kind, namespace: str, labels: str, *, every_release: bool = False
) -> list[Ref]:
    """For `-l`, `--all` and `-A`."""
    if kind == kinds.RELEASE:
        selector = ",".join(filter(None, ("owner=helm", labels)))
        lists = await side_by_side(
            view.objects(store, namespace, whole=False, labels=selector) for store in DRIVERS
        )
        return suspects_among((obj for listed in lists for obj in listed), every=every_release)
    listed = await view.objects(kind, namespace, whole=kind in inspected_kinds(), labels=labels)
    return [
        obj.ref
        for obj in await _without_healthy_attachments(view, list(filter(is_suspect, listed)))
    ]


async def survey(view: View, namespace: str) -> list[Ref]:
    """Every suspect in the cluster, or in one namespace. Leaves what it read in the view."""
    namespaces = await _namespaces(view, namespace)
    active = {obj.name for obj in namespaces or [] if not obj.deleting}

    def is_ending(name: str) -> bool:
        return bool(name) and namespaces is not None and name not in active

    def keep(obj: Object) -> bool:
        return obj.deleting or is_ending(obj.namespace) or is_record(obj)

    def pick(obj: Object) -> Object | None:
        here = not namespace or obj.namespace == namespace or _claimed_from(obj) == namespace
        return obj if here and is_suspect(obj) else None

    # A custom kind may be served at another version than its row names, or not at all.
    served = {kind: kind for kind in (await view.api_resources()).stored()}
    stored = [kind for kind in served if kind.namespaced or not namespace]
    looked_at = [
        kind if kind.built_in else served[kind]
        for kind in inspected_kinds()
        if (kind.built_in or kind in served) and kind != kinds.NAMESPACE
        if kind.namespaced or kind == kinds.VOLUME or not namespace
    ]
    sweep, picked = await asyncio.gather(
        view.search_cache(stored, namespace, keep),
        side_by_side(view.try_pick(kind, pick, namespace) for kind in looked_at),
    )
    whole = await _without_healthy_attachments(
        view, [obj for listed in picked for obj in listed or []]
    )
    whole += namespaces or []
    view.remember([*sweep.objects, *whole])
    ending = {obj.name for obj in namespaces or [] if obj.deleting}
    ending |= {obj.namespace for obj in sweep.objects if is_ending(obj.namespace)}
    await _hand_over_content(view, sweep, ending)
    elsewhere = [obj for obj in (*sweep.objects, *whole) if obj.ref.scope_name not in ending]
    suspects = [obj.ref for obj in elsewhere if obj.deleting or (obj.whole and is_suspect(obj))]
    found = [
        *(Ref(kinds.NAMESPACE, "", name) for name in sorted(ending)),
        *suspects,
        *suspects_among(elsewhere),
    ]
    view.focus_on(ref.scope_name for ref in found)
    return list(dict.fromkeys(found))


async def _without_healthy_attachments(view: View, objects: list[Object]) -> list[Object]:
    """One list of nodes, however many disks are attached."""
    quiet = {
        obj
        for obj in objects
        if obj.kind == kinds.ATTACHMENT and not (obj.deleting or storage.driver_errors(obj))
    }
    if not quiet:
        return objects
    listed = await view.try_pick(kinds.NODE, lambda node: node.name if is_ready(node) else None)
    ready = set(listed or ())
    return [obj for obj in objects if not (obj in quiet and obj.get("spec.nodeName") in ready)]


async def _namespaces(view: View, name: str) -> list[Object] | None:
    if not name:
        return await view.try_list(kinds.NAMESPACE)
    ref = Ref(kinds.NAMESPACE, "", name)
    found = await view.try_get(ref)
    return [found] if found else None if view.was_unread(ref) else []


def _claimed_from(obj: Object) -> str:
    claim = storage.claim_ref(obj) if obj.kind == kinds.VOLUME else None
    return claim.namespace if claim else ""


async def _hand_over_content(view: View, sweep: Sweep, namespaces: set[str]) -> None:
    failed = {kind: error for kind, error in sweep.failed.items() if kind.namespaced}
    # A conversion fails only in the namespaces that hold an instance.
    local = [kind for kind, error in failed.items() if error.conversion_failed]
    general = {kind: error for kind, error in failed.items() if kind not in local}
    contents = dict(
        zip(namespaces, await side_by_side(view.search(local, n, bool) for n in namespaces))
    )
    for content in contents.values():
        content.failed.update(general)
    for obj in sweep.objects:
        if obj.namespace in contents:
            contents[obj.namespace].objects.append(obj)
    for name, content in contents.items():
        view.set_content(name, content)
