"""The controller that writes an object's status, and whether it is why the object is not ready."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.candidates import find_candidates
from kubectl_unstick.controllers.clues import Clues
from kubectl_unstick.controllers.operators import controller_by
from kubectl_unstick.controllers.verdict import ControllerState, ControllerVerdict, of_workload
from kubectl_unstick.kube.events import events_of
from kubectl_unstick.kube.managed_fields import writers_of
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, walk
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import Advice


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
    if verdict.state is not ControllerState.STOPPED or workload is None:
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
    detail = f"the controller {workload.ref} does not run: {why}"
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
    """One that runs outside the cluster shows only by its work on the object."""
    return verdict.state is ControllerState.GONE and not await _was_served(context, obj)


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
