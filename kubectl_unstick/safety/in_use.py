"""A step that itself stops a running pod needs `in-use`, whichever check asked for it."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import in_full
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.crds import instances_of
from kubectl_unstick.kube.pods import awaits_kubelet, pods_selected
from kubectl_unstick.model.actions import Effect
from kubectl_unstick.model.findings import Plan, Unread
from kubectl_unstick.model.kinds import (
    CRD,
    CRON_JOB,
    NAMESPACE,
    POD,
    REPLICATION_CONTROLLER,
    WORKLOADS,
)
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk, Step
from kubectl_unstick.safety.fallout.ownership import dependents, is_going


async def with_in_use(context: CheckContext, plan: Plan) -> Plan:
    # To type --uninstall is to ask for the release's pods to stop.
    if context.intent.uninstall:
        return plan
    steps = [
        step
        for step in plan.steps
        if step.action.effect in (Effect.DELETES, Effect.STOPS_PODS)
        and Risk.IN_USE not in step.risks
    ]
    stopping = dict(zip(steps, await side_by_side(_stops(context, step) for step in steps)))
    if not any(stopping.values()):
        return plan

    def marked(step: Step) -> Step:
        if not stopping.get(step):
            return step
        consequence = "; ".join(filter(None, (step.consequence, stopping[step])))
        return replace(step, consequence=consequence, risks=step.risks | {Risk.IN_USE})

    return plan.changed(lambda finding: replace(finding, steps=list(map(marked, finding.steps))))


async def _stops(context: CheckContext, step: Step) -> str:
    """Empty if it stops no pod, or only finishes a deletion that is under way."""
    if step.seen is None or step.seen.deleting:
        return ""
    said = await _pods_at_or_below(context, step.seen, set())
    return "" if not said or await is_going(context, step.seen, if_unread=False) else said


async def _pods_at_or_below(context: CheckContext, obj: Object, visited: set[str]) -> str:
    if obj.uid in visited:
        return ""
    visited.add(obj.uid)
    if obj.kind in (*WORKLOADS, NAMESPACE) and obj.kind != CRON_JOB:
        pods = await _pods_of(context, obj)
        if isinstance(pods, Unread):
            return "its pods could not be read, and may be running"
        return next((f"running {pod.ref} stops" for pod in pods if _runs(pod)), "")
    below = await dependents(context, obj)
    if obj.kind == CRD and (crd := await context.view.get(obj.ref)):
        below = [*below, *(await instances_of(context.view, crd)).objects]
    for each in below:
        if said := await _pods_at_or_below(context, each, visited):
            return said
    return ""


async def _pods_of(context: CheckContext, obj: Object) -> list[Object] | Unread:
    view = context.view
    if obj.kind == NAMESPACE:
        return await view.objects(POD, obj.name)
    whole = await in_full(view, obj)
    if not whole:
        return whole if isinstance(whole, Unread) else []
    if obj.kind == POD:
        return [whole]
    selector = whole.get("spec.selector")
    if obj.kind == REPLICATION_CONTROLLER:
        selector = {"matchLabels": selector}
    return await pods_selected(view, obj.namespace, selector)


def _runs(pod: Object) -> bool:
    """A pod that has a node may be running its init containers."""
    return not pod.deleting and (pod.phase == "Running" or awaits_kubelet(pod))
