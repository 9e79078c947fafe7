"""ConfigMaps and Secrets go back as they were. One that cannot holds up no other."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.webhooks import called_for
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import CONFIG_MAP, SECRET
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.salvage import Part, Salvage
from kubectl_unstick.model.steps import Risk, Step
from kubectl_unstick.planning.rescue.steps import creation, later
from kubectl_unstick.safety.admission import exemptions
from kubectl_unstick.safety.admission.probes import refusals
from kubectl_unstick.safety.fallout.pending import is_going

# For a moment, admission may still take a new namespace for the old one.
_TIME_TO_SETTLE = 10.0


def creations(salvage: Salvage) -> list[Step]:
    return [
        *(creation(SECRET, each) for each in salvage.of(Part.SECRETS)),
        *(creation(CONFIG_MAP, each) for each in salvage.of(Part.STATE, kind=CONFIG_MAP.name)),
    ]


async def missing(context: CheckContext, salvage: Salvage) -> list[Finding]:
    """What somebody else has created meanwhile stays as they made it."""
    steps = creations(salvage)
    there = await side_by_side(context.view.try_get(step.ref) for step in steps)
    findings = []
    for step, obj in zip(steps, there):
        if obj and not obj.deleting:
            findings += await about_to_go(context, obj)
            continue
        if obj is None and step in context.progress.applied and context.view.was_unread(step.ref):
            continue
        finding = Finding(step.ref, Cause.DELETED_BY_MISTAKE, State.FIXABLE, "", "it is saved")
        holders = await context.follow_deletion(obj) if obj else []
        ready = later(step, "the old object has gone") if obj else step
        findings.append(replace(finding, steps=[ready], children=holders))
    return findings


async def about_to_go(context: CheckContext, obj: Object) -> list[Finding]:
    """A leftover of a namespace that was forced away looks rescued, until its owner takes it."""
    if obj.deleting or not (obj.owners and await is_going(context, obj, if_unread=False)):
        return []
    detail = "it is about to go with its owner; we create it again after that"
    return [Finding(obj.ref, Cause.GOING, State.WAITING, "its owner", detail)]


async def unrefused_first(
    context: CheckContext, namespace: Object, findings: list[Finding]
) -> list[Finding]:
    """Creates what the server takes, before a refusal of something else can end the run."""
    steps = [step for each in findings for step in each.steps if step.ready]
    refused = await refusals(context, [step for step in steps if step.action is Action.CREATE], ())
    others = any(step not in refused for step in steps)
    settling = context.view.now < namespace.created_at + _TIME_TO_SETTLE

    def change(finding: Finding) -> Finding:
        refusal = next((refused[step] for step in finding.steps if step in refused), None)
        if refusal is None or (refusal.hooks and not others):
            return finding
        if others or settling:
            steps = [
                later(step, "the server takes it") if step in refused else step
                for step in finding.steps
            ]
            return replace(finding, steps=steps)
        return replace(
            finding,
            cause=Cause.WRITE_REFUSED,
            state=State.LEFT,
            held_by="the server",
            detail="it could not be created again",
            evidence=[refusal.said],
            advice=["lift what refuses it, then run this again"],
            steps=[],
        )

    return list(map(change, findings))


async def foreseen_exemptions(
    context: CheckContext, salvage: Salvage, waits_for: str
) -> list[Finding]:
    """No dry run reaches a webhook before the namespace is back, and then it is too late to ask."""
    secrets = [step for step in creations(salvage) if step.ref.kind == SECRET]
    findings = []
    for hook in await called_for(context.view, secrets[0]) if secrets else ():
        trouble = await hook.backend.trouble(context.view) if hook.fails_closed else ""
        if trouble and context.view.minor_version >= exemptions.FIRST_MINOR_VERSION:
            refs = [step.ref for step in secrets]
            steps = await exemptions.exemption(context, hook, refs, Action.EXEMPT, Risk.WEBHOOK)
            finding = exemptions.dead_webhook(hook, trouble)
            findings.append(replace(finding, steps=[later(step, waits_for) for step in steps]))
    return findings
