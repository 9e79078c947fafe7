"""What a helm that was killed had been waiting for."""

from __future__ import annotations

from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.events import warnings
from kubectl_unstick.kube.selectors import pods_selected
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import CLAIM, DAEMON_SET, JOB, POD, SCALABLE
from kubectl_unstick.model.objects import Object, dig
from kubectl_unstick.model.text import excerpt


async def pods_of(view: View, workload: Object) -> list[Object]:
    if workload.kind == POD:
        return [workload]
    selector = workload.get("spec.selector")
    return (await pods_selected(view, workload.namespace, selector) if selector else []) or []


async def why_waiting(view: View, obj: Object) -> list[str]:
    lines = await warnings(view, obj)
    for pod in (await pods_of(view, obj))[:3] if obj.kind != CLAIM else []:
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
    """For information only: unlocking does not depend on any of it."""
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
        wanted = obj.get("spec.replicas", obj.get("status.desiredNumberScheduled", 0))
        ready = obj.get("status.readyReplicas", obj.get("status.numberReady", 0))
        detail = f"{ready} of {wanted} replicas are ready" if ready < wanted else ""
    if not detail:
        return []
    evidence = await why_waiting(context.view, obj)
    return [
        Finding(
            obj.ref, Cause.HELM_WAITS_FOR, State.INFO, "", detail, obj.deleted_at, evidence, advice
        )
    ]
