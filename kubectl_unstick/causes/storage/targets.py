"""A claim, volume or attachment as the target: its goal, and the chain around it."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.storage import chain, lost, pending
from kubectl_unstick.model.findings import Finding, Offer, Plan, State
from kubectl_unstick.model.kinds import ATTACHMENT, CLAIM, VOLUME
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Action

_RESCUE = Offer("if the deletion was a mistake", "--rescue")


async def plan_claim(case: Case, claim: Object) -> Plan | None:
    """For one that is not deleting."""
    if claim.phase == "Lost":
        return await lost.plan(case, claim)
    if claim.phase != "Bound":
        return await pending.plan(case, claim)
    bound = chain.volume_ref(claim)
    for step in case.past.steps(Action.SET_CLAIM_REF):
        if step.ref.by_name != bound:
            detail = f"it was bound to {bound} first; its old data is still on {step.ref}"
            advice = ["scale its workload down, delete the claim, and create it again"]
            return Plan(
                claim.ref,
                [Finding(claim.ref, "volume-taken", State.BLOCKED, "", detail, advice=advice)],
            )
    return Plan(claim.ref, result=f"Bound to {bound}") if case.past.underway else None


async def with_chain(case: Case, obj: Object, plan: Plan) -> Plan:
    if obj.kind not in (CLAIM, VOLUME, ATTACHMENT) or plan.result:
        return plan
    volume = obj if obj.kind == VOLUME else await chain.volume_of(case.view, obj)
    if obj.deleting and volume and volume.phase == "Bound" and obj.kind != ATTACHMENT:
        plan = replace(
            plan, findings=[replace(finding, offer=_RESCUE) for finding in plan.findings]
        )
    if volume is None or any(finding.cause == "volume" for finding in plan.chain):
        return plan
    return plan.plus([await chain.describe_volume(case, volume)])
