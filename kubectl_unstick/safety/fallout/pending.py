"""Whether an object is on its way out already, because of something above it."""

from __future__ import annotations

from collections.abc import Collection

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.crds import crd_of
from kubectl_unstick.kube.owners import owner_ref
from kubectl_unstick.kube.protections import ORPHAN
from kubectl_unstick.kube.statefulsets import drops_claim
from kubectl_unstick.model.kinds import CLAIM, NAMESPACE, STATEFUL_SET
from kubectl_unstick.model.objects import Object, Ref

_MOST_ANCESTORS = 100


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
        above = await self._view.try_get(ref)
        if above is None:
            return self._if_unread or not self._view.was_unread(ref)
        orphans = above.deleting and ORPHAN in above.finalizers and ref.kind != NAMESPACE
        return not orphans and await self.goes(above)

    async def _container_goes(self, obj: Object) -> bool:
        if obj.namespace and await self._takes_along(Ref(NAMESPACE, "", obj.namespace)):
            return True
        if obj.kind.built_in:
            return False
        # An aggregated API has no CRD.
        crd = await self._view.try_get(crd_of(obj.kind))
        if crd is None:
            return self._if_unread and self._view.was_unread(crd_of(obj.kind))
        return await self.goes(crd)

    async def _is_scaled_away(self, claim: Object) -> bool:
        if not claim.name.rpartition("-")[2].isdecimal():
            return False
        sets = await self._view.try_list(STATEFUL_SET, claim.namespace)
        if sets is None:
            return self._if_unread
        return any(drops_claim(each, claim.name, self._fewest_replicas(each)) for each in sets)

    def _fewest_replicas(self, stateful_set: Object) -> int:
        """Until its controller has seen the latest count, it may act on an earlier one."""
        seen = stateful_set.get("status.observedGeneration")
        if self._if_unread and seen != stateful_set.get("metadata.generation"):
            return 0
        return int(stateful_set.get("spec.replicas", 1))
