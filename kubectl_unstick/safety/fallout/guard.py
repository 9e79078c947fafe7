"""Adds to a plan what its fallout calls for: `Retain`, `data-loss`, and the list of what goes."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.crds import crd_of
from kubectl_unstick.model.actions import Action, Effect
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import AlsoDeleted, Finding, Plan, State
from kubectl_unstick.model.kinds import CLAIM, CRD, NAMESPACE, VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk, Step
from kubectl_unstick.model.text import Advice, some
from kubectl_unstick.safety.fallout.cascade import Fallout, fallout_of
from kubectl_unstick.safety.retain import protection, unprotected

# Losing one of these, when nobody has deleted it, is never a detail.
_GRAVE = (NAMESPACE, CRD, VOLUME)
_CONTAINERS = (NAMESPACE, CRD)


async def with_fallout(context: CheckContext, plan: Plan, setting_off: Plan | None = None) -> Plan:
    """`setting_off` is the same plan with further steps, which are not to be added yet."""
    fallout = await fallout_of(context, setting_off or plan)
    direct = {step.ref for step in plan.steps if step.action.effect is Effect.DELETES}
    findings, also = await context.view.once(("guard", fallout), lambda: _read(context, fallout))
    shown = also
    if Risk.ORPHANS in plan.risks:
        # Its content stays in etcd. That is guarded all the same: the controller may be quicker.
        shown = [each for each in also if each.grave or not _is_in(each.ref, plan.target)]
    findings = [
        *findings,
        *(_taken_along(each) for each in also if each.grave and each.ref not in direct),
    ]
    if fallout.unread:
        why = f"more data may go with it: we could not read {some(sorted(fallout.unread))}"
        findings.append(unprotected(context, plan.target, why))
    if context.intent.rescue:
        inevitable = plan.target.kind == NAMESPACE and forces_nothing(setting_off or plan)
        findings = [_in_a_rescue(each, inevitable=inevitable) for each in findings]
    # These steps write nothing, so only our own record shows that they were taken.
    taken = {step for step in context.earlier.applied if step.write is None}
    findings = [
        replace(each, steps=[step for step in each.steps if step not in taken]) for each in findings
    ]
    grave = {
        ref
        for ref in direct
        if ref.kind in _CONTAINERS and ref.uid and ref.by_name != plan.target.by_name
    }
    plan = _with_risk(plan, grave, Risk.DATA_LOSS, "takes other people's objects with it")
    if context.intent.remove or any(each.cause is Cause.HELM_OBJECT for each in plan.chain):
        plan = await _with_breaks(context, plan, fallout)
    return replace(plan.plus(findings), also_deleted=shown)


async def _with_breaks(context: CheckContext, plan: Plan, fallout: Fallout) -> Plan:
    """For a plan that starts a deletion, and so can take away what other objects rely on."""
    from kubectl_unstick.safety.fallout.aftermath import Aftermath

    aftermath = Aftermath(context, fallout)
    findings, stranding = [], set()
    for told, lost, finalizer in await aftermath.breaks():
        delete = context.commands.kubectl("delete", *told.ref.words)
        advice = [Advice("if it may go, delete it first, while its controller runs", delete)]
        findings.append(
            Finding(
                told.ref, told.cause, State.INFO, "", told.detail, advice=advice * bool(finalizer)
            )
        )
        if finalizer and (part := aftermath.gone.get(lost.by_name)):
            stranding.add(fallout.causes(part.ref)[-1])
    consequence = "objects that carry its finalizer can no longer be deleted"
    return _with_risk(plan, stranding, Risk.ORPHANS, consequence).plus(findings)


def forces_nothing(plan: Plan) -> bool:
    """Whether all that it sets off would happen without us too, if later."""
    return all(
        step.action.effect is Effect.HARMLESS or step.action in (Action.WAKE, Action.SET_CLAIM_REF)
        for step in plan.steps
    )


def _in_a_rescue(finding: Finding, *, inevitable: bool) -> Finding:
    """To refuse a loss that we do not cause would save nothing, and would cost the rescue."""
    if finding.needs_flag:
        # A rescue takes no --delete-volumes.
        state = State.INFO if inevitable else State.BLOCKED
        return replace(finding, state=state, steps=[], needs_flag="", caveat=finding.detail)
    if inevitable and finding.cause is Cause.TAKEN_ALONG:
        return replace(finding, steps=[replace(each, risks=frozenset()) for each in finding.steps])
    return finding


async def _read(context: CheckContext, fallout: Fallout) -> tuple[list[Finding], list[AlsoDeleted]]:
    also = [
        AlsoDeleted(obj.ref, because, _is_grave(obj, because), obj.ref not in fallout.assumed)
        for obj, because in fallout.deleted.values()
        # What is deleting already is no news, unless it holds other things or data.
        if because and obj.uid and (not obj.deleting or obj.kind in (*_GRAVE, CLAIM))
    ]
    also.sort(
        key=lambda each: (not each.grave, each.ref.kind.type, each.ref.namespace, each.ref.name)
    )
    return await protection(context, fallout.volumes), also


def _is_in(ref: Ref, container: Ref) -> bool:
    return container.by_name in (Ref(NAMESPACE, "", ref.namespace), crd_of(ref.kind))


def _is_grave(obj: Object, because: Ref) -> bool:
    # A volume that goes with its claim has a step of its own, which --delete-volumes allowed.
    return obj.kind in _GRAVE and not obj.deleting and because.kind != CLAIM


def _taken_along(gone: AlsoDeleted) -> Finding:
    goes = "goes" if gone.certain else "may go"
    consequence = f"it {goes} with {gone.because}"
    step = Step(
        Action.TAKE_ALONG,
        gone.ref,
        "save it, and let it go",
        consequence,
        risks=frozenset({Risk.DATA_LOSS}),
    )
    detail = f"nobody has deleted it, but it {goes} with {gone.because}"
    return Finding(gone.ref, Cause.TAKEN_ALONG, State.INFO, "", detail, steps=[step])


def _with_risk(plan: Plan, deleted: set[Ref], risk: Risk, consequence: str) -> Plan:
    def change(finding: Finding) -> Finding:
        steps = [
            replace(step, consequence=consequence, risks=step.risks | {risk})
            if step.ref in deleted and step.action.effect is Effect.DELETES
            else step
            for step in finding.steps
        ]
        return replace(finding, steps=steps)

    return plan.changed(change) if deleted else plan
