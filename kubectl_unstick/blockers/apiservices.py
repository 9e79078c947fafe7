"""A dead APIService, which holds every deleted namespace."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.cluster.view import Sweep
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.backends import Backend, is_dead_api
from kubectl_unstick.kube.events import conditions
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import API_SERVICE, METRICS_GROUPS
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.times import parse_time
from kubectl_unstick.model.writes import Change, Delete


async def explain(context: CheckContext, content: Sweep) -> list[Finding]:
    """The dead APIs that keep the namespace controller from finishing."""
    # Discovery can still list an API whose backend has just died.
    silent = [
        (kind.group, kind.version) for kind, error in content.failed.items() if error.code == 503
    ]
    findings = []
    for group, version in sorted({*content.dead_apis, *silent}):
        ref = Ref(API_SERVICE, "", f"{version}.{group}")
        service = await context.view.try_get(ref)
        if service and service.get("spec.service") and not service.deleting:
            findings.append(await _holding(context, service))
        elif service and service.deleting:
            findings += await context.follow_deletion(service)
        elif context.view.was_unread(ref):
            state = State.INFO if group in METRICS_GROUPS else State.LEFT
            detail = "it does not answer, and we may not read it"
            findings.append(Finding(ref, Cause.DEAD_APISERVICE, state, str(ref), detail))
    return findings


async def _holding(context: CheckContext, service: Object) -> Finding:
    finding = await describe(context, service)
    if service.get("spec.group") in METRICS_GROUPS:
        return replace(finding, detail=f"{finding.detail}; a metrics API stores nothing")
    if not is_dead_api(service):
        return replace(finding, state=State.WAITING, detail="it does not answer, but is Available")
    write = Delete(guards=(Change.guard(service, "spec"), Change.guard(service, "status")))
    consequence = "its API goes, and what its backend stored is not cleaned up"
    step = step_on(service, Action.DELETE, "delete", write, consequence, [Risk.APISERVICE])
    return replace(finding, state=State.FIXABLE, steps=[step])


async def describe(context: CheckContext, service: Object) -> Finding:
    backend = Backend.of(service.get("spec"))
    return Finding(
        service.ref,
        Cause.DEAD_APISERVICE,
        State.INFO,
        str(service.ref),
        await backend.trouble(context.view) or f"{backend} does not answer",
        parse_time(service.condition("Available").get("lastTransitionTime")),
        conditions(service),
        [f"restore {backend}"],
    )
