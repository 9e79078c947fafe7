"""A Terminating volume: its claim and its attachments come before its own finalizers."""

from __future__ import annotations

from kubectl_unstick.causes import finalizers
from kubectl_unstick.causes.case import Case, until_deleted
from kubectl_unstick.causes.dependents import FOREGROUND, ORPHAN
from kubectl_unstick.causes.known_finalizers import ATTACHER
from kubectl_unstick.causes.storage.chain import attachments_of, claim_ref
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Action, Risk, step_on
from kubectl_unstick.model.text import count
from kubectl_unstick.model.writes import Change, Delete

PROTECTION = "kubernetes.io/pv-protection"


async def explain(case: Case, volume: Object) -> list[Finding]:
    findings, waits_for = [], ""
    if PROTECTION in volume.finalizers and (volume.deleting or volume.phase == "Bound"):
        findings.append(await _protection(case, volume))
    if volume.phase == "Bound":
        waits_for = "its claim has gone"
    if any(name.startswith(ATTACHER) for name in volume.finalizers):
        attached = await _attachments(case, volume)
        findings += attached
        # Without its volume, an attachment can never detach.
        waits_for = waits_for or ("its attachments have gone" if attached else "")
    others = [name for name in volume.finalizers if name not in (PROTECTION, FOREGROUND, ORPHAN)]
    return findings + await finalizers.explain(case, volume, others, waits_for)


async def _protection(case: Case, volume: Object) -> Finding:
    ref = claim_ref(volume) if volume.phase == "Bound" else None
    claim = await case.view.get(ref) if ref else None
    children = await case.follow(claim) if claim else []
    if claim and not (
        claim.deleting or claim.uid in case.doomed or await case.is_ending(claim.namespace)
    ):
        write = Delete(guards=(Change.guard(claim, "spec", "volumeName"),))
        step = step_on(
            claim, Action.DELETE, "delete", write, "its users lose the volume", [Risk.IN_USE]
        )
        steps = [step.after(until_deleted(volume))]
        children = [
            Finding(
                claim.ref,
                "volume-user",
                State.FIXABLE,
                "",
                claim.phase,
                children=children,
                steps=steps,
            )
        ]
    return Finding(
        volume.ref,
        "volume-bound",
        State.WAITING,
        f"finalizer {PROTECTION}",
        f"Bound to {claim.ref.described}" if claim else "no claim uses it",
        volume.deleted_at,
        children=children,
        expects=[finalizers.removal(volume, [PROTECTION])],
    )


async def _attachments(case: Case, volume: Object) -> list[Finding]:
    attachments = await attachments_of(case.view, volume)
    if attachments == []:
        return []
    return [
        Finding(
            volume.ref,
            "volume-attached",
            State.LEFT if attachments is None else State.WAITING,
            count(len(attachments), "attachment") if attachments else "attachments",
            "it must detach first" if attachments else "they could not be read",
            volume.deleted_at,
            children=await case.follow_all(attachments or []),
        )
    ]
