"""Before any other write, `Retain` on each volume that a plan could release."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube import storage
from kubectl_unstick.kube.disks import Disk
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import compact
from kubectl_unstick.model.writes import Change, Edit
from kubectl_unstick.safety.reach import volumes_at_risk

_POLICY = "persistentVolumeReclaimPolicy"


async def protection(context: CheckContext, plan: Plan) -> list[Finding]:
    findings = []
    for ref in await volumes_at_risk(context, plan):
        volume = await context.view.try_get(ref)
        if volume and storage.policy(volume) != "Retain":
            findings.append(_retain(context, volume))
        elif volume is None and context.view.was_unread(ref):
            findings.append(unprotected(context, ref, "we may not read its reclaim policy"))
    return findings


def unprotected(context: CheckContext, volume: Ref, why: str) -> Finding:
    consequence = "its data is destroyed once its claim has gone"
    step = Step(Action.LET_VOLUME_GO, volume, "leave it unprotected", consequence)
    step = replace(step, risks=frozenset({Risk.DATA_LOSS}))
    # It writes nothing, so only our own record shows that it was taken.
    steps = [] if step in context.progress.steps(step.action) else [step]
    finding = Finding(volume, Cause.VOLUME_AT_RISK, State.INFO, "", why, steps=steps)
    if context.intent.delete_volumes:
        return finding
    advice = ["to keep its data, have an administrator run this command"]
    return replace(finding, advice=advice, needs_flag="--delete-volumes")


def destroy_command(commands: Commands, volume: str) -> str:
    return commands.kubectl("patch", "pv", volume, "-p", compact({"spec": {_POLICY: "Delete"}}))


def _retain(context: CheckContext, volume: Object) -> Finding:
    claim = storage.claim_ref(volume)
    of_claim = f" of claim {claim.namespace}/{claim.name}" if claim else ""
    detail = f"policy {storage.policy(volume)} would destroy the data{of_claim}"
    if context.intent.delete_volumes:
        return unprotected(context, volume.ref, detail)
    write = Edit((Change.of(volume, ("spec", _POLICY), "Retain"),))
    step = step_on(volume, Action.RETAIN, "set Retain", write, "its data is kept")
    if volume.deleting and not context.intent.rescue:
        consequence = f"the disk outlives its volume object ({Disk.of(volume)})"
        step = replace(step, consequence=consequence, risks=frozenset({Risk.LEAK}))
    return Finding(volume.ref, Cause.VOLUME_AT_RISK, State.INFO, "", detail, steps=[step])
