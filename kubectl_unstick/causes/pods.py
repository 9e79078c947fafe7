"""A pod that its kubelet has not confirmed stopped."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.causes.case import Case, until_deleted
from kubectl_unstick.causes.events import warnings
from kubectl_unstick.causes.nodes import Health, node_named
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Action, Risk, step_on
from kubectl_unstick.model.times import format_duration
from kubectl_unstick.model.writes import Delete

GRACE_PERIOD = "grace-period"


def is_finished(pod: Object) -> bool:
    return pod.phase in ("Succeeded", "Failed")


def awaits_kubelet(pod: Object) -> bool:
    if pod.deleting:
        return bool(pod.get("metadata.deletionGracePeriodSeconds"))
    return bool(pod.get("spec.nodeName")) and not is_finished(pod)


async def explain(case: Case, pod: Object) -> list[Finding]:
    if not awaits_kubelet(pod):
        return []
    node = await node_named(case.view, pod.get("spec.nodeName", ""))
    at_once = step_on(pod, Action.DELETE, "delete with zero grace", Delete(grace=0))
    left = (pod.deleted_at or 0) - case.view.now
    finding = Finding(
        pod.ref,
        "node-missing",
        State.WAITING,
        str(node.ref),
        f"{node}; Kubernetes collects the pod in about a minute",
        pod.deleted_at,
        expects=[at_once],
        until=pod.deleted_at if left > 0 else None,
    )
    if node.health is Health.MISSING:
        return [replace(finding, until=None)]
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
                cause="node-down",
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
        return [replace(finding, cause=GRACE_PERIOD, held_by="its grace period", detail=detail)]
    patient = case.past.applied or case.is_young(pod.deleted_at)
    return [
        replace(
            finding,
            cause="pod-not-stopping",
            state=State.WAITING if patient else State.BLOCKED,
            detail=f"{node}, but its kubelet has not confirmed that the pod has stopped",
            evidence=await warnings(case.view, pod),
            advice=[f"read the logs of the kubelet and the container runtime on {node.ref.name}"],
        )
    ]
