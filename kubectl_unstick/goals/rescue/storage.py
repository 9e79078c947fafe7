"""`--rescue`: a claim or volume that was deleted by mistake comes back, Bound to the same data.

A deletion cannot be cancelled, so each is let go and created again. Every round starts from the
cluster and the saved copies, which lets any later run finish the job.
"""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.finalizers import removal
from kubectl_unstick.checks.storage import lost
from kubectl_unstick.checks.storage.volumes import describe_volume, point_at
from kubectl_unstick.cluster.view import required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.storage import UNCLAIMED, claim_ref, volume_ref, volumes_naming
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import NotFoundError, UnstickError
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.text import Advice
from kubectl_unstick.safety.creation import proved

_TERMINATING = "a deletion cannot be cancelled, so we create it again"


async def plan(context: CheckContext, target: Ref) -> Plan:
    named_claim, named_volume = await _pair(context, target.by_name)
    claim = required(await context.view.get(named_claim)) if named_claim else None
    volume = required(await context.view.get(named_volume)) if named_volume else None
    if (
        named_claim
        and await context.is_ending(named_claim.namespace)
        and (claim is None or claim.deleting)
    ):
        detail = (
            f"namespace {named_claim.namespace} is going or gone, so no claim can be created in it"
        )
        rescue = context.commands.unstick("ns", named_claim.namespace, "--rescue")
        advice = [Advice("bring back the namespace, with all its claims", rescue)]
        return Plan(
            target,
            [
                Finding(
                    named_claim, Cause.DELETED_BY_MISTAKE, State.BLOCKED, "", detail, advice=advice
                )
            ],
        )
    findings = volume_findings(context, named_volume, volume, claim) if named_volume else []
    if named_claim:
        later = "the volume is back" if findings else ""
        for finding in await claim_findings(context, named_claim, claim, volume):
            findings.append(replace(finding, steps=[step.after(later) for step in finding.steps]))
    if not findings:
        return Plan(target, result=_result(context, claim, volume))
    chain = [await describe_volume(context, volume)] if volume else []
    deleting = any(obj and obj.deleting for obj in (claim, volume))
    harmless = not (deleting or context.earlier)
    return Plan(target, [*await proved(context, findings), *chain], goal="Bound", harmless=harmless)


async def _pair(context: CheckContext, target: Ref) -> tuple[Ref | None, Ref | None]:
    """The names of the claim and the volume, from whatever is left of either."""
    obj = required(await context.view.get(target))
    copy = next(iter(context.saved(target)), None)
    if target.kind == VOLUME:
        source = obj or copy
        if source is None:
            raise NotFoundError(f"{target} not found, and no saved copy of it")
        claim = claim_ref(source)
        return claim and claim.by_name, target
    # A StatefulSet may have made a new claim meanwhile. The data is on the old volume.
    old = copy if context.earlier.did(Action.SET_CLAIM_REF) or context.earlier.applied else None
    named = next(filter(None, (volume_ref(each) for each in (old, obj) if each)), None)
    if named or (obj and obj.deleting):
        return target, named
    # Unread volumes are an error here.
    required(await context.view.objects(VOLUME))
    former = [each.ref.by_name for each in await volumes_naming(context.view, target) or []]
    if len(former) > 1:
        names = " or ".join(str(ref) for ref in former)
        raise UnstickError(f"several volumes had {target}; rescue the one that you mean: {names}")
    if not (former or obj or old):
        raise NotFoundError(f"{target.described} not found, and no volume names it")
    return target, next(iter(former), None)


def volume_findings(
    context: CheckContext, ref: Ref, volume: Object | None, claim: Object | None
) -> list[Finding]:
    if volume and volume.deleting:
        steps = [_let_go(volume), lost.recreate_volume(volume).after("the old object has gone")]
        return [_mistake(volume.ref, _TERMINATING, steps, volume.deleted_at)]
    if volume:
        return []
    copy = lost.saved_volume(context, ref, claim.ref) if claim else None
    copy = copy or (next(iter(context.saved(ref)), None) if context.earlier else None)
    if copy is None:
        raise UnstickError(
            f"{ref} has gone, and no saved copy of it belongs to a claim;"
            " see kubectl unstick why pvc"
        )
    return [_mistake(ref, "gone, but a copy was saved", [lost.recreate_volume(copy)])]


async def claim_findings(
    context: CheckContext, ref: Ref, claim: Object | None, volume: Object | None
) -> list[Finding]:
    if claim and volume and volume_ref(claim) not in (None, volume.ref.by_name):
        detail = (
            f"a new claim of this name is bound to {volume_ref(claim)}; the data is on {volume.ref}"
        )
        advice = ["scale its workload down, delete the new claim, and run this again"]
        return [
            Finding(claim.ref, Cause.DELETED_BY_MISTAKE, State.BLOCKED, "", detail, advice=advice)
        ]
    holder = claim_ref(volume) if volume else None
    if holder and holder.by_name != ref:
        raise UnstickError(
            f"the volume of {ref} now belongs to claim {holder.namespace}/{holder.name}"
        )
    # Reserved before the old claim goes, so that whoever creates the new one gets this volume.
    reserve = [point_at(volume, ref)] if volume and holder != ref else []
    if claim and claim.deleting:
        create = (await lost.recreate_claim(context, claim)).after("the old object has gone")
        return [
            _mistake(claim.ref, _TERMINATING, [*reserve, _let_go(claim), create], claim.deleted_at)
        ]
    if claim is None:
        copies = (
            copy
            for copy in context.saved(ref)
            if volume is None or volume_ref(copy) == volume.ref.by_name
        )
        copy = next(copies, None) or (volume and lost.claim_for(volume, ref))
        return (
            [_mistake(ref, "gone", [*reserve, await lost.recreate_claim(context, copy)])]
            if copy
            else []
        )
    if volume is None or (claim.phase == volume.phase == "Bound" and holder == claim.ref):
        return []
    if holder != claim.ref and (claim.phase == "Lost" or volume.phase in UNCLAIMED):
        return [_mistake(claim.ref, claim.phase, [point_at(volume, claim.ref)])]
    return [
        Finding(
            claim.ref,
            Cause.CLAIM_BINDING,
            State.WAITING,
            str(volume.ref),
            "Kubernetes is about to bind them",
        )
    ]


def _let_go(obj: Object) -> Step:
    return replace(removal(obj, obj.finalizers), consequence="the object goes; pods and disk stay")


def _mistake(ref: Ref, detail: str, steps: list[Step], since: float | None = None) -> Finding:
    return Finding(
        ref,
        Cause.DELETED_BY_MISTAKE,
        State.FIXABLE,
        "a deletion by mistake",
        detail,
        since,
        steps=steps,
    )


def _result(context: CheckContext, claim: Object | None, volume: Object | None) -> str:
    if not context.earlier:
        return "not being deleted; nothing to rescue"
    return f"rescued: {claim.ref} is Bound to {volume.ref}" if claim and volume else "rescued"
