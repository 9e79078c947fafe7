"""A dead APIService, which holds every deleted namespace."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.causes.backends import Backend
from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.events import conditions
from kubectl_unstick.cluster.view import Sweep
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import API_SERVICE, METRICS_GROUPS
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Action, Risk, step_on
from kubectl_unstick.model.times import parse_time
from kubectl_unstick.model.writes import Change, Delete

CAUSE = "dead-apiservice"


def is_dead(service: Object) -> bool:
    return (
        bool(service.get("spec.service"))
        and service.condition("Available").get("status") == "False"
    )


async def explain(case: Case, content: Sweep) -> list[Finding]:
    """The dead APIs that keep the namespace controller from finishing."""
    # Discovery can still list an API whose backend has just died.
    silent = [
        (kind.group, kind.version) for kind, error in content.failed.items() if error.code == 503
    ]
    findings = []
    for group, version in sorted({*content.dead_apis, *silent}):
        ref = Ref(API_SERVICE, "", f"{version}.{group}")
        service = await case.view.try_get(ref)
        if service and service.get("spec.service") and not service.deleting:
            findings.append(await _holding(case, service))
        elif service and service.deleting:
            findings += await case.follow(service)
        elif case.view.was_unread(ref):
            state = State.INFO if group in METRICS_GROUPS else State.LEFT
            detail = "it does not answer, and we may not read it"
            findings.append(Finding(ref, CAUSE, state, str(ref), detail))
    return findings


async def plan(case: Case, service: Object) -> Plan | None:
    """As a target it is only named, since we never start a target's deletion."""
    if not is_dead(service):
        return None
    finding = await _describe(case, service)
    delete = f"or delete it: {case.commands.kubectl('delete', *service.ref.words)}"
    finding = replace(finding, state=State.BLOCKED, advice=[*finding.advice, delete])
    return Plan(service.ref, [finding], stuck_from=case.stuck_from(finding.since))


async def _holding(case: Case, service: Object) -> Finding:
    finding = await _describe(case, service)
    if service.get("spec.group") in METRICS_GROUPS:
        return replace(finding, detail=f"{finding.detail}; a metrics API stores nothing")
    if not is_dead(service):
        return replace(finding, state=State.WAITING, detail="it does not answer, but is Available")
    write = Delete(guards=(Change.guard(service, "spec"), Change.guard(service, "status")))
    consequence = "its API goes, and what its backend stored is not cleaned up"
    step = step_on(service, Action.DELETE, "delete", write, consequence, [Risk.APISERVICE])
    return replace(finding, state=State.FIXABLE, steps=[step])


async def _describe(case: Case, service: Object) -> Finding:
    backend = Backend.of(service.get("spec"))
    return Finding(
        service.ref,
        CAUSE,
        State.INFO,
        str(service.ref),
        await backend.trouble(case.view) or f"{backend} does not answer",
        parse_time(service.condition("Available").get("lastTransitionTime")),
        conditions(service),
        [f"restore {backend}"],
    )
