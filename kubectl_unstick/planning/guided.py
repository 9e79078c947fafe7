"""The plan of a guided command, for a target of any kind."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.blockers import conversion, corruption
from kubectl_unstick.checks.helm import target as helm
from kubectl_unstick.checks.namespaces import last_chance, leftovers
from kubectl_unstick.checks.registry import inspected_kinds
from kubectl_unstick.checks.storage import removal, rescue
from kubectl_unstick.checks.storage.targets import with_chain
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.conditions import worries
from kubectl_unstick.kube.events import own_words, warnings
from kubectl_unstick.model import kinds
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.planning.rescue import plan as namespace_rescue
from kubectl_unstick.safety.fallout.pending import is_going


async def plan(context: CheckContext, target: Ref) -> Plan:
    if target.kind == kinds.RELEASE:
        return await helm.plan(context, target)
    if context.intent.rescue:
        planner = namespace_rescue.plan if target.kind == kinds.NAMESPACE else rescue.plan
        return await planner(context, target)
    if context.intent.remove and target.kind == kinds.CLAIM:
        return await removal.plan(context, target)
    if target.kind == kinds.NAMESPACE:
        return await _namespace(context, target)
    try:
        obj = await (
            context.view.get if target.kind in inspected_kinds() else context.view.metadata
        )(target)
    except ApiError as error:
        if error.corrupt:
            return Plan(target, [corruption.explain(target, target.kind, error)])
        if not error.conversion_failed:
            raise
        return Plan(target, [await conversion.explain(context, target.kind, error)])
    if obj is None:
        return context.gone(target)
    return await with_chain(context, obj, await _object(context, obj))


async def _object(context: CheckContext, obj: Object) -> Plan:
    if obj.deleting:
        return await _deleting(context, obj)
    if context.intent.wait and await is_going(context, obj, if_unread=False):
        detail = "it goes with its namespace, owner or CRD, which has yet to delete it"
        return Plan(obj.ref, [Finding(obj.ref, Cause.GOING, State.WAITING, "", detail)])
    findings = await context.follow(obj)
    problems = [each for each in findings if each.cause is not Cause.SETTLED]
    if not problems:
        return Plan(obj.ref, result=findings[0].detail) if findings else _healthy(obj)
    harmless = all(each.harmless for each in problems)
    return Plan(
        obj.ref,
        problems,
        goal=next((each.goal for each in problems if each.goal), "gone"),
        result=problems[0].detail if harmless and not any(each.steps for each in problems) else "",
        stuck_from=context.stuck_from(min(each.since or 0 for each in problems) or None),
        harmless=harmless,
    )


async def _namespace(context: CheckContext, target: Ref) -> Plan:
    namespace = await context.view.get(target.by_name)
    if namespace is None:
        return await leftovers.plan(context, target)
    if leftovers.was_reopened(namespace):
        planned = (
            await _deleting(context, namespace)
            if namespace.deleting
            else await leftovers.finish_reopening(context, namespace)
        )
        return replace(planned, stuck_from=None)
    if target.uid != namespace.uid and (target.uid or context.progress.known):
        return leftovers.created_again(target, namespace)
    planned = await _object(context, namespace)
    return replace(planned, alerts=await last_chance.alerts(context, planned))


async def _deleting(context: CheckContext, obj: Object) -> Plan:
    findings = await context.follow_deletion(obj) or [await _unknown(context, obj)]
    return Plan(obj.ref, findings, stuck_from=context.stuck_from(obj.deleted_at))


async def _unknown(context: CheckContext, obj: Object) -> Finding:
    whole = await context.view.whole(obj) or obj
    # The server may be between its last finalizer and the removal.
    patient = context.is_young(obj.deleted_at)
    return Finding(
        obj.ref,
        Cause.UNKNOWN,
        State.WAITING if patient else State.BLOCKED,
        "",
        "it is Terminating, for no reason that we know",
        obj.deleted_at,
        [
            f"finalizers: {', '.join(obj.finalizers) or '<none>'}",
            *own_words(whole),
            *await warnings(context.view, obj),
        ],
    )


def _healthy(obj: Object) -> Plan:
    if obj.kind in (kinds.NAMESPACE, kinds.CLAIM, kinds.VOLUME):
        return Plan(obj.ref, result=f"not stuck: it is {obj.phase}")
    checked = obj.kind in inspected_kinds()
    more = "our checks found nothing" if checked else "we have no other check for this kind"
    notes = [f"{obj.ref} reports {line}" for line in worries(obj)]
    return Plan(obj.ref, result=f"it is not being deleted; {more}", notes=notes)
