"""Before any other write, `Retain` on each volume that a plan could release."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.controllers.drivers import Disk
from kubectl_unstick.causes.storage import chain
from kubectl_unstick.causes.storage.reach import volumes_at_risk
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.steps import Action, Risk, Step, step_on
from kubectl_unstick.model.text import compact
from kubectl_unstick.model.writes import Change, Edit

_CAUSE = "volume-at-risk"
_POLICY = "persistentVolumeReclaimPolicy"


async def protection(case: Case, plan: Plan) -> list[Finding]:
    findings = []
    for ref in await volumes_at_risk(case, plan):
        volume = await case.view.try_get(ref)
        if volume and chain.policy(volume) != "Retain":
            findings.append(_retain(case, volume))
        elif volume is None and case.view.was_unread(ref):
            findings.append(unprotected(case, ref, "we may not read its reclaim policy"))
    return findings


def unprotected(case: Case, volume: Ref, why: str) -> Finding:
    consequence = "its data is destroyed once its claim has gone"
    step = Step(Action.LET_VOLUME_GO, volume, "leave it unprotected", consequence)
    step = replace(step, risks=frozenset({Risk.DATA_LOSS}))
    # It writes nothing, so only our own record shows that it was taken.
    steps = [] if step in case.past.steps(step.action) else [step]
    finding = Finding(volume, _CAUSE, State.INFO, "", why, steps=steps)
    if case.intent.delete_volumes:
        return finding
    advice = ["to keep its data, have an administrator run this command"]
    return replace(finding, advice=advice, needs_flag="--delete-volumes")


def destroy_command(commands: Commands, volume: str) -> str:
    return commands.kubectl("patch", "pv", volume, "-p", compact({"spec": {_POLICY: "Delete"}}))


def _retain(case: Case, volume: Object) -> Finding:
    claim = chain.claim_ref(volume)
    of_claim = f" of claim {claim.namespace}/{claim.name}" if claim else ""
    detail = f"policy {chain.policy(volume)} would destroy the data{of_claim}"
    if case.intent.delete_volumes:
        return unprotected(case, volume.ref, detail)
    write = Edit((Change.of(volume, ("spec", _POLICY), "Retain"),))
    step = step_on(volume, Action.RETAIN, "set Retain", write, "its data is kept")
    if volume.deleting and not case.intent.rescue:
        consequence = f"the disk outlives its volume object ({Disk.of(volume)})"
        step = replace(step, consequence=consequence, risks=frozenset({Risk.LEAK}))
    return Finding(volume.ref, _CAUSE, State.INFO, "", detail, steps=[step])
