"""Moves the only pod of a Deployment off a node: add a second, evict the first, scale back."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube import budgets, owners
from kubectl_unstick.kube.pods import is_ready
from kubectl_unstick.kube.storage import claim_names
from kubectl_unstick.kube.workloads import is_healthy
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread
from kubectl_unstick.model.kinds import AUTOSCALER, CLAIM, DEPLOYMENT, POD
from kubectl_unstick.model.objects import OUR_NAME, Object, Ref, selects
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.times import parse_time
from kubectl_unstick.model.writes import Evict
from kubectl_unstick.safety import extra_replica

_SECOND_IS_READY = "the second is Ready on another node"
_FIRST_HAS_LEFT = "the first has left"


async def offer(context: CheckContext, node: Object, budget: Object, pod: Object) -> Finding:
    """For a Ready pod that its budget holds, though the budget has all its pods."""
    row = Finding(pod.ref, Cause.BUDGETED_POD, State.FIXABLE, "", "it is its Deployment's only pod")
    above = await owners.ancestors(context.view, pod)
    deployment = next((each for each in above[:2] if each.kind == DEPLOYMENT), None)
    if deployment is None or deployment.get("spec.replicas", 1) != 1:
        obstacle = "the budget needs every pod that it has"
    else:
        obstacle = await _obstacle(context.view, deployment, budget, pod)
    if obstacle or deployment is None:
        delete = context.commands.kubectl("delete", *pod.ref.words)
        advice = [
            f"ask the owner of {budget.ref} to allow one eviction; we never edit a budget",
            Advice("or, if it may be down for a while, delete the pod", delete),
        ]
        return replace(row, state=State.BLOCKED, detail=obstacle, advice=advice)
    steps = [
        extra_replica.add(deployment, node),
        _eviction(pod).after(_SECOND_IS_READY),
        extra_replica.drop(deployment).after(_FIRST_HAS_LEFT),
    ]
    return replace(row, steps=steps)


async def _obstacle(view: View, deployment: Object, budget: Object, pod: Object) -> str:
    """Why a second replica would not help, or would do harm."""
    if not budgets.one_more_pod_helps(budget):
        return "the budget would hold it even with a second replica"
    if deployment.controller:
        return f"{deployment.controller['kind']} {deployment.controller['name']} sets its replicas"
    if deployment.get("spec.strategy.type") == "Recreate":
        return "its strategy is Recreate, so two copies may not be safe"
    if extra_replica.LABEL in deployment.labels or not is_healthy(deployment):
        return f"{deployment.ref} is in the middle of another change"
    if deployment.get("spec.template.spec.nodeName"):
        return "its template names this node"
    for name in sorted(claim_names(pod)):
        claim = await view.get(Ref(CLAIM, pod.namespace, name))
        modes = set(claim.get("spec.accessModes", [])) if claim else set()
        if not modes & {"ReadWriteMany", "ReadOnlyMany"}:
            return f"a second replica on another node could not use claim {name}"
    autoscalers = await view.objects(AUTOSCALER, pod.namespace)
    if isinstance(autoscalers, Unread):
        return "an autoscaler may set its replicas, and we could not read those"
    for each in autoscalers:
        scaled = each.get("spec.scaleTargetRef.kind"), each.get("spec.scaleTargetRef.name")
        if scaled == (DEPLOYMENT.name, deployment.name):
            return f"{each.ref} sets its replicas; raise its minReplicas to 2 for the drain"
    return ""


def _eviction(pod: Object) -> Step:
    scratch = any("emptyDir" in volume for volume in pod.get("spec.volumes", []))
    consequence = "it stops, and its emptyDir is lost" if scratch else "it stops"
    return step_on(pod, Action.EVICT, "evict", Evict(), consequence, [Risk.IN_USE])


async def carry_on(
    context: CheckContext, node: Object, pods: list[Object]
) -> tuple[list[Finding], list[Object]]:
    """For each Deployment that has its second replica. Also returns the pods that are to move."""
    marked = await context.view.objects(DEPLOYMENT, labels=extra_replica.LABEL)
    findings, moving = [], []
    for deployment in marked or []:
        if deployment.labels.get(extra_replica.LABEL) == node.uid:
            own = [pod for pod in pods if _is_of(deployment, pod) and not pod.deleting]
            first = min(own, key=lambda pod: pod.created_at, default=None)
            findings.append(await _next_move(context, deployment, first))
            moving += own
    return findings, moving


async def _next_move(context: CheckContext, deployment: Object, first: Object | None) -> Finding:
    finding = _left_over(deployment)
    if first is None or deployment.get("spec.replicas") != 2:
        return finding
    view, here = context.view, first.get("spec.nodeName")

    def pick(pod: Object) -> Object | None:
        return (
            pod if _is_of(deployment, pod) and pod.uid != first.uid and not pod.deleting else None
        )

    others = await view.pick(POD, pick, deployment.namespace) or []
    evict, drop = _eviction(first), finding.steps[0].after(_FIRST_HAS_LEFT)
    if any(pod.get("spec.nodeName") == here for pod in others):
        detail = "its second replica came to this node too"
        advice = ["its template tolerates the cordon or taint: change that first"]
        return replace(finding, state=State.BLOCKED, detail=detail, advice=advice)
    allowed = all(budgets.lets_go(each, first) for each in await budgets.budgets_of(view, first))
    if allowed and any(map(is_ready, others)):
        return replace(finding, detail="its second replica is Ready", steps=[evict, drop])
    # An autoscaler may take minutes to bring a node. Only a container that fails ends the wait.
    starting = [
        each if each.cause is Cause.CONTAINER_FAILING else replace(each, state=State.WAITING)
        for pod in others
        for each in await context.follow(pod)
    ]
    return replace(
        finding,
        state=State.WAITING,
        detail="its second replica is not Ready yet",
        children=starting,
        steps=[evict.after(_SECOND_IS_READY), drop],
    )


def _is_of(deployment: Object, pod: Object) -> bool:
    return (
        pod.namespace == deployment.namespace
        and pod.controller.get("name", "").rpartition("-")[0] == deployment.name
        and selects(deployment.get("spec.selector"), pod.labels)
    )


async def explain_left_over(context: CheckContext, deployment: Object) -> list[Finding]:
    """A run that was killed left its second replica, and its node may have gone since."""
    return [replace(_left_over(deployment), goal="scaled back")] if context.is_target else []


def _left_over(deployment: Object) -> Finding:
    ours = (each.get("time") for each in deployment.writers if each.get("manager") == OUR_NAME)
    return Finding(
        deployment.ref,
        Cause.EXTRA_REPLICA,
        State.FIXABLE,
        f"label {extra_replica.LABEL}",
        "it still has the second replica that we added for a drain",
        next(filter(None, map(parse_time, ours)), None),
        steps=[extra_replica.drop(deployment)],
    )
