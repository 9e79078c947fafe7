"""Before any other write, `Retain` on each volume and snapshot that a plan could release."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.storage import VOLUME_KINDS, Disk
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread
from kubectl_unstick.model.kinds import VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import compact
from kubectl_unstick.model.writes import Change, Edit


async def protection(context: CheckContext, volumes: Iterable[Ref]) -> list[Finding]:
    refs, findings = sorted(volumes, key=lambda ref: (ref.kind.plural, ref.name)), []
    for ref, volume in zip(refs, await side_by_side(map(context.view.get, refs))):
        if volume and VOLUME_KINDS[ref.kind].policy(volume) != "Retain":
            findings.append(retention(context, volume))
        elif isinstance(volume, Unread):
            findings.append(unprotected(context, ref, "we may not read its reclaim policy"))
    return findings


def retention(context: CheckContext, volume: Object) -> Finding:
    kind = VOLUME_KINDS[volume.kind]
    claim, noun = kind.claim_of(volume), "claim" if volume.kind == VOLUME else "snapshot"
    whose = f" of {noun} {claim.namespace}/{claim.name}" if claim else ""
    detail = f"policy {kind.policy(volume)} would destroy the data{whose}"
    if context.intent.delete_volumes:
        return unprotected(context, volume.ref, detail)
    write = Edit((Change.of(volume, ("spec", kind.policy_field), "Retain"),))
    step = step_on(volume, Action.RETAIN, "set Retain", write, "its data is kept")
    if volume.deleting and not context.intent.rescue:
        consequence = f"the data outlives the only object that names it ({Disk.of(volume)})"
        step = replace(step, consequence=consequence, risks=frozenset({Risk.LEAK}))
    return Finding(volume.ref, _cause(volume.ref), State.INFO, "", detail, steps=[step])


def unprotected(context: CheckContext, ref: Ref, why: str) -> Finding:
    """`ref` is a volume or a snapshot's content or, where we cannot even name those, the target."""
    summary, consequence = "leave it unprotected", "its data is destroyed once it is released"
    if ref.kind not in VOLUME_KINDS:
        summary, consequence = "leave unread volumes unprotected", "their data may be destroyed"
    step = Step(Action.LET_VOLUME_GO, ref, summary, consequence, risks=frozenset({Risk.DATA_LOSS}))
    # It writes nothing, so only our own record shows that it was taken.
    steps = [] if step in context.earlier.of(step.action) else [step]
    finding = Finding(ref, _cause(ref), State.INFO, "", why, steps=steps)
    if context.intent.delete_volumes:
        return finding
    advice = ["to keep the data, have an administrator run this command"]
    return replace(finding, advice=advice, needs_flag="--delete-volumes")


def destroy_command(commands: Commands, volume: Ref) -> str:
    patch = compact({"spec": {VOLUME_KINDS[volume.kind].policy_field: "Delete"}})
    if volume.kind == VOLUME:
        return commands.kubectl("patch", "pv", volume.name, "-p", patch)
    # Unlike a volume, a snapshot's content is destroyed only when it is deleted itself.
    allow = commands.kubectl("patch", *volume.words, "--type=merge", "-p", patch)
    return f"{allow} && {commands.kubectl('delete', *volume.words, '--ignore-not-found')}"


def _cause(ref: Ref) -> Cause:
    return (
        Cause.SNAPSHOT_AT_RISK
        if ref.kind in VOLUME_KINDS and ref.kind != VOLUME
        else Cause.VOLUME_AT_RISK
    )
