"""The controller that writes an object's status, and whether it is why the object is not ready."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.candidates import find_candidates
from kubectl_unstick.controllers.clues import Clues
from kubectl_unstick.controllers.operators import controller_by
from kubectl_unstick.controllers.rights import writers
from kubectl_unstick.controllers.verdict import ControllerState, ControllerVerdict, of_workload
from kubectl_unstick.kube.events import events_of
from kubectl_unstick.kube.managed_fields import last_write, writers_of
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread, walk
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import Advice

# A controller that works writes some status in this time.
_RECENT = 20 * 60


async def controller_of(context: CheckContext, obj: Object) -> ControllerVerdict:
    clues = _clues(obj)
    verdict = await controller_by(context, clues, obj.namespace)
    if verdict.state is not ControllerState.UNKNOWN:
        return verdict
    # Which one it is matters little, if none of them runs.
    found = await context.view.once(
        ("candidates", clues, obj.namespace),
        lambda: find_candidates(context, clues, obj.namespace, ()),
    )
    if not found.ranked or any(each.workload.ready for each in found.ranked):
        return verdict
    stopped = of_workload(context, found.ranked[0].workload, [], renews=False)
    return stopped if obj.kind.group in found.ranked[0].groups else verdict


def _clues(obj: Object) -> Clues:
    """A finalizer that the writer of its status has added tells whose that is."""
    manager = next((each.get("manager", "") for each in writers_of(obj, "status")), "")
    held = (Clues.of(obj, name) for name in obj.finalizers)
    own = (each for each in held if each.is_native and manager in ("", each.manager))
    return next(own, Clues(obj.kind, "", manager))


async def stopped(context: CheckContext, verdict: ControllerVerdict) -> list[Finding]:
    """The controller as the cause, with what ails it."""
    workload = verdict.workload
    if (
        verdict.state is not ControllerState.STOPPED
        or not workload
        or workload.ref.uid in context.path
    ):
        return []
    found = await context.view.get(workload.ref)
    # Each object that it serves tells of it, so that `scan` can group them.
    fresh = replace(context, walk=context.walk.afresh())
    tops = await fresh.follow(found) if found and workload.wanted else []
    below = [each for top in tops for each in top.children or [top]]
    why = next((each.detail for _, each in walk(below) if not each.children), "no pod is Ready")
    advice = [line for _, each in walk(below) for line in each.advice][:1] or verdict.advice
    if not workload.wanted:
        why, advice = "it is set to run no pod", [_start(line) for line in verdict.advice]
    detail = f"this controller does not run: {why}"
    return [
        Finding(
            workload.ref,
            Cause.CONTROLLER_STOPPED,
            State.BLOCKED,
            workload.ref.described,
            detail,
            advice=advice,
            children=below,
        )
    ]


def _start(advice: str) -> str:
    """Without the warning that is meant for a deletion."""
    if isinstance(advice, Advice):
        return Advice(advice.text.partition(",")[0], advice.command)
    return advice


async def has_gone(context: CheckContext, obj: Object, verdict: ControllerVerdict) -> bool:
    """One that runs outside the cluster shows only by its work, on this object or on its kin."""
    if verdict.state is not ControllerState.GONE or await _was_served(context, obj):
        return False
    view, group = context.view, obj.kind.group
    if (await writers(view, obj.kind, obj.namespace)).idle:
        return True
    last = await view.once(("last status", group), lambda: _last_status_write(view, group))
    return last < min(obj.created_at, view.now - _RECENT)


def gone(silence: Finding) -> Finding:
    return replace(
        silence,
        cause=Cause.CONTROLLER_GONE,
        state=State.BLOCKED,
        held_by=f"the controller of {silence.ref.kind.group}",
        detail="its status is empty, and there is no sign of its controller",
        advice=["install its operator, or start it if it runs outside the cluster"],
    )


async def _was_served(context: CheckContext, obj: Object) -> bool:
    clues, authors = Clues(obj.kind, "", ""), writers_of(obj, "spec")
    others = [it.get("manager", "") for it in obj.writers if it not in authors]
    if len(obj.writers) > 1 and not all(map(clues.is_tool, others)):
        return True
    return bool(await events_of(context.view, obj))


async def _last_status_write(view: View, group: str) -> float:
    def written(obj: Object) -> float | None:
        return last_write(obj, "status") if writers_of(obj, "status") else None

    kin = [kind for kind in (await view.api_resources()).stored() if kind.group == group]
    lists = await side_by_side(view.pick(kind, written, whole=False) for kind in kin)
    # What we could not read may have been written just now.
    return max(
        (view.now if isinstance(it, Unread) else max(it, default=0) for it in lists), default=0
    )
