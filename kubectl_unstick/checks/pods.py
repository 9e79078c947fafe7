"""A pod that its kubelet has not confirmed stopped."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.context import CheckContext, until_deleted
from kubectl_unstick.kube.events import warnings
from kubectl_unstick.kube.nodes import Health, node_named
from kubectl_unstick.kube.pods import awaits_kubelet
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.times import format_duration
from kubectl_unstick.model.waits import WaitFor
from kubectl_unstick.model.writes import Delete


async def explain(context: CheckContext, pod: Object) -> list[Finding]:
    if not awaits_kubelet(pod):
        return []
    node = await node_named(context.view, pod.get("spec.nodeName", ""))
    at_once = step_on(pod, Action.DELETE, "delete with zero grace", Delete(grace=0))
    left = (pod.deleted_at or 0) - context.view.now
    finding = Finding(
        pod.ref,
        Cause.NODE_MISSING,
        State.WAITING,
        str(node.ref),
        f"{node}; Kubernetes collects the pod in about a minute",
        pod.deleted_at,
        expects=[at_once],
        wait=context.wait_for(WaitFor.GRACE_PERIOD, pod.deleted_at),
    )
    if node.health is Health.MISSING:
        return [replace(finding, wait=None)]
    if node.down or (node.health is Health.UNREAD and pod.deleting and left <= 0):
        step = replace(
            at_once,
            consequence="if the node still runs it, two copies may write to one disk",
            risks=frozenset({Risk.NODE_DOWN}),
            waits_for=until_deleted(pod) or ("its grace period ends" if left > 0 else ""),
        )
        detail = f"{node}, so nothing confirms that the pod has stopped"
        advice = [f"make sure that the machine of node {node.ref.name} is off, or bring it back"]
        return [
            replace(
                finding,
                cause=Cause.NODE_DOWN,
                state=State.FIXABLE,
                detail=detail,
                advice=advice,
                steps=[step],
                expects=[],
            )
        ]
    if not pod.deleting:
        return []
    if left > 0:
        detail = f"not stuck: its grace period ends in {format_duration(left)}"
        return [
            replace(finding, cause=Cause.GRACE_PERIOD, held_by="its grace period", detail=detail)
        ]
    wait = context.wait_for(WaitFor.CONTROLLER, None if context.earlier.applied else pod.deleted_at)
    return [
        replace(
            finding,
            cause=Cause.POD_NOT_STOPPING,
            state=State.BLOCKED,
            detail=f"{node}, but its kubelet has not confirmed that the pod has stopped",
            evidence=await warnings(context.view, pod),
            advice=[f"read the logs of the kubelet and the container runtime on {node.ref.name}"],
        ).unless(wait)
    ]
