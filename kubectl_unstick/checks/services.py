"""A Service with no Ready pod behind it. It is not stuck, but "ready" would mislead."""

from __future__ import annotations

from kubectl_unstick.cluster.view import only_for_detail
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.health import Verdict, health_of
from kubectl_unstick.kube.pods import is_ready, pods_selected
from kubectl_unstick.model.findings import Finding, Unread, settled
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.text import Advice


async def explain(context: CheckContext, service: Object) -> list[Finding]:
    labels = service.get("spec.selector")
    is_asked = context.purpose is Purpose.EXPLAIN and context.is_target and not context.selects
    if not (is_asked and labels) or health_of(service).verdict is not Verdict.READY:
        return []
    with only_for_detail():
        pods = await pods_selected(context.view, service.namespace, {"matchLabels": labels})
    if isinstance(pods, Unread) or any(map(is_ready, pods)):
        return []
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    if pods:
        text = f"no pod with {selector} is Ready. To see why"
        command = context.commands.unstick("why", *pods[0].ref.words)
    else:
        text = f"its selector {selector} matches no pod. To compare their labels"
        command = context.commands.kubectl("get", "pods", "--show-labels", *service.ref.scope)
    return [settled(service, Advice(f"not stuck, but it serves nothing: {text}", command))]
