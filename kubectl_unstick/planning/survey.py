"""Finds what may be stuck, while holding on to little else."""

from __future__ import annotations

import asyncio

from kubectl_unstick.checks.helm.records import is_record
from kubectl_unstick.checks.helm.releases import DRIVERS, suspects_among
from kubectl_unstick.checks.registry import inspected_kinds, is_suspect
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import Sweep, View, preset_content, required
from kubectl_unstick.kube.nodes import is_ready
from kubectl_unstick.kube.owners import remember_suspects
from kubectl_unstick.kube.pods import is_unwell, remember_unwell
from kubectl_unstick.model import kinds
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.planning.unwell import Sieve, may_be_a_cause

_AFTER_CLAIMS = (kinds.VOLUME, kinds.ATTACHMENT)


async def suspects_of(
    view: View,
    kind: Kind,
    namespace: str,
    labels: str,
    *,
    every_release: bool = False,
    sieve: Sieve | None = None,
) -> list[Ref]:
    """For `-l`, `--all` and `-A`."""
    if kind == kinds.RELEASE:
        selector = ",".join(filter(None, ("owner=helm", labels)))
        lists = await side_by_side(
            view.objects(volume, namespace, whole=False, labels=selector) for volume in DRIVERS
        )
        return suspects_among(
            (obj for listed in lists for obj in required(listed)), every=every_release
        )

    def pick(obj: Object) -> Object | None:
        # Nothing else speaks for a pod, if pods are what was asked for.
        unwell = sieve and (is_unwell(obj) if kind == kinds.POD else sieve.keeps(obj))
        return obj if unwell or is_suspect(obj) else None

    whole = kind in inspected_kinds() or bool(sieve)
    listed = required(await view.pick(kind, pick, namespace, whole=whole, labels=labels))
    return [obj.ref for obj in await _without_healthy_attachments(view, listed)]


async def survey(view: View, namespace: str, sieve: Sieve | None = None) -> list[Ref]:
    """Every suspect in the cluster, or in one namespace. Leaves what it read in the view."""
    namespaces = await _namespaces(view, namespace)
    active = {obj.name for obj in namespaces or [] if not obj.deleting}

    def is_ending(name: str) -> bool:
        return bool(name) and not isinstance(namespaces, Unread) and name not in active

    unready: set[str] = set()

    def keep(obj: Object) -> bool:
        if obj.whole and is_suspect(obj):
            return True
        if sieve and sieve.reads(obj.kind) and sieve.keeps(obj):
            unready.add(obj.uid)
            return True
        if sieve and may_be_a_cause(obj):
            return True
        return obj.deleting or is_ending(obj.namespace) or is_record(obj)

    def pick(volume: Object) -> Object | None:
        here = volume.get("spec.claimRef.namespace") == namespace
        return volume if here and is_suspect(volume) else None

    async def volumes_of_its_claims() -> list[Object]:
        return (await view.pick(kinds.VOLUME, pick) if namespace else None) or []

    stored = (await view.api_resources()).stored()
    here = [
        kind for kind in stored if kind.namespaced or (not namespace and kind != kinds.NAMESPACE)
    ]
    whole = {*inspected_kinds(), *(filter(sieve.reads, here) if sieve else ())}
    sweep, volumes = await asyncio.gather(
        view.sweep(here, namespace, keep, whole=whole, may_lag=True),
        volumes_of_its_claims(),
    )
    objects = await _without_healthy_attachments(view, sweep.objects)
    objects += [*volumes, *(namespaces or [])]
    view.remember(objects)
    remember_suspects(view, objects)
    ending = {obj.name for obj in namespaces or [] if obj.deleting}
    ending |= {obj.namespace for obj in sweep.objects if is_ending(obj.namespace)}
    await _hand_over_content(view, sweep, ending)
    elsewhere = [obj for obj in objects if obj.ref.scope_name not in ending]
    # Of a claim and a volume that are stuck together, the one that comes first speaks for both.
    elsewhere.sort(key=lambda obj: obj.kind in _AFTER_CLAIMS and not obj.deleting)
    suspects = [
        obj.ref
        for obj in elsewhere
        if obj.deleting or obj.uid in unready or (obj.whole and is_suspect(obj))
    ]
    found = [
        *(Ref(kinds.NAMESPACE, "", name) for name in sorted(ending)),
        *suspects,
        *suspects_among(elsewhere),
    ]
    view.focus_on(ref.scope_name for ref in found)
    # Any other pod can have only an ailment, and only --unwell looks into those.
    is_told = is_unwell if sieve else is_suspect
    pods = (obj for obj in objects if obj.kind == kinds.POD and is_told(obj))
    remember_unwell(view, (ref.scope_name for ref in found), pods)
    return list(dict.fromkeys(found))


async def _without_healthy_attachments(view: View, objects: list[Object]) -> list[Object]:
    """One list of nodes, however many disks are attached."""
    quiet = {
        obj
        for obj in objects
        if obj.kind == kinds.ATTACHMENT and not (obj.deleting or _has_error(obj))
    }
    if not quiet:
        return objects
    listed = await view.pick(kinds.NODE, lambda node: node.name if is_ready(node) else None)
    ready = set(listed or ())
    return [obj for obj in objects if not (obj in quiet and str(obj.get("spec.nodeName")) in ready)]


def _has_error(attachment: Object) -> bool:
    return bool(attachment.get("status.attachError") or attachment.get("status.detachError"))


async def _namespaces(view: View, name: str) -> list[Object] | Unread:
    if not name:
        return await view.objects(kinds.NAMESPACE)
    found = await view.get(Ref(kinds.NAMESPACE, "", name))
    return found if isinstance(found, Unread) else [found] if found else []


async def _hand_over_content(view: View, sweep: Sweep, namespaces: set[str]) -> None:
    failed = {kind: error for kind, error in sweep.failed.items() if kind.namespaced}
    # A conversion fails only in the namespaces that hold an instance.
    local = [kind for kind, error in failed.items() if error.conversion_failed]
    general = {kind: error for kind, error in failed.items() if kind not in local}
    contents = dict(
        zip(namespaces, await side_by_side(view.sweep(local, n, bool) for n in namespaces))
    )
    for content in contents.values():
        content.failed.update(general)
    for obj in sweep.objects:
        if obj.namespace in contents:
            contents[obj.namespace].objects.append(obj)
    for name, content in contents.items():
        preset_content(view, name, content)
