"""A Bound claim as the target: whether it got the volume that we meant it to get."""

from __future__ import annotations

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.storage import volume_ref
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, settled
from kubectl_unstick.model.objects import Object


async def explain(context: CheckContext, claim: Object) -> list[Finding]:
    if claim.phase != "Bound" or not context.is_target:
        return []
    bound = volume_ref(claim)
    for step in context.progress.steps(Action.SET_CLAIM_REF):
        if step.ref.by_name != bound:
            detail = f"it was bound to {bound} first; its old data is still on {step.ref}"
            advice = ["scale its workload down, delete the claim, and create it again"]
            return [
                Finding(claim.ref, Cause.VOLUME_TAKEN, State.BLOCKED, "", detail, advice=advice)
            ]
    return [settled(claim, f"Bound to {bound}")] if context.progress.underway else []
