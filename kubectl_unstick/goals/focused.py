"""`patch-finalizers` and `finalize-namespace`: one write each, with what it would cost."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks import finalizers
from kubectl_unstick.checks.finalizers import RemovalCost
from kubectl_unstick.checks.namespaces import OWN_FINALIZER, finalization
from kubectl_unstick.cluster.view import Sweep, required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.catalogue import ATTACHER
from kubectl_unstick.kube import storage
from kubectl_unstick.kube.crds import instances_of, stored_in
from kubectl_unstick.kube.owners import (
    FOREGROUND,
    ORPHAN,
    PROTECTIONS,
    dependents_of,
    foreign_finalizers,
)
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import NotApplicableError, UnstickError
from kubectl_unstick.model.findings import Plan, State, held_by_finalizer
from kubectl_unstick.model.kinds import CLAIM, CRD, NAMESPACE, VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk
from kubectl_unstick.model.text import Advice, count, some


async def finalize_namespace(context: CheckContext, target: Ref) -> Plan:
    namespace = required(await context.view.get(target))
    if namespace is None:
        return context.gone(target, "finalized, and gone")
    if not namespace.deleting:
        raise NotApplicableError(
            f"{target} is Active; only a Terminating namespace can be finalized"
        )
    names = namespace.get("spec.finalizers", [])
    held = Advice("metadata.finalizers still hold it", context.commands.unstick("ns", target.name))
    if not names and context.earlier:
        return Plan(namespace.ref, result="finalized", notes=[f"For {target}, {held}"])
    if not names:
        raise NotApplicableError(f"{target} has no spec.finalizers; {held}")
    costs = [
        await finalizers.weigh(context, namespace, name) for name in names if name != OWN_FINALIZER
    ]
    content = _stranding(namespace, OWN_FINALIZER, await stored_in(context.view, target.name))
    if content.risks:
        advice = [Advice("free its content instead", context.commands.unstick("ns", target.name))]
        content = replace(content, finding=replace(content.finding, advice=advice))
    findings = finalizers.forced(
        namespace, [content, *costs], lambda obj, _: finalization(obj, names)
    )
    return Plan(namespace.ref, findings, goal="")


async def patch_finalizers(context: CheckContext, target: Ref) -> Plan:
    obj = required(await context.view.get(target))
    if obj is None:
        return context.gone(target, "finalizers removed, and gone")
    names = [
        name
        for name in dict.fromkeys(obj.finalizers)
        if name in (context.intent.finalizers or obj.finalizers)
    ]
    done = context.earlier.of(Action.REMOVE_FINALIZERS)
    if done and (not names or (done[-1].write and done[-1].write.holds(obj))):
        return Plan(obj.ref, result=f"finalizers removed; {some(obj.finalizers) or 'none'} left")
    if done:
        raise UnstickError(
            f"the finalizers of {obj.ref} were removed, but something put {some(names)} back"
        )
    missing = [name for name in context.intent.finalizers if name not in obj.finalizers]
    if missing or not names:
        has = (
            f"it has {', '.join(obj.finalizers)}"
            if obj.finalizers
            else "it has none in metadata.finalizers"
        )
        raise NotApplicableError(
            f"{obj.ref.described} has no"
            f" finalizer{' ' if missing else ''}{', '.join(missing)}; {has}"
        )
    costs = [await _cost(context, obj, name) for name in names]
    harmless = not (obj.deleting or (obj.namespace and await context.is_ending(obj.namespace)))
    if harmless:
        costs.append(
            _cost_of(
                obj,
                names[0],
                Cause.NOT_DELETING,
                "it is not being deleted",
                "it is left unguarded",
                Risk.IN_USE,
            )
        )
    if (
        obj.kind == NAMESPACE
        and obj.deleting
        and not obj.get("spec.finalizers")
        and names == obj.finalizers
    ):
        costs.append(_stranding(obj, names[0], await stored_in(context.view, obj.name)))
    if obj.kind == CRD and obj.deleting and names == obj.finalizers == foreign_finalizers(obj):
        costs.append(_stranding(obj, names[0], await instances_of(context.view, obj)))
    findings = finalizers.forced(obj, costs, lambda obj, _: finalizers.removal(obj, names))
    return Plan(obj.ref, findings, goal="", harmless=harmless)


async def _cost(context: CheckContext, obj: Object, name: str) -> RemovalCost:
    cost = await _built_in_cost(context, obj, name)
    if cost:
        return cost.under(context.intent.config.rule_for(name))
    return await finalizers.weigh(context, obj, name)


async def _built_in_cost(context: CheckContext, obj: Object, name: str) -> RemovalCost | None:
    """The guided commands never strip the finalizers that Kubernetes lifts by itself."""
    if name in (FOREGROUND, ORPHAN):
        found, _ = await dependents_of(context.view, obj)
        detail = f"the garbage collector serves it, for {count(len(found), 'dependent')}"
        if name == ORPHAN:
            return _cost_of(
                obj, name, Cause.DEPENDENTS, detail, "its dependents are deleted", Risk.DATA_LOSS
            )
        return _cost_of(
            obj,
            name,
            Cause.DEPENDENTS,
            detail,
            "it goes before its dependents",
            Risk.LIVE_CONTROLLER,
        )
    if obj.kind == CRD and name == PROTECTIONS[CRD]:
        cost = _stranding(obj, name, await instances_of(context.view, obj))
        return replace(cost, risks=cost.risks or frozenset({Risk.LIVE_CONTROLLER}))
    if name == PROTECTIONS.get(obj.kind):
        if await _in_use(context, obj):
            return _cost_of(
                obj, name, Cause.IN_USE, "it is in use", "it vanishes under its users", Risk.IN_USE
            )
        risk = Risk.LIVE_CONTROLLER if obj.deleting else Risk.IN_USE
        return _cost_of(
            obj,
            name,
            Cause.CONTROLLER_RUNNING,
            "Kubernetes itself serves it",
            "its check is skipped",
            risk,
        )
    if (
        obj.kind == VOLUME
        and name.startswith(ATTACHER)
        and await storage.attachments_of(context.view, obj) != []
    ):
        guided = context.commands.unstick(*obj.ref.words)
        raise UnstickError(
            Advice(
                f"without {name}, the attachment of {obj.ref} could never detach; free that first",
                guided,
            )
        )
    return None


async def _in_use(context: CheckContext, obj: Object) -> bool:
    if obj.kind == CLAIM:
        return await storage.users_of(context.view, obj.ref) != []
    return obj.kind != VOLUME or obj.phase == "Bound"


def _stranding(obj: Object, name: str, content: Sweep) -> RemovalCost:
    left = [str(each.ref) for each in content.objects] + [f"{gap} (unread)" for gap in content.gaps]
    if not left:
        return _cost_of(
            obj, name, Cause.EMPTY, "nothing is left in it", "nothing is left behind", None
        )
    return _cost_of(
        obj,
        name,
        Cause.CONTENT_REMAINS,
        f"it still holds {some(left)}",
        "its content stays in etcd",
        Risk.ORPHANS,
    )


def _cost_of(
    obj: Object, name: str, cause: Cause, detail: str, skips: str, risk: Risk | None
) -> RemovalCost:
    finding = held_by_finalizer(obj, name, cause, State.FIXABLE, detail)
    return RemovalCost(name, finding, skips, frozenset([risk] if risk else []))
