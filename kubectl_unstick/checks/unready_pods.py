"""The one fix for a pod that serves nothing and blocks something: delete it.

A caller says what the pod blocks: a rollout, a scale-down or a disruption budget.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.nodes import node_named
from kubectl_unstick.kube.pods import unwell_since
from kubectl_unstick.kube.workloads import lost_with
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.times import format_duration
from kubectl_unstick.model.waits import Wait, WaitFor
from kubectl_unstick.model.writes import Change, Delete


async def deletions(
    context: CheckContext, blockers: Sequence[tuple[Object, Finding, str]], waits_for: str = ""
) -> list[Finding]:
    """Each is an unready pod, the finding that says what it blocks, and what follows its deletion.

    They go one at a time, in this order.
    """
    for step in context.earlier.of(Action.DELETE):
        ours = step.seen and any(pod.controller == step.seen.controller for pod, _, _ in blockers)
        if ours and await context.view.get(step.ref):
            waits_for = f"{step.ref} has gone"
    findings = []
    for pod, finding, then in blockers:
        findings.append(await _deletion(context, pod, finding, then, waits_for))
        waits_for = f"{pod.ref} has gone" if findings[-1].steps else waits_for
    return findings


async def _deletion(
    context: CheckContext, pod: Object, finding: Finding, then: str, waits_for: str
) -> Finding:
    since, now = unwell_since(pod), context.view.now
    finding = replace(finding, state=State.BLOCKED, since=since, steps=[], advice=[])
    if not pod.controller:
        delete = context.commands.kubectl("delete", *pod.ref.words)
        advice = Advice("nothing would create it again; if it may go for good", delete)
        return replace(finding, advice=[advice])
    if pod.get("spec.nodeName"):
        node = await node_named(context.view, pod.get("spec.nodeName"))
        if node.down:
            # It may still serve, and a deletion would not end.
            advice = Advice(str(node), context.commands.unstick(*node.ref.words))
            return replace(finding, advice=[advice])
    if is_replacement(context, pod):
        detail = f"{finding.detail}; it replaced a pod that we deleted, so we stop here"
        return replace(finding, detail=detail)
    if (started := since + _time_to_start(pod)) > now:
        detail = f"{finding.detail}; its probes give it {format_duration(started - now)} more"
        return replace(finding, detail=detail).unless(Wait(WaitFor.START, started))
    write = Delete(guards=(Change.guard(pod, "status", "conditions"),))
    consequence = "; ".join(filter(None, (then, lost_with(pod))))
    step = step_on(pod, Action.DELETE, "delete", write, consequence, [Risk.IN_USE])
    if now < since + context.intent.stuck_after:
        waits_for = "it has waited for --older-than"
    return replace(finding, state=State.FIXABLE, steps=[step.after(waits_for)])


def is_replacement(context: CheckContext, pod: Object) -> bool:
    """Whether its controller made it after we had deleted another."""
    deleted = (step.seen for step in context.earlier.of(Action.DELETE) if step.seen)
    return pod.created_at >= int(context.earlier.started) and any(
        each.controller == pod.controller for each in deleted
    )


def _time_to_start(pod: Object) -> float:
    """How long its own probes allow it. One that has no node, or no image, is not starting."""
    statuses = [
        *pod.get("status.initContainerStatuses", []),
        *pod.get("status.containerStatuses", []),
    ]
    waiting = {each["name"] for each in statuses if "waiting" in each.get("state", {})}
    longest = 0
    for container in (*pod.get("spec.initContainers", []), *pod.get("spec.containers", [])):
        startup, readiness = container.get("startupProbe"), container.get("readinessProbe") or {}
        seconds = readiness.get("initialDelaySeconds", 0)
        if startup:
            tries = startup.get("failureThreshold", 3) * startup.get("periodSeconds", 10)
            seconds += startup.get("initialDelaySeconds", 0) + tries
        longest = max(longest, 0 if container["name"] in waiting else seconds)
    return longest if pod.get("spec.nodeName") else 0
