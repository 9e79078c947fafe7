"""What helm waits for, or had been waiting for when it was killed."""

from __future__ import annotations

from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.events import warnings
from kubectl_unstick.kube.pods import is_ready
from kubectl_unstick.kube.selectors import pods_selected
from kubectl_unstick.kube.workloads import is_healthy, replicas
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import (
    CLAIM,
    DAEMON_SET,
    JOB,
    POD,
    POD_CONTROLLERS,
    SCALABLE,
    SERVICE,
)
from kubectl_unstick.model.objects import Object, dig
from kubectl_unstick.model.text import excerpt


async def pods_of(view: View, workload: Object) -> list[Object]:
    if workload.kind == POD:
        return [workload]
    selector = workload.get("spec.selector") if workload.kind in POD_CONTROLLERS else None
    return (await pods_selected(view, workload.namespace, selector) if selector else []) or []


async def why_waiting(view: View, obj: Object) -> list[str]:
    lines = await warnings(view, obj)
    for pod in (await pods_of(view, obj))[:3]:
        statuses = pod.get("status.initContainerStatuses", []) + pod.get(
            "status.containerStatuses", []
        )
        reasons = [dig(status, ("state", "waiting", "reason")) for status in statuses]
        reasons.append(pod.condition("PodScheduled").get("message"))
        reasons.append(None if pod.get("spec.nodeName") else "it has no node")
        reason = next(filter(None, reasons), "")
        lines.append(excerpt(f"{pod.ref} is {pod.phase}{': ' if reason else ''}{reason}"))
    return lines


async def not_ready(context: CheckContext, obj: Object) -> list[Finding]:
    detail, advice = "", []
    free = [f"to free it: {context.commands.unstick(*obj.ref.words)}"]
    if obj.deleting:
        detail, advice = (
            f"Terminating, with finalizers {', '.join(obj.finalizers) or '<none>'}",
            free,
        )
    elif obj.kind == CLAIM and obj.phase != "Bound":
        detail, advice = f"the claim is {obj.phase}", free
    elif obj.kind == JOB and obj.condition("Complete").get("status") != "True":
        detail = "the Job has not completed"
    elif obj.kind in (*SCALABLE, DAEMON_SET):
        detail = "" if is_healthy(obj) else str(replicas(obj))
    elif obj.kind == POD:
        detail = "" if is_ready(obj) or obj.phase == "Succeeded" else "the pod is not Ready"
    elif obj.kind == SERVICE and obj.get("spec.type") == "LoadBalancer":
        detail = "" if obj.get("status.loadBalancer.ingress") else "it has no load balancer yet"
    elif _is_reconciling(obj):
        detail = "its status says that it is not ready"
    if not detail:
        return []
    evidence = await why_waiting(context.view, obj)
    return [
        Finding(
            obj.ref, Cause.HELM_WAITS_FOR, State.INFO, "", detail, obj.deleted_at, evidence, advice
        )
    ]


def _is_reconciling(obj: Object) -> bool:
    """Helm 4 waits for any kind, by these conventions."""
    generation = obj.get("metadata.generation")
    return (
        obj.get("status.observedGeneration", generation) != generation
        or obj.condition("Reconciling").get("status") == "True"
        or obj.condition("Ready").get("status") in ("False", "Unknown")
    )
