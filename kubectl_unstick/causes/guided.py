"""The plan of a guided command, for a target of any kind."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace

from kubectl_unstick.causes import apiservices, conversion, leftovers
from kubectl_unstick.causes.admission import exemptions
from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.events import conditions, warnings
from kubectl_unstick.causes.helm import target as helm
from kubectl_unstick.causes.storage import attachments, released, rescue
from kubectl_unstick.causes.storage import targets as storage
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.model import kinds
from kubectl_unstick.model.findings import UNKNOWN_CAUSE, Finding, Plan, State
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object, Ref

# The ways to be stuck without being deleted. None means healthy.
_NOT_DELETING: dict[Kind, Callable[[Case, Object], Awaitable[Plan | None]]] = {
    kinds.CLAIM: storage.plan_claim,
    kinds.VOLUME: released.plan,
    kinds.ATTACHMENT: attachments.plan,
    kinds.API_SERVICE: apiservices.plan,
    kinds.MUTATING_WEBHOOKS: exemptions.plan_configuration,
    kinds.VALIDATING_WEBHOOKS: exemptions.plan_configuration,
}


async def plan(case: Case, target: Ref) -> Plan:
    if target.kind == kinds.RELEASE:
        return await helm.plan(case, target)
    if case.intent.rescue:
        return await rescue.plan(case, target)
    if target.kind == kinds.NAMESPACE:
        return await _namespace(case, target)
    try:
        obj = await (case.view.get if target.kind in _NOT_DELETING else case.view.metadata)(target)
    except ApiError as error:
        if not error.conversion_failed:
            raise
        return Plan(target, [await conversion.explain(case, target.kind, error)])
    if obj is None:
        return case.gone(target)
    if obj.deleting:
        planned: Plan | None = await _deleting(case, obj)
    else:
        planned = await _NOT_DELETING[obj.kind](case, obj) if obj.kind in _NOT_DELETING else None
    return await storage.with_chain(case, obj, planned) if planned else _healthy(obj)


async def _namespace(case: Case, target: Ref) -> Plan:
    namespace = await case.view.get(target.by_name)
    if namespace is None:
        return await leftovers.plan(case, target)
    if leftovers.was_reopened(namespace):
        planned = (
            await _deleting(case, namespace)
            if namespace.deleting
            else await leftovers.finish_reopening(case, namespace)
        )
        return replace(planned, stuck_from=None)
    if target.uid not in ("", namespace.uid):
        return Plan(target, result="deleted; somebody has since created a new one")
    if case.past.known and not target.uid:
        detail = "somebody has created it again, so its leftovers are now its content"
        return Plan(target, [Finding(namespace.ref, leftovers.CAUSE, State.BLOCKED, "", detail)])
    return await _deleting(case, namespace) if namespace.deleting else _healthy(namespace)


async def _deleting(case: Case, obj: Object) -> Plan:
    findings = await case.follow(obj) or [await _unknown(case, obj)]
    return Plan(obj.ref, findings, stuck_from=case.stuck_from(obj.deleted_at))


async def _unknown(case: Case, obj: Object) -> Finding:
    whole = await case.view.whole(obj) or obj
    # The server may be between its last finalizer and the removal.
    patient = case.is_young(obj.deleted_at)
    return Finding(
        obj.ref,
        UNKNOWN_CAUSE,
        State.WAITING if patient else State.BLOCKED,
        "",
        "it is Terminating, for no reason that we know",
        obj.deleted_at,
        [
            f"finalizers: {', '.join(obj.finalizers) or '<none>'}",
            *conditions(whole),
            *await warnings(case.view, obj),
        ],
    )


def _healthy(obj: Object) -> Plan:
    known = obj.kind in (kinds.NAMESPACE, kinds.CLAIM, kinds.VOLUME)
    return Plan(obj.ref, result=f"not stuck: it is {obj.phase if known else 'not being deleted'}")
