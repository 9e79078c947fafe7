"""Before any other write, `Retain` on each volume and snapshot that a plan could release."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.disks import Disk
from kubectl_unstick.kube.stores import STORES
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import compact
from kubectl_unstick.model.writes import Change, Edit


async def protection(context: CheckContext, stores: Iterable[Ref]) -> list[Finding]:
    refs, findings = sorted(stores, key=lambda ref: (ref.kind.plural, ref.name)), []
    for ref, store in zip(refs, await side_by_side(map(context.view.try_get, refs))):
        if store and STORES[ref.kind].policy(store) != "Retain":
            findings.append(retention(context, store))
        elif store is None and context.view.was_unread(ref):
            findings.append(unprotected(context, ref, "we may not read its reclaim policy"))
    return findings


def retention(context: CheckContext, store: Object) -> Finding:
    kind = STORES[store.kind]
    handle, noun = kind.handle_of(store), "claim" if store.kind == VOLUME else "snapshot"
    whose = f" of {noun} {handle.namespace}/{handle.name}" if handle else ""
    detail = f"policy {kind.policy(store)} would destroy the data{whose}"
    if context.intent.delete_volumes:
        return unprotected(context, store.ref, detail)
    write = Edit((Change.of(store, ("spec", kind.policy_field), "Retain"),))
    step = step_on(store, Action.RETAIN, "set Retain", write, "its data is kept")
    if store.deleting and not context.intent.rescue:
        consequence = f"the data outlives the only object that names it ({Disk.of(store)})"
        step = replace(step, consequence=consequence, risks=frozenset({Risk.LEAK}))
    return Finding(store.ref, _cause(store.ref), State.INFO, "", detail, steps=[step])


def unprotected(context: CheckContext, ref: Ref, why: str) -> Finding:
    """`ref` is a volume or a snapshot's content or, where we cannot even name those, the target."""
    summary, consequence = "leave it unprotected", "its data is destroyed once it is released"
    if ref.kind not in STORES:
        summary, consequence = "leave unread volumes unprotected", "their data may be destroyed"
    step = Step(Action.LET_VOLUME_GO, ref, summary, consequence, risks=frozenset({Risk.DATA_LOSS}))
    # It writes nothing, so only our own record shows that it was taken.
    steps = [] if step in context.progress.steps(step.action) else [step]
    finding = Finding(ref, _cause(ref), State.INFO, "", why, steps=steps)
    if context.intent.delete_volumes:
        return finding
    advice = ["to keep the data, have an administrator run this command"]
    return replace(finding, advice=advice, needs_flag="--delete-volumes")


def destroy_command(commands: Commands, store: Ref) -> str:
    patch = compact({"spec": {STORES[store.kind].policy_field: "Delete"}})
    if store.kind == VOLUME:
        return commands.kubectl("patch", "pv", store.name, "-p", patch)
    # Unlike a volume, a snapshot's content is destroyed only when it is deleted itself.
    allow = commands.kubectl("patch", *store.words, "--type=merge", "-p", patch)
    return f"{allow} && {commands.kubectl('delete', *store.words, '--ignore-not-found')}"


def _cause(ref: Ref) -> Cause:
    return (
        Cause.SNAPSHOT_AT_RISK
        if ref.kind in STORES and ref.kind != VOLUME
        else Cause.VOLUME_AT_RISK
    )
