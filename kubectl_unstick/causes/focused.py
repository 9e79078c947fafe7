"""The plans of the focused commands: one operation each, with its guards."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.causes import crds, dependents, finalizers
from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.deletion import PROTECTIONS
from kubectl_unstick.causes.finalizers import Stake
from kubectl_unstick.causes.known_finalizers import ATTACHER
from kubectl_unstick.causes.namespaces import OWN_FINALIZER, finalization
from kubectl_unstick.causes.storage import chain, released
from kubectl_unstick.causes.storage.matching import mismatches
from kubectl_unstick.cluster.view import Sweep
from kubectl_unstick.model.errors import NotApplicableError, UnstickError
from kubectl_unstick.model.findings import Finding, Offer, Plan, State
from kubectl_unstick.model.kinds import CLAIM, CRD, NAMESPACE, VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Action, Risk
from kubectl_unstick.model.text import count, some


async def finalize_namespace(case: Case, target: Ref) -> Plan:
    namespace = await case.view.get(target)
    if namespace is None:
        return case.gone(target, "finalized, and gone")
    if not namespace.deleting:
        raise NotApplicableError(
            f"{target} is Active; only a Terminating namespace can be finalized"
        )
    names = namespace.get("spec.finalizers", [])
    held = f"metadata.finalizers still hold it: {case.commands.unstick('ns', target.name)}"
    if not names and case.past.underway:
        return Plan(namespace.ref, result="finalized", notes=[f"For {target}, {held}"])
    if not names:
        raise NotApplicableError(f"{target} has no spec.finalizers; {held}")
    stakes = [
        await finalizers.weigh(case, namespace, name) for name in names if name != OWN_FINALIZER
    ]
    content = _stranding(namespace, OWN_FINALIZER, await case.view.content(target.name))
    if content.risks:
        advice = [f"free its content instead: {case.commands.unstick('ns', target.name)}"]
        content = replace(content, finding=replace(content.finding, advice=advice))
    findings = finalizers.forced(
        namespace, [content, *stakes], lambda obj, _: finalization(obj, names)
    )
    return Plan(namespace.ref, findings, goal="")


async def patch_finalizers(case: Case, target: Ref) -> Plan:
    obj = await case.view.get(target)
    if obj is None:
        return case.gone(target, "finalizers removed, and gone")
    names = [
        name
        for name in dict.fromkeys(obj.finalizers)
        if name in (case.intent.finalizers or obj.finalizers)
    ]
    done = case.past.steps(Action.REMOVE_FINALIZERS)
    if done and (not names or (done[-1].write and done[-1].write.holds(obj))):
        return Plan(obj.ref, result=f"finalizers removed; {some(obj.finalizers) or 'none'} left")
    if done:
        raise UnstickError(
            f"the finalizers of {obj.ref} were removed, but something put {some(names)} back"
        )
    missing = [name for name in case.intent.finalizers if name not in obj.finalizers]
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
    stakes = [await _stake(case, obj, name) for name in names]
    resting = not (obj.deleting or (obj.namespace and await case.is_ending(obj.namespace)))
    if resting:
        stakes.append(
            _stake_of(
                obj,
                names[0],
                "not-deleting",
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
        stakes.append(_stranding(obj, names[0], await case.view.content(obj.name)))
    findings = finalizers.forced(obj, stakes, lambda obj, _: finalizers.removal(obj, names))
    return Plan(obj.ref, findings, goal="", resting=resting)


async def clear_claimref(case: Case, target: Ref) -> Plan:
    volume = await case.view.get(target)
    if volume is None:
        return case.gone(target)
    keep = case.intent.reserve or case.intent.for_claim
    held, wanted = chain.claim_ref(volume), released.wanted_claim(case, volume) if keep else None
    if case.past.steps(Action.SET_CLAIM_REF) and volume.phase in released.PHASES:
        waiting = replace(released.describe(volume), state=State.WAITING)
        return Plan(volume.ref, [waiting], goal="Available")
    if case.past.did(Action.SET_CLAIM_REF) and volume.phase not in released.PHASES:
        whose = f" {'to' if held.uid else 'for'} claim {held.namespace}/{held.name}" if held else ""
        return Plan(volume.ref, result=f"{volume.phase}{whose}")
    if volume.phase not in released.PHASES or held is None:
        raise NotApplicableError(
            f"{target} is {volume.phase}; only a Released or Failed volume has a claimRef to clear"
        )
    step, finding = released.point_at(volume, wanted), released.describe(volume)
    takers = [] if keep else await _strangers(case, volume, held)
    if takers:
        step = replace(
            step,
            consequence=f"{some(takers)} could take its data",
            risks=frozenset({Risk.DATA_LOSS}),
        )
        finding = replace(
            finding, offer=Offer(f"to keep it for claim {held.namespace}/{held.name}", "--reserve")
        )
    return Plan(volume.ref, [replace(finding, steps=[step])], goal="Available")


async def _strangers(case: Case, volume: Object, former: Ref) -> list[str]:
    claims = await case.view.try_list(CLAIM)
    if claims is None:
        return ["a claim that we may not read"]
    return [
        claim.ref.described
        for claim in claims
        if claim.phase == "Pending"
        and claim.ref.by_name != former.by_name
        and chain.volume_ref(claim) in (None, volume.ref.by_name)
        and not mismatches(claim, volume, reserved=bool(chain.volume_ref(claim)))
    ]


async def _stake(case: Case, obj: Object, name: str) -> Stake:
    """The guided commands never strip the finalizers that Kubernetes lifts by itself."""
    if name in (dependents.FOREGROUND, dependents.ORPHAN):
        found, _ = await dependents.dependents_of(case.view, obj)
        detail = f"the garbage collector serves it, for {count(len(found), 'dependent')}"
        if name == dependents.ORPHAN:
            return _stake_of(
                obj, name, "dependents", detail, "its dependents are deleted", Risk.DATA_LOSS
            )
        return _stake_of(
            obj, name, "dependents", detail, "it goes before its dependents", Risk.LIVE_CONTROLLER
        )
    if obj.kind == CRD and name == crds.CLEANUP:
        stake = _stranding(obj, name, await crds.instances_of(case.view, obj))
        return replace(stake, risks=stake.risks or frozenset({Risk.LIVE_CONTROLLER}))
    if name == PROTECTIONS.get(obj.kind):
        if await _in_use(case, obj):
            return _stake_of(
                obj, name, "in-use", "it is in use", "it vanishes under its users", Risk.IN_USE
            )
        risk = Risk.LIVE_CONTROLLER if obj.deleting else Risk.IN_USE
        return _stake_of(
            obj,
            name,
            "controller-running",
            "Kubernetes itself serves it",
            "its check is skipped",
            risk,
        )
    if (
        obj.kind == VOLUME
        and name.startswith(ATTACHER)
        and await chain.attachments_of(case.view, obj) != []
    ):
        guided = case.commands.unstick(*obj.ref.words)
        raise UnstickError(
            f"without {name}, the attachment of {obj.ref} could never detach;"
            f" free that first: {guided}"
        )
    return await finalizers.weigh(case, obj, name)


async def _in_use(case: Case, obj: Object) -> bool:
    if obj.kind == CLAIM:
        return await chain.users_of(case.view, obj.ref) != []
    return obj.kind != VOLUME or obj.phase == "Bound"


def _stranding(obj: Object, name: str, content: Sweep) -> Stake:
    left = [str(each.ref) for each in content.objects] + [f"{gap} (unread)" for gap in content.gaps]
    if not left:
        return _stake_of(
            obj, name, "empty", "nothing is left in it", "nothing is left behind", None
        )
    return _stake_of(
        obj,
        name,
        "content-remains",
        f"it still holds {some(left)}",
        "its content stays in etcd",
        Risk.ORPHANS,
    )


def _stake_of(
    obj: Object, name: str, cause: str, detail: str, skips: str, risk: Risk | None
) -> Stake:
    finding = Finding(obj.ref, cause, State.FIXABLE, f"finalizer {name}", detail, obj.deleted_at)
    return Stake(name, finding, skips, frozenset([risk] if risk else []))
