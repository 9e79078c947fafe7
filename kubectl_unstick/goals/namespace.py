"""A namespace as the target, also one that was forced away and has left its content in etcd."""

from __future__ import annotations

import re
from contextlib import nullcontext
from dataclasses import replace

from kubectl_unstick.checks.dependents import deletions
from kubectl_unstick.checks.namespaces import follow_content
from kubectl_unstick.cluster.view import Sweep, content_of, only_for_detail, required
from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.goals import free
from kubectl_unstick.kube.crds import UNSERVED, stored_in
from kubectl_unstick.kube.storage import UNCLAIMED, VOLUME_KINDS, volumes_in
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import CannotTellError, ForbiddenError
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import CLAIM, CRD, WORKLOADS
from kubectl_unstick.model.objects import OUR_NAME, Object, Ref
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import Advice, count, some
from kubectl_unstick.model.writes import Create, Delete
from kubectl_unstick.safety.admission.probes import Reason, refusals

_MANY = 50
_MADE_BY_KUBERNETES = re.compile(
    r"serviceaccount/default|configmap/kube-root-ca\.crt|secret/.*-token-.{5}|(event|endpoints)/.*"
)
_REOPENED = f"{OUR_NAME}/reopened"
_REOPENING = "the namespace exists"
_MAY_BE_IN_USE = (*WORKLOADS, CLAIM)


async def plan(context: CheckContext, target: Ref) -> Plan:
    namespace = required(await context.view.get(target.by_name))
    if namespace is None:
        return await _leftovers(context, target)
    if _was_reopened(namespace) and namespace.deleting:
        return replace(await free.plan_for(context, namespace), stuck_from=None)
    if _was_reopened(namespace):
        return await _finish_reopening(context, namespace)
    if target.uid != namespace.uid and (target.uid or context.earlier_goal is not None):
        return _created_again(target, namespace)
    planned = await free.plan_for(context, namespace)
    return replace(planned, alerts=await _last_chance(context, planned))


async def _last_chance(context: CheckContext, plan: Plan) -> list[Advice]:
    in_grace = any(each.grace_ends for each in plan.chain)
    first_look = not (context.earlier_goal is not None or context.purpose is Purpose.SURVEY)
    if context.intent.delete_volumes or not (
        first_look and (in_grace or plan.due > context.view.now)
    ):
        return []
    name = plan.target.name
    doomed = [
        str(volume.ref)
        for kind in VOLUME_KINDS.values()
        for volume in await volumes_in(context.view, kind.kind, name) or []
        if kind.policy(volume) == "Delete" and volume.phase not in (*UNCLAIMED, "Available")
    ]
    if not (doomed or in_grace):
        return []
    loss = f", and will destroy the data of {some(doomed, _MANY)}" if doomed else ""
    text = f"Kubernetes is deleting {plan.target}{loss}. If that is a mistake, run this now"
    return [Advice(text, context.commands.unstick("ns", name, "--rescue", "--yes"))]


def _was_reopened(namespace: Object) -> bool:
    return _REOPENED in namespace.annotations


async def _leftovers(context: CheckContext, target: Ref) -> Plan:
    # The controller emptied a namespace that we saw, unless somebody forced it meanwhile.
    with only_for_detail() if target.uid else nullcontext():
        content = await stored_in(context.view, target.name)
    # The lists took time. What they show may be the content of a namespace that is new.
    if content.objects and (new := required(await context.view.get(target.by_name, fresh=True))):
        return _created_again(target, new)
    if not content.objects:
        if not content.gaps:
            unsure = (CRD.resource, "") in context.view.unread or context.earlier.did(Action.RETAIN)
            return context.gone(target, "deleted" if unsure else "deleted, nothing left behind")
        if target.uid or all(error.code in (403, 404) for error in content.failed.values()):
            return replace(context.gone(target), notes=_unserved(target, content))
        raise CannotTellError(
            f"{target} does not exist, but {some(content.gaps)} could not be searched for leftovers"
        )
    children = await follow_content(context, content)
    steps = {step.ref: _with_risk(step) for step in deletions(content.objects)}
    # A webhook's namespaceSelector makes even a DELETE look for the namespace.
    refused = await refusals(context, list(steps.values()), ())
    homeless = {
        step.ref for step, refusal in refused.items() if refusal.reason is Reason.NO_NAMESPACE
    }
    children += [
        Finding(
            ref,
            Cause.LEFTOVERS,
            State.FIXABLE,
            "",
            "it is still stored",
            steps=[step.after(_REOPENING if ref in homeless else "")],
        )
        for ref, step in steps.items()
    ]
    must_reopen = homeless or any(obj.finalizers for obj in content.objects)
    finding = Finding(
        target,
        Cause.LEFTOVERS,
        State.FIXABLE if steps or must_reopen else State.WAITING,
        count(len(content.objects), "leftover"),
        "it was forced away, and they are still in etcd",
        children=children,
        steps=[await _reopen(context, target)] if must_reopen else [],
    )
    return Plan(target, [finding]).changed(_patch_once_reopened)


