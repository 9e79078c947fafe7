"""Finds the dependents of an object, with few requests where it has none.

Only a dependent names its owner, so to be sure of all of them we must list every kind. That is
done for the kinds that own things by design, and for any object that is seen to own something.
To see that, we list what matters most, then the kinds that own those, and so on upwards. So a
link that leads to data is never missed.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.kube.owners import dependents_of
from kubectl_unstick.kube.stores import BY_HANDLE, STORES, served
from kubectl_unstick.model import kinds
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object, Ref

_GRAVE = (kinds.NAMESPACE, kinds.CRD, *STORES)
_OWNS_BY_DESIGN = (*kinds.SCALABLE, kinds.DAEMON_SET, kinds.JOB, kinds.CRON_JOB)
_COMMONLY_OWNED = (kinds.POD, kinds.CONFIG_MAP, kinds.SECRET)


@dataclass
class Ownership:
    """Of one namespace, or of the whole cluster."""

    by_owner: dict[str, list[Object]] = field(default_factory=lambda: defaultdict(list))
    # By namespace, the objects that hang on a link which we could not read.
    unsure: dict[str, list[Object]] = field(default_factory=lambda: defaultdict(list))
    # The kinds that lead to data, and that could not be listed.
    unread: list[Kind] = field(default_factory=list)


async def dependents(context: CheckContext, owner: Object) -> list[Object]:
    found = (await ownership(context, owner.namespace)).by_owner.get(owner.uid, [])
    # A reference across namespaces is void.
    found = [each for each in found if owner.namespace in ("", each.namespace)]
    # `scan` shows no plan, and needs only what can add a risk.
    if context.mode is Mode.READ or (
        owner.kind.built_in and owner.kind not in _OWNS_BY_DESIGN and not found
    ):
        return found
    return found + (await dependents_of(context.view, owner))[0]


async def ownership(context: CheckContext, namespace: str) -> Ownership:
    view = context.view

    async def of(scope: str) -> Ownership:
        common = _COMMONLY_OWNED if context.mode is not Mode.READ else ()
        first = [*BY_HANDLE, *(common if scope else _GRAVE)]
        return await view.once(("ownership", scope), lambda: _read(view, scope, first))

    if view.is_focus(namespace) and context.mode is Mode.READ and not (await of("")).unread:
        return await of("")
    return await of(namespace)


async def _read(view: View, scope: str, first: list[Kind]) -> Ownership:
    result, resources = Ownership(), await view.api_resources()
    listed: set[Kind] = set()
    failed: set[Kind] = set()
    links: list[tuple[Object, Kind]] = []
    kind_named = cache(resources.find)
    wanted = set(await served(view, first))
    while wanted:
        listed |= wanted
        for kind, objects in zip(
            wanted, await side_by_side(_linked(view, each, scope) for each in wanted)
        ):
            failed.update([kind] if objects is None else [])
            for obj in objects or []:
                if await _waits_for_pods(view, obj):
                    links.append((obj, kinds.POD))
                for reference in obj.owners:
                    result.by_owner[reference["uid"]].append(obj)
                    above = kind_named(reference["apiVersion"], reference["kind"])
                    # Nothing in a namespace can own what has none.
                    if above and (obj.namespace if above.namespaced else not scope):
                        links.append((obj, above))
        wanted = {kind for _, kind in links} - listed
    for obj, above in links:
        if above in failed or (kinds.CRD in failed and not above.built_in):
            result.unsure[obj.namespace].append(obj)
    result.unread = [kind for kind in (*BY_HANDLE, kinds.NAMESPACE) if kind in failed]
    return result


async def _waits_for_pods(view: View, obj: Object) -> bool:
    """So that it goes with the owners of those pods. In a Terminating namespace, they go anyway."""
    if obj.kind != kinds.CLAIM or not obj.deleting:
        return False
    namespace = await view.try_get(Ref(kinds.NAMESPACE, "", obj.namespace))
    return not (namespace and namespace.deleting)


def _is_linked(obj: Object) -> bool:
    return bool(obj.owners) or (obj.kind == kinds.CLAIM and obj.deleting)


async def _linked(view: View, kind: Kind, scope: str) -> list[Object] | None:
    """The metadata of those that can go with another object."""
    if scope:
        listed = await view.try_list(kind, scope, whole=False)
        return listed and [obj for obj in listed if _is_linked(obj)]
    sweep = await view.search([kind], "", _is_linked)
    return None if sweep.failed else sweep.objects
