"""Whether a field manager is a controller, which would write its field again."""

from __future__ import annotations

import re

from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers import names
from kubectl_unstick.controllers.clues import NO_OPERATOR, telling_words
from kubectl_unstick.controllers.inventory import inventory, look_up
from kubectl_unstick.controllers.verdict import (
    ControllerState,
    ControllerVerdict,
    exists,
    not_found,
    of_lease,
    of_workload,
)
from kubectl_unstick.model.objects import Json, Object

_CONTROL_PLANE = re.compile(
    r"kube-(apiserver|controller-manager|scheduler)|k3s|clusterrole-aggregation-controller"
)


async def controller_behind(
    context: CheckContext, obj: Object, entry: Json
) -> ControllerVerdict | None:
    """For one of the object's managedFields. None if no controller stands behind it."""
    manager = str(entry.get("manager")).lower()
    if _CONTROL_PLANE.fullmatch(manager):
        if entry.get("subresource") == "scale":
            return await _autoscaler(context.view, obj)
        return ControllerVerdict(ControllerState.RUNNING, "it is a controller of Kubernetes itself")
    if NO_OPERATOR.fullmatch(manager):
        return None
    if not telling_words(manager):
        return ControllerVerdict(ControllerState.UNKNOWN, "many controllers go by this name")
    verdict = await context.view.once(("manager", manager), lambda: _installed(context, manager))
    return None if verdict.state is ControllerState.GONE else verdict


async def _autoscaler(view: View, workload: Object) -> ControllerVerdict | None:
    kind = (await view.api_resources()).find("autoscaling/v2", "HorizontalPodAutoscaler")
    listed = await view.try_list(kind, workload.namespace) if kind else []
    if listed is None:
        return ControllerVerdict(ControllerState.UNKNOWN, "the autoscalers could not be read")
    for each in listed:
        target = [each.get(f"spec.scaleTargetRef.{key}") for key in ("kind", "name")]
        if target == [workload.kind.name, workload.name]:
            return ControllerVerdict(ControllerState.RUNNING, f"it scales for {each.ref}")
    return None


async def _installed(context: CheckContext, manager: str) -> ControllerVerdict:
    """A workload or a Lease belongs to the manager if it has every word of its name."""
    known, words = await inventory(context.view), telling_words(manager)
    leases = [
        each for each in look_up(known.leases_by_word, words) if words <= names.words(each.ref.name)
    ]
    fresh = [lease for lease in leases if lease.is_fresh(context.view.now)]
    named = [each for each in look_up(known.workloads_by_word, words) if words <= each.words]
    if present := [each for each in named if await exists(context, each)]:
        best = max(present, key=lambda each: each.ready)
        return of_workload(context, best, [], renews=bool(fresh))
    return of_lease(fresh[0], []) if fresh else not_found(known.unread, [])
