"""Before any other write, `Retain` on each volume and snapshot that a plan could release.

The same write labels it, so that the cluster itself knows what was kept.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.storage import VOLUME_KINDS, Disk, served
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread
from kubectl_unstick.model.kinds import VOLUME
from kubectl_unstick.model.objects import OUR_NAME, Object, Ref
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import compact
from kubectl_unstick.model.times import format_time, parse_time
from kubectl_unstick.model.writes import Change, Edit
from kubectl_unstick.safety.fallout.ownership import is_going

KEPT_BY = f"{OUR_NAME}/kept-by"
_KEPT_AT = f"{OUR_NAME}/kept-at"
LABELS = ("metadata", "labels")


class _Retain(Edit):
    """Only the policy decides whether it worked. A webhook may add labels of its own."""

    def holds(self, current: Object | None) -> bool:
        return Edit(self.changes[:1]).holds(current)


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
    policy = Change.of(volume, ("spec", kind.policy_field), "Retain")
    write = _Retain((policy, *_labelling(context, volume)))
    step = step_on(volume, Action.RETAIN, "set Retain", write, "its data is kept")
    if volume.deleting and not context.intent.rescue:
        consequence = f"the data outlives the only object that names it ({Disk.of(volume)})"
        step = replace(step, consequence=consequence, risks=frozenset({Risk.LEAK}))
    return Finding(volume.ref, _cause(volume.ref), State.INFO, "", detail, steps=[step])


def _labelling(context: CheckContext, volume: Object) -> list[Change]:
    # The value of a label can have no colon.
    labels = {KEPT_BY: context.run, _KEPT_AT: format_time(context.view.now).replace(":", "")}
    if not volume.labels:
        return [Change.of(volume, LABELS, labels)]
    return [Change.of(volume, (*LABELS, key), value) for key, value in labels.items()]


def kept_at(volume: Object) -> float | None:
    return parse_time(re.sub(r"(T..)(..)", r"\1:\2:", volume.labels.get(_KEPT_AT, "")))


def unlabelling(volume: Object) -> list[Change]:
    ours = (key for key in (KEPT_BY, _KEPT_AT) if key in volume.labels)
    return [Change.of(volume, (*LABELS, key), None) for key in ours]


def unlabel(volume: Object) -> Step:
    write = Edit((Change.guard(volume, "status", "phase"), *unlabelling(volume)))
    return step_on(volume, Action.UNLABEL, "remove our labels", write, "it is not left over")


async def why_kept(context: CheckContext, volume: Object) -> str:
    """Why Delete would destroy its data. Nothing, while a claim that stays is bound to it."""
    kind, view = VOLUME_KINDS[volume.kind], context.view
    named = kind.claim_of(volume) if volume.kind != VOLUME or volume.phase == "Bound" else None
    current = await served(view, [kind.claim])
    claim = await view.get(named._replace(kind=current[0])) if named and current else None
    if not claim:
        return "we see nothing that it is bound to"
    for obj in (claim, volume):
        if await is_going(context, obj, if_unread=True):
            return f"{obj.ref} may be about to go"
    return ""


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
    return replace(finding, needs_flag="--delete-volumes")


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
