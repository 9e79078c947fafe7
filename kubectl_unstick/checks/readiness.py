"""For those who wait until an object is ready and will not change it, as helm and `wait` do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.health import Verdict, health_of
from kubectl_unstick.kube.workloads import job_state
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import JOB, SERVICE
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import Advice


def not_yet(obj: Object, detail: str) -> Finding:
    return Finding(obj.ref, Cause.NOT_READY, State.WAITING, "", detail)


def unfinished(obj: Object) -> list[Finding]:
    """For an object in which no check finds a fault. It may still have some way to go."""
    if obj.kind == JOB:
        return [] if job_state(obj) else [not_yet(obj, "it has not completed")]
    # Helm waits for no other built-in kind, such as an autoscaler that lacks metrics.
    if obj.kind.built_in and obj.kind != SERVICE:
        return []
    health = health_of(obj)
    worries = [each for each in health.signs if each.verdict is Verdict.NOT_READY and each.weight]
    if health.verdict is Verdict.PAUSED and (worries or not obj.get("status")):
        paused = not_yet(obj, f"it is paused, and not ready: {health.signs[0]}")
        return [replace(paused, state=State.BLOCKED, permanent=True)]
    return [not_yet(obj, str(health.signs[0]))] if health.verdict is Verdict.NOT_READY else []


def without_steps(context: CheckContext, obj: Object, findings: Sequence[Finding]) -> list[Finding]:
    """A fix becomes a dead end, with the command that does offer it."""
    free = Advice("see the plan that frees it", context.commands.unstick(*obj.ref.words))

    def change(each: Finding) -> Finding:
        if each.state is State.FIXABLE:
            each = replace(each, state=State.BLOCKED, advice=[free, *each.advice])
        return replace(each, steps=(), expects=(), needs_flag="", offer=None)

    return [each.changed(change) for each in findings]
