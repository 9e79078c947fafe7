"""Each saved claim goes back to its own volume, which no other claim can take meanwhile."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.storage import rescue, restore
from kubectl_unstick.checks.storage.released import point_at
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.storage import UNCLAIMED, claim_ref, policy, volume_ref
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import CLAIM
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.salvage import Part, Salvage
from kubectl_unstick.model.steps import Step
from kubectl_unstick.planning.rescue.content import about_to_go


def saved_claims(salvage: Salvage) -> list[tuple[Object, Ref]]:
    """Each with its volume."""
    copies = (Object(CLAIM, each) for each in salvage.of(Part.STATE, kind=CLAIM.name))
    return [(copy, volume) for copy in copies if (volume := volume_ref(copy))]


async def reservations(context: CheckContext, salvage: Salvage, waits_for: str) -> list[Step]:
    """While there is no namespace to create the claims in."""

    async def steps(copy: Object, ref: Ref) -> list[Step]:
        volume = await context.view.try_get(ref)
        holder = claim_ref(volume) if volume else None
        if volume is None or (holder and holder.by_name != copy.ref):
            return []
        reserve = [point_at(volume, copy.ref)] if holder != copy.ref else []
        return [*reserve, (await restore.recreate_claim(context, copy)).after(waits_for)]

    found = await side_by_side(steps(*pair) for pair in saved_claims(salvage))
    return [step for listed in found for step in listed]


async def rebindings(context: CheckContext, salvage: Salvage, namespace: str) -> list[Finding]:
    """Once the namespace is back. Empty when every claim that can be is Bound."""
    found = await side_by_side(_rebinding(context, *pair) for pair in saved_claims(salvage))
    findings = [finding for listed in found for finding in listed]
    for name, volumes in salvage.doubtful.items():
        ref = Ref(CLAIM, namespace, name)
        if await context.view.get(ref) is None:
            choices = (context.commands.unstick("pv", each, "--rescue") for each in volumes)
            advice = [f"if this is the right one: {command}" for command in choices]
            findings.append(_left(ref, "several volumes had a claim of this name", advice))
    return findings


async def _rebinding(context: CheckContext, copy: Object, ref: Ref) -> list[Finding]:
    volume, claim = await context.view.try_get(ref), await context.view.get(copy.ref)
    if context.view.was_unread(ref):
        advice = ["have an administrator run this command"]
        return [_left(copy.ref, f"we may not read its volume, {ref}", advice)]
    if volume is None and not _was_let_go(context, ref):
        return []
    if findings := rescue.volume_findings(context, ref, volume, None):
        return findings
    holder = claim_ref(volume) if volume else None
    if holder and holder.by_name != copy.ref:
        detail = f"{ref} now belongs to claim {holder.namespace}/{holder.name}"
        return [_left(copy.ref, detail, [])]
    if claim and (doomed := await about_to_go(context, claim)):
        return doomed
    from_copy = replace(context, saved=lambda _: [copy])
    # One claim that cannot come back must not hold up the others.
    return [
        replace(each, state=State.LEFT) if each.state is State.BLOCKED else each
        for each in await rescue.claim_findings(from_copy, copy.ref, claim, volume)
    ]


def _was_let_go(context: CheckContext, volume: Ref) -> bool:
    """Only its object went: somebody had deleted it too, and its disk was kept."""
    copy = next(iter(context.saved(volume)), None)
    return copy is not None and copy.deleting and policy(copy) == "Retain"


async def losses(context: CheckContext, salvage: Salvage) -> list[str]:
    lost = []
    for copy, ref in saved_claims(salvage):
        before = next((each for each in context.saved(ref) if policy(each) == "Delete"), None)
        if await context.view.try_get(ref) is None and not context.view.was_unread(ref):
            lost.append(f"the data of {copy.ref}: {ref} has gone")
        elif before and before.phase in UNCLAIMED:
            lost.append(
                f"maybe the data of {copy.ref}: {ref} was Released before we set Retain,"
                " so its driver may have destroyed the disk"
            )
    return lost


def _left(claim: Ref, detail: str, advice: list[str]) -> Finding:
    return Finding(claim, Cause.DELETED_BY_MISTAKE, State.LEFT, "", detail, advice=advice)
