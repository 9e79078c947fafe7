"""The narrowest exemption from a webhook: a matchCondition that is harmless if abandoned."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.causes.admission.webhooks import Webhook, webhooks_in
from kubectl_unstick.causes.case import Case
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import NAMESPACE
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Action, Risk, Step, step_on
from kubectl_unstick.model.text import count
from kubectl_unstick.model.times import parse_run_time
from kubectl_unstick.model.writes import Exempt, Unexempt

FIRST_MINOR_VERSION = 28
# Past this, the content of a Terminating namespace is named by its age instead.
_MANY_UIDS = 100


async def exemption(
    case: Case, hook: Webhook, refs: Sequence[Ref], action: Action, risk: Risk
) -> list[Step]:
    """No step if this run's exemption for them is already in place."""
    write = Exempt(hook.name, case.run, await _expression(case, refs))
    if write.holds(hook.configuration):
        return []
    summary = f"exempt {refs[0] if len(refs) == 1 else count(len(refs), 'object')}"
    consequence = f"from webhook {hook.name}"
    step = step_on(hook.configuration, action, summary, write, consequence, [risk])
    step = replace(step, variant=f"{hook.name} {write.expression}")
    return [step, restoration(hook.configuration, case.run).after("the run ends")]


def restoration(configuration: Object, run: str) -> Step:
    step = step_on(configuration, Action.UNEXEMPT, "remove the exemption", Unexempt(run))
    return replace(step, variant=run)


async def plan_configuration(case: Case, configuration: Object) -> Plan | None:
    """For one that is not deleting: a webhook with no Service, or an abandoned exemption."""
    hooks, findings = webhooks_in(configuration), []
    for run in sorted({run for hook in hooks for run in hook.exempting_runs}):
        advice = [f"remove the exemption: {case.commands.unstick('undo', run, '--yes')}"]
        detail = "a run that was killed left its exemption behind"
        findings.append(
            Finding(
                configuration.ref,
                "abandoned-exemption",
                State.BLOCKED,
                f"run {run}",
                detail,
                parse_run_time(run),
                advice=advice,
            )
        )
    for hook in hooks:
        if trouble := await hook.backend.trouble(case.view):
            finding = dead_webhook(hook, trouble)
            delete = case.commands.kubectl("delete", *configuration.ref.words)
            advice = [
                *finding.advice,
                f"or, if it was uninstalled, delete what is left of it: {delete}",
            ]
            state = State.BLOCKED if hook.fails_closed else State.INFO
            findings.append(
                replace(finding, state=state, since=configuration.created_at, advice=advice)
            )
    if not findings:
        return None
    stuck_from = case.stuck_from(min(finding.since or 0 for finding in findings))
    harmless = all(finding.state is State.INFO for finding in findings)
    result = "its backend is gone, but its failurePolicy is Ignore" if harmless else ""
    return Plan(configuration.ref, findings, result=result, stuck_from=stuck_from, resting=harmless)


def dead_webhook(hook: Webhook, trouble: str) -> Finding:
    detail = trouble or f"{hook.backend} does not answer"
    advice = [f"restore {hook.backend}"]
    return Finding(
        hook.configuration.ref,
        "dead-webhook",
        State.FIXABLE,
        f"webhook {hook.name}",
        detail,
        advice=advice,
    )


async def _expression(case: Case, refs: Sequence[Ref]) -> str:
    """True for the requests that the webhook must still see. A JSON string is a CEL string too."""
    exempt = [_creation_of(ref) for ref in refs if not ref.uid]
    named = [ref for ref in refs if ref.uid]
    for name in sorted({ref.namespace for ref in refs} - {""}) if len(named) > _MANY_UIDS else ():
        namespace = await case.view.try_get(Ref(NAMESPACE, "", name))
        if namespace and namespace.deleting:
            named = [ref for ref in named if ref.namespace != name]
            exempt.append(_content_of(namespace))
    if named:
        uids = json.dumps(sorted(ref.uid for ref in named))
        has_uid = "oldObject != null && has(oldObject.metadata) && has(oldObject.metadata.uid)"
        exempt.append(f"{has_uid} && oldObject.metadata.uid in {uids}")
    return " && ".join(f"!({term})" for term in exempt)


def _creation_of(ref: Ref) -> str:
    terms = {
        "request.operation": "CREATE",
        "request.resource.resource": ref.kind.plural,
        "request.name": ref.name,
        **({"request.namespace": ref.namespace} if ref.namespace else {}),
    }
    return " && ".join(
        f"has({key}) && {key} == {json.dumps(value)}" for key, value in terms.items()
    )


def _content_of(namespace: Object) -> str:
    deleted = json.dumps(namespace.get("metadata.deletionTimestamp"))
    return (
        f"has(request.namespace) && request.namespace == {json.dumps(namespace.name)}"
        ' && request.operation in ["UPDATE", "DELETE"] && oldObject != null'
        f" && timestamp(oldObject.metadata.creationTimestamp) <= timestamp({deleted})"
    )
