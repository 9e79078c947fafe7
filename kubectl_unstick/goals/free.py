"""The goal of any object, with no flag: it goes if it is deleting, or else it gets well."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks import apis
from kubectl_unstick.checks.registry import inspected_kinds
from kubectl_unstick.checks.storage.volumes import describe_volume
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube import storage
from kubectl_unstick.model import kinds
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import Finding, Offer, Plan, State, Unread
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.text import prefixed
from kubectl_unstick.safety.fallout.ownership import is_going

_RESCUE = Offer("if the deletion was a mistake", "--rescue")
# The annotations with which an object outlives the removal of its application.
_MEANT_TO_STAY = {
    "helm.sh/resource-policy": "",
    "helm.sh/hook": "",
    "argocd.argoproj.io/sync-options": "Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
    "kapp.k14s.io/delete-strategy": "orphan",
}


async def plan(context: CheckContext, target: Ref) -> Plan:
    found = await context.view.get(target, whole=target.kind in inspected_kinds())
    if isinstance(found, Unread) and isinstance(error := found.error, ApiError):
        if error.corrupt:
            return Plan(target, [apis.corruption(target, target.kind, error)])
        if error.conversion_failed:
            return Plan(target, [await apis.failed_conversion(context, target.kind, error)])
    obj = required(found)
    if obj is None:
        return context.gone(target)
    return await _with_its_volume(context, obj, await plan_for(context, obj))


async def plan_for(context: CheckContext, obj: Object) -> Plan:
    if obj.deleting:
        findings = await context.follow_deletion(obj)
        return Plan(obj.ref, findings, stuck_from=context.stuck_from(obj.deleted_at))
    if context.intent.wait and not _awaits_its_driver(obj):
        return await _not_deleted(context, obj)
    findings = await context.follow(obj)
    problems = [each for each in findings if each.cause is not Cause.SETTLED]
    if not problems:
        return _well(context, obj, findings)
    if problems[0].cause is Cause.STATUS_SILENT and problems[0].state is State.INFO:
        return _cannot_tell(context, obj, problems[0])
    harmless = all(each.harmless for each in problems)
    return Plan(
        obj.ref,
        problems,
        goal=next((each.goal for each in problems if each.goal), "it is well"),
        result=problems[0].detail if harmless and not any(each.steps for each in problems) else "",
        stuck_from=context.stuck_from(min(each.since or 0 for each in problems) or None),
        harmless=harmless,
    )


def _well(context: CheckContext, obj: Object, said: list[Finding]) -> Plan:
    """`said` is how its checks describe it, if they do."""
    if said:
        untouched = said[0].harmless and not context.earlier
        return Plan(obj.ref, result=f"not stuck: {said[0].detail}" if untouched else said[0].detail)
    if obj.kind in (kinds.NAMESPACE, kinds.CLAIM, kinds.VOLUME):
        return Plan(obj.ref, result=f"not stuck: it is {obj.phase}")
    if context.earlier.applied:
        return Plan(obj.ref, result=f"freed: {context.earlier_goal}")
    more = "our checks found nothing" if obj.kind in inspected_kinds() else "it has no status"
    return Plan(obj.ref, result=f"it is not being deleted; {more}")


def _cannot_tell(context: CheckContext, obj: Object, silence: Finding) -> Plan:
    """A kind that has checks of its own needs no word from its status."""
    if obj.kind in inspected_kinds():
        return _well(context, obj, [])
    text = f"cannot tell whether {obj.ref.described} is ready: {silence.detail}"
    return Plan(obj.ref, result=prefixed(f"{text}. To ", silence.advice[0]), exit=Exit.CANNOT_TELL)


def _awaits_its_driver(obj: Object) -> bool:
    return obj.kind == kinds.VOLUME and obj.phase != "Bound" and storage.policy(obj) == "Delete"


async def _not_deleted(context: CheckContext, obj: Object) -> Plan:
    """--wait means until it has gone."""
    claim = storage.claim_ref(obj) if obj.kind == kinds.VOLUME else None
    holder = await context.view.get(claim) if claim and storage.policy(obj) == "Delete" else None
    for each in filter(None, (obj, holder or None)):
        if await is_going(context, each, if_unread=False):
            detail = "it goes with its namespace, owner or CRD, which has yet to delete it"
            return Plan(obj.ref, [Finding(obj.ref, Cause.GOING, State.WAITING, "", detail)])
    for key, value in _MEANT_TO_STAY.items():
        if key in obj.annotations and value in obj.annotations[key]:
            return Plan(obj.ref, result=f"it is meant to stay ({key})")
    return Plan(obj.ref, result="still there: nobody has deleted it", exit=Exit.STUCK)


async def _with_its_volume(context: CheckContext, obj: Object, planned: Plan) -> Plan:
    """A claim, volume or attachment is shown with the chain around it."""
    if obj.kind not in (kinds.CLAIM, kinds.VOLUME, kinds.ATTACHMENT) or planned.result:
        return planned
    volume = obj if obj.kind == kinds.VOLUME else await storage.volume_of(context.view, obj)
    if obj.deleting and volume and volume.phase == "Bound" and obj.kind != kinds.ATTACHMENT:
        offering = [replace(finding, offer=_RESCUE) for finding in planned.findings]
        planned = replace(planned, findings=offering)
    if not volume or any(finding.cause is Cause.VOLUME for finding in planned.chain):
        return planned
    return planned.plus([await describe_volume(context, volume)])
