"""Waits cheaply for a change: a few GETs, and no new diagnosis until something has moved."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import Cluster
from kubectl_unstick.model.findings import Plan, State
from kubectl_unstick.model.kinds import NAMESPACE, RELEASE, RUN
from kubectl_unstick.model.objects import Ref

_WATCHED_PER_PLAN = 4
_QUICKEST_POLL = 0.2
_SLOWEST_POLL = 1.0
_MANY_PLANS = 8


async def until_changed(cluster: Cluster, plans: Sequence[Plan], longest: float) -> None:
    deadline = time.monotonic() + longest
    refs = list(
        dict.fromkeys(ref for plan in plans for ref in _watched(plan, len(plans) > _MANY_PLANS))
    )
    first, pause = await _look(cluster, refs), _QUICKEST_POLL
    # What vanished since the plan was made is a change too.
    if any(ref.uid and state is None for ref, state in zip(refs, first)):
        await asyncio.sleep(_QUICKEST_POLL / 2)
        return
    while (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(pause, left))
        if await _look(cluster, refs) != first:
            return
        pause = min(_SLOWEST_POLL, pause * 1.05)


def _watched(plan: Plan, target_only: bool) -> list[Ref]:
    holders = (
        [] if target_only else [each.ref for each in plan.having(State.WAITING, State.FIXABLE)]
    )
    refs = [*list(dict.fromkeys(holders))[-_WATCHED_PER_PLAN:], plan.target]
    return [ref for ref in refs if ref.kind not in (RELEASE, RUN)]


async def _look(cluster: Cluster, refs: list[Ref]) -> list[object]:
    view = cluster.view()

    async def state(ref: Ref) -> object:
        try:
            obj = await view.get(ref)
        except ApiError as error:
            return error.code
        if obj is None:
            return None
        # Each pass of the namespace controller shows in the conditions.
        progress = (obj.conditions, obj.get("spec")) if obj.kind == NAMESPACE else obj.phase
        return obj.uid, obj.deleted_at, obj.finalizers, progress

    return await side_by_side(map(state, refs))