def _unserved(target: Ref, content: Sweep) -> list[str]:
    return [
        f"If {target} held any {kind.resource}, they are still in etcd: {error}"
        for kind, error in content.failed.items()
        if error is UNSERVED
    ]


def _created_again(target: Ref, namespace: Object) -> Plan:
    if target.uid:
        return Plan(target, result="deleted; somebody has since created a new one")
    detail = "somebody has created it again, so its leftovers are now its content"
    return Plan(target, [Finding(namespace.ref, Cause.LEFTOVERS, State.BLOCKED, "", detail)])


async def _finish_reopening(context: CheckContext, namespace: Object) -> Plan:
    """A run was cut off between creating the namespace and deleting it."""
    content = await content_of(context.view, namespace.name)
    staying = [obj for obj in content.objects if not obj.deleting]
    if new := [str(obj.ref) for obj in staying if _was_added(obj, namespace)]:
        detail = f"we created it only to free its leftovers, but somebody has added {some(new)}"
        delete = context.commands.kubectl("delete", *namespace.ref.words)
        advice = [Advice("if they may go", delete)]
        blocked = Finding(namespace.ref, Cause.LEFTOVERS, State.BLOCKED, "", detail, advice=advice)
        return Plan(namespace.ref, [blocked])
    if any(error.forbidden for error in content.failed.values()):
        detail = f"somebody may have added to it: could not read {some(content.gaps)}"
        return Plan(
            namespace.ref, [Finding(namespace.ref, Cause.UNREAD, State.BLOCKED, "", detail)]
        )
    risks = [Risk.IN_USE] if any(obj.kind in _MAY_BE_IN_USE for obj in staying) else []
    step = step_on(namespace, Action.DELETE, "delete", Delete(), "its leftovers are deleted", risks)
    detail = f"run {namespace.annotations[_REOPENED]} created it only to free its leftovers"
    finding = Finding(
        namespace.ref, Cause.LEFTOVERS, State.FIXABLE, "an interrupted run", detail, steps=[step]
    )
    return Plan(namespace.ref, [finding])


def _was_added(obj: Object, namespace: Object) -> bool:
    by_kubernetes = obj.owners or _MADE_BY_KUBERNETES.fullmatch(str(obj.ref))
    return obj.created_at > namespace.created_at and not by_kubernetes


def _with_risk(step: Step) -> Step:
    if step.ref.kind in _MAY_BE_IN_USE:
        return replace(step, consequence="it may still be in use", risks=frozenset({Risk.IN_USE}))
    return replace(step, consequence="it no longer returns with the namespace")


async def _reopen(context: CheckContext, target: Ref) -> Step:
    if context.mode is Mode.WRITE:
        deletion = Step(Action.DELETE, target.by_name, "delete", write=Delete())
        refusal = (await refusals(context, [deletion], ())).get(deletion)
        if refusal and refusal.reason is Reason.FORBIDDEN:
            # Or it would come back Active, and stay.
            raise ForbiddenError(refusal.said)
    metadata = {"name": target.name, "annotations": {_REOPENED: context.run}}
    write = Create(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}, delete_at_once=True
    )
    consequence = "some of them can be changed only while it exists"
    return Step(
        Action.REOPEN, target.by_name, "create it and delete it at once", consequence, write
    )


def _patch_once_reopened(finding: Finding) -> Finding:
    steps = [
        step.after(_REOPENING) if step.action is Action.REMOVE_FINALIZERS else step
        for step in finding.steps
    ]
    return replace(finding, steps=steps)
