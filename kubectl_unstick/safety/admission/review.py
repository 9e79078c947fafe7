"""Turns refused writes into findings, and holds the plan back until its exemptions work."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.kube.webhooks import Webhook
from kubectl_unstick.model.actions import EXEMPTING, Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import ForbiddenError
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import NAMESPACE, WEBHOOK_CONFIGURATIONS
from kubectl_unstick.model.steps import Risk, Step
from kubectl_unstick.model.text import Advice, compact, some
from kubectl_unstick.model.waits import WaitFor
from kubectl_unstick.safety import retain
from kubectl_unstick.safety.admission import exemptions
from kubectl_unstick.safety.admission.probes import Reason, Refusal, refusals
from kubectl_unstick.safety.protected import enforce_never

_BY_WEBHOOK = (Reason.DEAD_WEBHOOK, Reason.LIVE_WEBHOOK)
_BY_ADMISSION = (*_BY_WEBHOOK, Reason.POLICY, Reason.SCHEMA)

_NEEDS_RIGHTS = "run this as a user who may read and patch webhook configurations"
_STATIC_SUFFIX = ".static.k8s.io"
_STATIC = (
    "it has no object in the cluster, so nothing can be exempted from it; ask whoever runs the"
    f" API server to look in its staticManifestsDir, for a name that ends in {_STATIC_SUFFIX}"
)


async def review(context: CheckContext, plan: Plan) -> Plan:
    plan = enforce_never(context.intent.config, plan)
    if any(each.cause is Cause.WRITE_REFUSED for each in plan.having(State.BLOCKED)):
        return plan
    ours = [step for step in plan.steps if step.write]
    theirs = [step for finding in plan.chain for step in finding.expects]
    refused = await refusals(context, ours, theirs) if ours or theirs else {}
    if not refused:
        return plan
    plan = within_rights(context, plan, refused)
    ready, needed = {step for step in plan.steps if step.ready}, {*plan.steps, *theirs}
    refused = {
        step: refusal
        for step, refusal in refused.items()
        # Any other refusal of a later step may only mean that its time has not come.
        if (step in needed and refusal.reason in _BY_ADMISSION)
        or (step in ready and refusal.reason is not Reason.FORBIDDEN)
    }
    plan = plan.changed(lambda finding: _leave_to_controller(finding, refused))
    found = await _webhooks(context, refused)
    found += [_dead_end(context, *pair) for pair in refused.items() if not pair[1].hooks]
    if not found:
        return plan
    volume_first = any(step.action is Action.RETAIN for step in refused)
    may_go = (
        (Action.EXEMPT_VOLUME,)
        if volume_first
        else (Action.RETAIN, Action.TAKE_ALONG, Action.EXEMPT)
    )

    def hold_back(finding: Finding) -> Finding:
        held = [
            step if step.action in may_go else step.after("the exemption works")
            for step in finding.steps
        ]
        return replace(finding, steps=held)

    plan = plan.plus(found).changed(hold_back)
    exempting = [step for step in plan.steps if step.action in EXEMPTING]
    refused = await refusals(context, exempting, ())
    # Only static admission can refuse a write to a webhook configuration.
    dead_ends = [
        _dead_end(context, step, refusal)
        for step, refusal in refused.items()
        if refusal.reason in _BY_ADMISSION
    ]
    return within_rights(context, plan, refused).plus(dead_ends)


def _leave_to_controller(finding: Finding, refused: dict[Step, Refusal]) -> Finding:
    """Where a webhook is all that stops a working controller, exempting is the whole fix."""
    if finding.cause is Cause.POD_NOT_STOPPING and not refused.keys().isdisjoint(finding.expects):
        detail = "its node is Ready, but the server refuses the kubelet's final delete"
        finding = replace(finding, cause=Cause.KUBELET_REFUSED, detail=detail, advice=[])
    if finding.state is State.INFO or not any(
        refused[step].hooks for step in finding.expects if step in refused
    ):
        return finding
    steps = [step for step in finding.steps if Risk.LIVE_CONTROLLER not in step.risks]
    return replace(finding, state=State.WAITING, steps=steps)


async def _webhooks(context: CheckContext, refused: dict[Step, Refusal]) -> list[Finding]:
    blocked: dict[tuple[Webhook, Reason], list[Step]] = defaultdict(list)
    for step, refusal in refused.items():
        for hook in refusal.hooks:
            blocked[hook, refusal.reason].append(step)
    return [
        await _webhook(context, hook, reason, steps, [refused[step].said for step in steps])
        for (hook, reason), steps in blocked.items()
    ]


async def _webhook(
    context: CheckContext, hook: Webhook, reason: Reason, steps: list[Step], said: list[str]
) -> Finding:
    if reason is Reason.DEAD_WEBHOOK:
        finding = exemptions.dead_webhook(hook, await hook.backend.trouble(context.view))
        risk = Risk.WEBHOOK
    else:
        detail = "it works, and refuses or spoils the write"
        finding = Finding(
            hook.configuration.ref, reason.value, State.FIXABLE, f"webhook {hook.name}", detail
        )
        risk = Risk.LIVE_WEBHOOK
    blocks = f"it blocks {some(list(dict.fromkeys(step.ref.described for step in steps)))}"
    finding = replace(finding, evidence=[blocks, *list(dict.fromkeys(filter(None, said)))[:3]])
    if 0 < context.view.minor_version < exemptions.FIRST_MINOR_VERSION:
        edit = context.commands.kubectl("edit", *hook.configuration.ref.words)
        advice = Advice(
            "this server cannot exempt single objects; anything wider is yours to decide", edit
        )
        return replace(finding, state=State.BLOCKED, advice=[*finding.advice, advice])
    added = []
    for action in EXEMPTING:
        wanted = (
            step.ref
            for step in steps
            if (step.action is Action.RETAIN) == (action is Action.EXEMPT_VOLUME)
        )
        if refs := list(dict.fromkeys(wanted)):
            added += await exemptions.exemption(context, hook, refs, action, risk)
    if added:
        return replace(finding, steps=added)
    if wait := context.wait_for(WaitFor.EXEMPTION, context.earlier.last(*EXEMPTING)):
        return finding.unless(wait)
    return replace(
        finding, state=State.BLOCKED, detail="the write is refused despite our exemption"
    )


def _dead_end(context: CheckContext, step: Step, refusal: Refusal) -> Finding:
    held_by, advice = "the server", []
    if refusal.reason in _BY_WEBHOOK:
        held_by = "a webhook"
        unread = any((kind.resource, "") in context.view.unread for kind in WEBHOOK_CONFIGURATIONS)
        advice = [_NEEDS_RIGHTS if unread else _STATIC]
    elif refusal.reason is Reason.POLICY:
        held_by, advice = "an admission policy", ["ask the policy's owner; we never bypass one"]
        if _STATIC_SUFFIX in refusal.said:
            advice.append(_STATIC)
    elif refusal.reason is Reason.NO_NAMESPACE:
        held_by = "its missing namespace"
        advice = [
            Advice(
                "its namespace was forced away", context.commands.unstick("ns", step.ref.namespace)
            )
        ]
    elif refusal.reason is Reason.SCHEMA:
        held_by, advice = "a rule of its CRD", _repair(context, step)
    detail = f'"{step.summary}" is refused'
    return Finding(
        step.ref,
        refusal.reason.value,
        State.BLOCKED,
        held_by,
        detail,
        evidence=[refusal.said],
        advice=advice,
        beyond_rights=_NEEDS_RIGHTS in advice,
    )


def _repair(context: CheckContext, step: Step) -> list[str]:
    if step.request.method != "PATCH":
        return []
    operations = [*step.request.body, {"op": "add", "path": "/spec/FIELD", "value": "VALUE"}]
    patch = context.commands.kubectl(
        "patch", *step.ref.words, "--type=json", "-p", compact(operations)
    )
    return [Advice("one patch that also satisfies the rule works; fill in FIELD and VALUE", patch)]


def within_rights(context: CheckContext, plan: Plan, refused: dict[Step, Refusal]) -> Plan:
    # The objects of a namespace do not depend on each other, so we get as far as we may.
    in_parts = plan.target.kind == NAMESPACE
    other_work = in_parts and any(
        step.ready and step.action is Action.REMOVE_FINALIZERS and step not in refused
        for step in plan.steps
    )

    def change(finding: Finding) -> Finding:
        steps = []
        for step in finding.steps:
            refusal = refused.get(step)
            if refusal and step.optional:
                finding = replace(finding, caveat=f'Skipping "{step.summary}": {refusal.said}')
            elif refusal is None or refusal.reason is not Reason.FORBIDDEN:
                steps.append(step)
            elif (
                step.action is Action.RETAIN
                and context.mode is Mode.WRITE
                and not context.intent.rescue
            ):
                return retain.unprotected(
                    context, step.ref, f"we may not set Retain: {refusal.said}"
                )
            elif context.mode is not Mode.WRITE:
                # `why` and a dry run show the plan to a user who could not apply it, too.
                caveat = f"Not tried, so a webhook may be in the way too: {refusal.said}"
                finding = replace(finding, caveat=caveat)
                steps.append(step)
            elif other_work or (in_parts and not step.ready):
                steps.append(step.after("we are allowed to"))
            else:
                raise ForbiddenError(refusal.said)
        return replace(finding, steps=steps)

    return plan.changed(change)
