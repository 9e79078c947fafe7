"""Finds the dependents of an object.

Only a dependent names its owner, so to be sure of all of them we must list every kind. In a
namespace that is cheap. Across the cluster it is done only for a custom resource, and for an object
that is seen to own something. To see that, we list what holds data, then the kinds that own those,
and so on upwards. That also shows where an unread link may lead to data.
"""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View, content_of, only_for_detail
from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.kube.crds import crd_of
from kubectl_unstick.kube.owners import ORPHAN, dependents_of, owner_ref
from kubectl_unstick.kube.storage import BY_CLAIM_KIND, VOLUME_KINDS, served
from kubectl_unstick.kube.workloads import drops_claim
from kubectl_unstick.model import kinds
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import CLAIM, NAMESPACE, STATEFUL_SET, Kind
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Purpose

_GRAVE = (kinds.NAMESPACE, kinds.CRD, *VOLUME_KINDS)
_OWNS_BY_DESIGN = (*kinds.SCALABLE, kinds.DAEMON_SET, kinds.JOB, kinds.CRON_JOB)
_COMMONLY_OWNED = (kinds.POD, kinds.CONFIG_MAP, kinds.SECRET)
_MOST_ANCESTORS = 100
_PATIENCE = 3.0


@dataclass
class Ownership:
    """Of one namespace, or of the whole cluster."""

    by_owner: dict[str, list[Object]] = field(default_factory=lambda: defaultdict(list))
    # By namespace, the objects that hang on a link which we could not read.
    unsure: dict[str, list[Object]] = field(default_factory=lambda: defaultdict(list))
    # The kinds that lead to data, and that could not be listed.
    unread: list[Kind] = field(default_factory=list)


async def dependents(context: CheckContext, owner: Object) -> list[Object]:
    lists_namespace = owner.namespace and not context.intent.focused
    if lists_namespace and context.mode is not Mode.READ:
        context.view.read_ahead(content_of, owner.namespace)
    found = (await ownership(context, owner.namespace)).by_owner.get(owner.uid, [])
    # A reference across namespaces is void.
    found = [each for each in found if owner.namespace in ("", each.namespace)]
    # `scan` shows no plan, and needs only what can add a risk.
    if context.mode is Mode.READ:
        return found
    if found or owner.kind in _OWNS_BY_DESIGN or not owner.kind.built_in:
        return found + await _all_of(context.view, owner)
    predicts = context.purpose is Purpose.PREDICT
    if not (lists_namespace or predicts):
        return found
    # A dependent that leads to no data is too rare to ask for rights over, or to wait long for.
    with only_for_detail():
        return await (_all_of if predicts else _in_time)(context.view, owner)


async def _all_of(view: View, owner: Object) -> list[Object]:
    return (await dependents_of(view, owner))[0]


async def _in_time(view: View, owner: Object) -> list[Object]:
    """A list can hang on a dead conversion webhook, in the very incident that we are to end."""

    async def is_quick() -> bool:
        try:
            await asyncio.wait_for(content_of(view, owner.namespace), _PATIENCE)
        except asyncio.TimeoutError:
            view.note_unread("dependents", owner.namespace, UnstickError("a list took too long"))
            return False
        return True

    return (
        await _all_of(view, owner) if await view.once(("quick", owner.namespace), is_quick) else []
    )


async def ownership(context: CheckContext, namespace: str) -> Ownership:
    view = context.view

    async def of(scope: str) -> Ownership:
        common = _COMMONLY_OWNED if context.mode is not Mode.READ else ()
        first = [*BY_CLAIM_KIND, *(common if scope else _GRAVE)]
        return await view.once(("ownership", scope), lambda: _read(view, scope, first))

    if not view.scope_for(namespace) and context.mode is Mode.READ and not (await of("")).unread:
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
            failed.update([kind] if isinstance(objects, Unread) else [])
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
    result.unread = [kind for kind in (*BY_CLAIM_KIND, kinds.NAMESPACE) if kind in failed]
    return result


async def _waits_for_pods(view: View, obj: Object) -> bool:
    """So that it goes with the owners of those pods. In a Terminating namespace, they go anyway."""
    if obj.kind != kinds.CLAIM or not obj.deleting:
        return False
    namespace = await view.get(Ref(kinds.NAMESPACE, "", obj.namespace))
    return not (namespace and namespace.deleting)


def _is_linked(obj: Object) -> bool:
    return bool(obj.owners) or (obj.kind == kinds.CLAIM and obj.deleting)


async def _linked(view: View, kind: Kind, scope: str) -> list[Object] | Unread:
    """The metadata of those that can go with another object."""
    if scope:
        listed = await view.objects(kind, scope, whole=False)
        return listed and [obj for obj in listed if _is_linked(obj)]
    return await view.pick(kind, lambda obj: obj if _is_linked(obj) else None, whole=False)


async def is_going(context: CheckContext, obj: Object, *, if_unread: bool) -> bool:
    return await _Question(context, context.planned_deletions, if_unread).goes(obj)


async def loses_its_owners(context: CheckContext, obj: Object, going: Collection[str]) -> bool:
    """Once the objects with these uids have gone. An owner that we may not read saves nothing."""
    return await _Question(context, going, if_unread=True).is_garbage(obj)


class _Question:
    def __init__(self, context: CheckContext, going: Collection[str], if_unread: bool) -> None:
        self._view = context.view
        self._going = going
        self._if_unread = if_unread
        self._answers: dict[str, bool] = {}

    async def goes(self, obj: Object) -> bool:
        if obj.uid not in self._answers:
            # Objects that own each other keep each other alive.
            self._answers[obj.uid] = False
            self._answers[obj.uid] = (
                obj.deleting
                or obj.uid in self._going
                or await self._container_goes(obj)
                or await self.is_garbage(obj)
                or (obj.kind == CLAIM and await self._is_scaled_away(obj))
            )
        return self._answers[obj.uid]

    async def is_garbage(self, obj: Object) -> bool:
        if len(self._answers) > _MOST_ANCESTORS:
            return self._if_unread
        for reference in obj.owners:
            ref = await owner_ref(self._view, obj, reference)
            if ref is None or not (ref.uid in self._going or await self._takes_along(ref)):
                return False
        return bool(obj.owners)

    async def _takes_along(self, ref: Ref) -> bool:
        above = await self._view.get(ref)
        if not above:
            return above is None or self._if_unread
        orphans = above.deleting and ORPHAN in above.finalizers and ref.kind != NAMESPACE
        return not orphans and await self.goes(above)

    async def _container_goes(self, obj: Object) -> bool:
        if obj.namespace and await self._takes_along(Ref(NAMESPACE, "", obj.namespace)):
            return True
        if obj.kind.built_in:
            return False
        # An aggregated API has no CRD.
        crd = await self._view.get(crd_of(obj.kind))
        if not crd:
            return crd is not None and self._if_unread
        return await self.goes(crd)

    async def _is_scaled_away(self, claim: Object) -> bool:
        if not claim.name.rpartition("-")[2].isdecimal():
            return False
        sets = await self._view.objects(STATEFUL_SET, claim.namespace)
        if isinstance(sets, Unread):
            return self._if_unread
        return any(drops_claim(each, claim.name, self._fewest_replicas(each)) for each in sets)

    def _fewest_replicas(self, stateful_set: Object) -> int:
        """Until its controller has seen the latest count, it may act on an earlier one."""
        seen = stateful_set.get("status.observedGeneration")
        if self._if_unread and seen != stateful_set.get("metadata.generation"):
            return 0
        return int(stateful_set.get("spec.replicas", 1))
