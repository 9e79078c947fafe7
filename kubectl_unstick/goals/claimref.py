"""`clear-claimref`: makes a Released volume Available, or reserves it for one claim."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.storage import volumes
from kubectl_unstick.cluster.view import required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube import storage
from kubectl_unstick.kube.binding import mismatches
from kubectl_unstick.kube.storage import UNCLAIMED
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.errors import NotApplicableError
from kubectl_unstick.model.findings import Offer, Plan, State, Unread
from kubectl_unstick.model.kinds import CLAIM
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk
from kubectl_unstick.model.text import some


async def plan(context: CheckContext, target: Ref) -> Plan:
    volume = required(await context.view.get(target))
    if volume is None:
        return context.gone(target)
    keep = context.intent.reserve or context.intent.for_claim
    held, wanted = (
        storage.claim_ref(volume),
        volumes.wanted_claim(context, volume) if keep else None,
    )
    if context.earlier.of(Action.SET_CLAIM_REF) and volume.phase in UNCLAIMED:
        waiting = replace(volumes.released(volume), state=State.WAITING)
        return Plan(volume.ref, [waiting], goal="Available")
    if context.earlier.did(Action.SET_CLAIM_REF) and volume.phase not in UNCLAIMED:
        whose = f" {'to' if held.uid else 'for'} claim {held.namespace}/{held.name}" if held else ""
        return Plan(volume.ref, result=f"{volume.phase}{whose}")
    if volume.phase not in UNCLAIMED or held is None:
        raise NotApplicableError(
            f"{target} is {volume.phase}; only a Released or Failed volume has a claimRef to clear"
        )
    step, finding = volumes.point_at(volume, wanted), volumes.released(volume)
    takers = [] if keep else await _strangers(context, volume, held)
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


async def _strangers(context: CheckContext, volume: Object, former: Ref) -> list[str]:
    claims = await context.view.objects(CLAIM)
    if isinstance(claims, Unread):
        return ["a claim that we may not read"]
    return [
        claim.ref.described
        for claim in claims
        if claim.phase == "Pending"
        and claim.ref.by_name != former.by_name
        and storage.volume_ref(claim) in (None, volume.ref.by_name)
        and not mismatches(claim, volume, reserved=bool(storage.volume_ref(claim)))
    ]
