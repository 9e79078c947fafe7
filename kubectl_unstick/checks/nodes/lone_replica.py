"""Moves the only pod of a Deployment off a node: add a second, evict the first, scale back."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube import budgets, owners
from kubectl_unstick.kube.pods import is_finished, is_ready, unwell_since
from kubectl_unstick.kube.storage import claim_names
from kubectl_unstick.kube.workloads import is_healthy, lost_with
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread
from kubectl_unstick.model.kinds import AUTOSCALER, CLAIM, DEPLOYMENT, POD
from kubectl_unstick.model.objects import OUR_NAME, Object, Ref
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.times import parse_time
from kubectl_unstick.model.waits import Wait, WaitFor
from kubectl_unstick.model.writes import Evict
from kubectl_unstick.safety import extra_replica

# The budget relents as soon as the second pod is Ready, for anybody who asks.
STOP_THE_DRAIN = "stop a running drain first, or it evicts the pod before the second is proven"
_SECOND_IS_READY = "the second is available on another node"
_FIRST_HAS_LEFT = "the first has left"
# How a GitOps tool marks what it keeps as it is in Git: a field manager, label or annotation.
_GITOPS = {
    "argocd": "Argo CD",
    "fluxcd.io": "Flux",
    "kustomize-controller": "Flux",
    "fleet.cattle.io": "Fleet",
    "configsync.gke.io": "Config Sync",
}


async def offer(context: CheckContext, node: Object, budget: Object, pod: Object) -> Finding:
    """For a Ready pod that its budget holds, though the budget has all its pods."""
    row = Finding(pod.ref, Cause.BUDGETED_POD, State.FIXABLE, "", "it is its Deployment's only pod")
    above = await owners.ancestors(context.view, pod)
    deployment = next((each for each in above[:2] if each.kind == DEPLOYMENT), None)
    if deployment is None or deployment.get("spec.replicas", 1) != 1:
        obstacle = "the budget needs every pod that it has"
    elif _was_scaled(context, deployment):
        return _reverted(deployment)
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
        extra_replica.add(deployment, node, STOP_THE_DRAIN if _time_to_prove(deployment) else ""),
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
    if deployment.get("spec.strategy.rollingUpdate.maxSurge") in (0, "0%"):
        return "its maxSurge is 0, so two copies may not be safe"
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


def _was_scaled(context: CheckContext, deployment: Object) -> bool:
    return any(step.ref == deployment.ref for step in context.earlier.of(Action.ADD_REPLICA))


def _reverted(deployment: Object) -> Finding:
    managers = extra_replica.scaled_by(deployment)
    marks = " ".join([*managers, *deployment.labels, *deployment.annotations])
    tool = next((name for mark, name in _GITOPS.items() if mark in marks), "")
    who = tool or (f"field manager {managers[0]}" if managers else "somebody")
    detail = f"{who} set its replicas back after we added one"
    where = f"in Git, or pause {tool} for it" if tool else "where that count comes from"
    advice = [f"set 2 replicas {where}; then the drain can go on"]
    return Finding(deployment.ref, Cause.EXTRA_REPLICA, State.BLOCKED, who, detail, advice=advice)


def _time_to_prove(deployment: Object) -> float:
    """Without a readiness probe, a pod is Ready as soon as it runs."""
    containers = deployment.get("spec.template.spec.containers", [])
    probed = any("readinessProbe" in container for container in containers)
    its_own: float = deployment.get("spec.minReadySeconds", 0)
    return its_own if probed else max(its_own, WaitFor.PROOF.seconds)


def _eviction(pod: Object) -> Step:
    consequence = "; ".join(filter(None, ("it stops", lost_with(pod))))
    return step_on(pod, Action.EVICT, "evict", Evict(), consequence, [Risk.IN_USE])


async def carry_on(
    context: CheckContext, node: Object, pods: list[Object]
) -> tuple[list[Finding], list[Object]]:
    """For each Deployment that has its second replica. Also returns the pods that are to move."""
    marked = await context.view.objects(DEPLOYMENT, labels=extra_replica.LABEL)
    findings, moving = [], []
    for deployment in marked or []:
        if deployment.labels.get(extra_replica.LABEL) == node.uid:
            own = [pod for pod in pods if extra_replica.is_of(deployment, pod) and _is_live(pod)]
            first = min(own, key=lambda pod: pod.created_at, default=None)
            findings.append(await _next_move(context, deployment, first))
            moving += own
    return findings, moving


def _is_live(pod: Object) -> bool:
    return not (pod.deleting or is_finished(pod))


async def _next_move(context: CheckContext, deployment: Object, first: Object | None) -> Finding:
    finding = _left_over(context, deployment)
    if first and deployment.get("spec.replicas") == 1 and _was_scaled(context, deployment):
        return _reverted(deployment)
    if first is None or deployment.get("spec.replicas") != 2:
        return finding
    view, here = context.view, first.get("spec.nodeName")

    def pick(pod: Object) -> Object | None:
        is_other = pod.uid != first.uid and _is_live(pod)
        return pod if is_other and extra_replica.is_of(deployment, pod) else None

    others = await view.pick(POD, pick, deployment.namespace) or []
    evict, drop = _eviction(first), finding.steps[0].after(_FIRST_HAS_LEFT)
    if any(pod.get("spec.nodeName") == here for pod in others):
        detail = "its second replica came to this node too"
        advice = ["its template tolerates the cordon or taint: change that first"]
        return replace(finding, state=State.BLOCKED, detail=detail, advice=advice)
    for pod in others:
        if any(each.get("restartCount") for each in pod.get("status.containerStatuses", [])):
            detail = f"its second replica, {pod.ref}, has crashed, so the first one stays"
            advice = ["a new pod of this Deployment does not keep running: mend that first"]
            finding = replace(finding, state=State.BLOCKED, detail=detail, advice=advice)
            return replace(finding, children=await context.follow(pod))
    allowed = all(budgets.lets_go(each, first) for each in await budgets.budgets_of(view, first))
    if allowed and (ready := [unwell_since(pod) for pod in others if is_ready(pod)]):
        proven = min(ready) + _time_to_prove(deployment)
        if view.now >= proven:
            return replace(finding, detail="its second replica is available", steps=[evict, drop])
        return replace(
            finding,
            state=State.WAITING,
            detail="its second replica is Ready, and we watch whether it stays so",
            steps=[evict.after(_SECOND_IS_READY), drop],
            wait=Wait(WaitFor.PROOF, proven),
        )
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


async def explain_left_over(context: CheckContext, deployment: Object) -> list[Finding]:
    """A run that was killed left its second replica, and its node may have gone since."""
    return (
        [replace(_left_over(context, deployment), goal="scaled back")] if context.is_target else []
    )


def _left_over(context: CheckContext, deployment: Object) -> Finding:
    ours = (each.get("time") for each in deployment.writers if each.get("manager") == OUR_NAME)
    return Finding(
        deployment.ref,
        Cause.EXTRA_REPLICA,
        State.FIXABLE,
        f"label {extra_replica.LABEL}",
        "it still has the second replica that we added for a drain",
        next(filter(None, map(parse_time, ours)), None),
        steps=[extra_replica.drop(deployment, context.earlier.applied)],
    )
