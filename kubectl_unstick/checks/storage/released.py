"""A Released or Failed volume: keep it for one claim's name, so that no stranger gets the data."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.storage.failed_deletion import failed_deletion
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.matching import mismatches
from kubectl_unstick.kube.storage import UNCLAIMED, claim_ref, policy
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.findings import Finding, State, settled
from kubectl_unstick.model.kinds import CLAIM
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.steps import Step, step_on
from kubectl_unstick.model.times import parse_time
from kubectl_unstick.model.writes import Change, Edit


def reference_to(claim: Ref) -> Json:
    named = {
        "apiVersion": "v1",
        "kind": CLAIM.name,
        "namespace": claim.namespace,
        "name": claim.name,
    }
    return {**named, "uid": claim.uid} if claim.uid else named


def point_at(volume: Object, claim: Ref | None) -> Step:
    """Sets claimRef. Without a uid in `claim` it reserves the volume for that name."""
    write = Edit(
        (
            Change.guard(volume, "status", "phase"),
            Change.of(volume, ("spec", "claimRef"), reference_to(claim) if claim else None),
        )
    )
    if claim is None:
        return step_on(
            volume,
            Action.SET_CLAIM_REF,
            "remove claimRef",
            write,
            "any claim that fits can take it",
        )
    summary = f"{'bind to' if claim.uid else 'reserve for'} claim {claim.namespace}/{claim.name}"
    return step_on(volume, Action.SET_CLAIM_REF, summary, write, "no other claim can take it")


def wanted_claim(context: CheckContext, volume: Object) -> Ref | None:
    former = claim_ref(volume)
    return (
        Ref(CLAIM, *context.intent.for_claim)
        if context.intent.for_claim
        else former and former.by_name
    )


def describe(volume: Object) -> Finding:
    former = claim_ref(volume)
    return Finding(
        volume.ref,
        Cause.VOLUME_FAILED if volume.phase == "Failed" else Cause.VOLUME_RELEASED,
        State.FIXABLE,
        "its claimRef" if former else "",
        f"{volume.phase}: claim {former.namespace}/{former.name} has gone"
        if former and former.uid
        else volume.phase,
        parse_time(volume.get("status.lastPhaseTransitionTime")),
    )


async def explain(context: CheckContext, volume: Object) -> list[Finding]:
    held, wanted = claim_ref(volume), wanted_claim(context, volume)
    as_wanted = wanted is None or bool(held and held.by_name == wanted)
    if volume.phase not in UNCLAIMED and as_wanted:
        if wanted and (context.progress.underway or context.intent.for_claim):
            word = "to" if volume.phase == "Bound" else "for"
            return [
                settled(volume, f"{volume.phase} {word} claim {wanted.namespace}/{wanted.name}")
            ]
        return []
    if volume.phase == "Bound":
        raise UnstickError(f"{volume.ref} is Bound to another claim, so --for does not apply")
    if not context.intent.for_claim and (failing := await failed_deletion(context, volume)):
        return [failing]
    finding = replace(describe(volume), goal="Available")
    if wanted is None or held == wanted:
        return [replace(finding, state=State.WAITING, since=None)]
    claim = await context.view.try_get(wanted)
    waiting = claim is not None and claim.phase != "Bound"
    if claim and waiting:
        unfit = mismatches(claim, volume, reserved=True)
        finding = replace(finding, evidence=[f"{claim.ref.described} is {claim.phase}", *unfit])
    harmless = volume.phase == "Released" and policy(volume) == "Retain" and not waiting
    return [replace(finding, steps=[point_at(volume, wanted)], harmless=harmless)]
