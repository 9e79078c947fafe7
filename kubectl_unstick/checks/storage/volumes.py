"""A Terminating volume: its claim and its attachments come before its own finalizers."""

from __future__ import annotations

from kubectl_unstick.blockers import finalizers
from kubectl_unstick.context import CheckContext, until_deleted
from kubectl_unstick.controllers.catalogue import ATTACHER
from kubectl_unstick.kube.protections import PROTECTIONS, foreign_finalizers
from kubectl_unstick.kube.storage import attachments_of, claim_ref
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, held_by_finalizer
from kubectl_unstick.model.kinds import VOLUME
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.text import count
from kubectl_unstick.model.writes import Change, Delete

PROTECTION = PROTECTIONS[VOLUME]


async def explain(context: CheckContext, volume: Object) -> list[Finding]:
    findings, waits_for = [], ""
    if PROTECTION in volume.finalizers and (volume.deleting or volume.phase == "Bound"):
        findings.append(await _protection(context, volume))
    if volume.phase == "Bound":
        waits_for = "its claim has gone"
    if any(name.startswith(ATTACHER) for name in volume.finalizers):
        attached = await _attachments(context, volume)
        findings += attached
        # Without its volume, an attachment can never detach.
        waits_for = waits_for or ("its attachments have gone" if attached else "")
    return findings + await finalizers.explain(
        context, volume, foreign_finalizers(volume), waits_for
    )


async def _protection(context: CheckContext, volume: Object) -> Finding:
    ref = claim_ref(volume) if volume.phase == "Bound" else None
    claim = await context.view.get(ref) if ref else None
    children = await context.follow_deletion(claim) if claim else []
    if claim and not (
        claim.deleting
        or claim.uid in context.planned_deletions
        or await context.is_ending(claim.namespace)
    ):
        write = Delete(guards=(Change.guard(claim, "spec", "volumeName"),))
        step = step_on(
            claim, Action.DELETE, "delete", write, "its users lose the volume", [Risk.IN_USE]
        )
        steps = [step.after(until_deleted(volume))]
        children = [
            Finding(
                claim.ref,
                Cause.VOLUME_USER,
                State.FIXABLE,
                "",
                claim.phase,
                children=children,
                steps=steps,
            )
        ]
    return held_by_finalizer(
        volume,
        PROTECTION,
        Cause.VOLUME_BOUND,
        State.WAITING,
        f"Bound to {claim.ref.described}" if claim else "no claim uses it",
        children=children,
        expects=[finalizers.removal(volume, [PROTECTION])],
    )


async def _attachments(context: CheckContext, volume: Object) -> list[Finding]:
    attachments = await attachments_of(context.view, volume)
    if attachments == []:
        return []
    return [
        Finding(
            volume.ref,
            Cause.VOLUME_ATTACHED,
            State.LEFT if attachments is None else State.WAITING,
            count(len(attachments), "attachment") if attachments else "attachments",
            "it must detach first" if attachments else "they could not be read",
            volume.deleted_at,
            children=await context.follow_deletions(attachments or []),
        )
    ]
