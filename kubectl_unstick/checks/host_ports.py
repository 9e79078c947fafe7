"""A pod that fits no node, because other pods hold the ports that it wants on the node itself."""

from __future__ import annotations

from kubectl_unstick.cluster.view import only_for_detail
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.pods import is_finished, scheduler_says, unwell_since
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import POD
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.text import count
from kubectl_unstick.model.waits import WaitFor


async def explain(context: CheckContext, pod: Object) -> list[Finding]:
    if not context.tells_unwell or not any("free ports" in it for it in scheduler_says(pod)):
        return []
    view = context.view
    with only_for_detail():
        placed = await view.once("host ports", lambda: view.pick(POD, _holder))
    held = [(ref, port) for ref, ports in placed or [] for port in sorted(ports & _ports(pod))]
    if not held:
        return []
    holder, port = held[0]
    others = sum(each == port for _, each in held) - 1
    also = f" (as on {count(others, 'more node')})" if others else ""
    finding = Finding(
        holder,
        Cause.HOST_PORT_TAKEN,
        State.BLOCKED,
        "",
        f"it holds host port {port}{also}, which {pod.ref.described} needs too",
        unwell_since(pod),
        advice=["choose another port, add a node, or stop the pod that holds the port"],
    )
    return [finding.unless(context.wait_for(WaitFor.CONTROLLER, finding.since))]


def _holder(pod: Object) -> tuple[Ref, set[str]] | None:
    holds = pod.get("spec.nodeName") and not is_finished(pod) and _ports(pod)
    return (pod.ref, holds) if holds else None


def _ports(pod: Object) -> set[str]:
    ports = (port for each in pod.get("spec.containers", []) for port in each.get("ports", []))
    return {f"{it['hostPort']}/{it.get('protocol', 'TCP')}" for it in ports if it.get("hostPort")}
