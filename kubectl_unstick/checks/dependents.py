"""`foregroundDeletion` and `orphan`: find what blocks, and leave them to the collector."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from kubectl_unstick.checks import apis
from kubectl_unstick.checks.finalizers import removal
from kubectl_unstick.cluster.view import Sweep
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.owners import FOREGROUND, ORPHAN, dependents_of
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, held_by_finalizer
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Step, step_on
from kubectl_unstick.model.text import count, some
from kubectl_unstick.model.writes import Change, Delete, Edit


def deletions(objects: Iterable[Object]) -> list[Step]:
    """The DELETEs that a controller has yet to send."""
    return [step_on(obj, Action.DELETE, "delete", Delete()) for obj in objects if not obj.deleting]


async def explain(context: CheckContext, obj: Object) -> list[Finding]:
    if ORPHAN in obj.finalizers:
        return await _orphaning(context, obj)
    if FOREGROUND in obj.finalizers or (obj.uid == context.foreground and not obj.deleting):
        return await _in_the_foreground(context, obj)
    return []


async def _in_the_foreground(context: CheckContext, owner: Object) -> list[Finding]:
    dependents, sweep = await dependents_of(context.view, owner)
    blocking = [obj for obj in dependents if _reference(obj, owner)[1]]
    children = await apis.failed_conversions(context, sweep) if not blocking else []
    for obj in blocking:
        if obj.uid in context.path:
            children.append(_cycle(obj, owner))
        elif obj.deleting or len(obj.owners) == 1:
            # The collector passes foreground deletion on, so the next wave will wait too.
            children += await replace(context, foreground=obj.uid).follow_deletion(obj)
    if not (owner.deleting or children):
        return []
    finding = _waiting(owner, FOREGROUND, f"waits for {count(len(blocking), 'dependent')}", sweep)
    own = [removal(owner, [FOREGROUND])] if owner.deleting else []
    return [replace(finding, children=children, expects=[*own, *deletions(blocking)])]


async def _orphaning(context: CheckContext, owner: Object) -> list[Finding]:
    dependents, sweep = await dependents_of(context.view, owner)
    detail = f"the garbage collector must let go of {count(len(dependents), 'dependent')}"
    expects = [removal(owner, [ORPHAN])]
    for obj in dependents:
        kept = [reference for reference in obj.owners if reference["uid"] != owner.uid]
        write = Edit((Change.of(obj, ("metadata", "ownerReferences"), kept or None),))
        expects.append(step_on(obj, Action.UNBLOCK_OWNER, "remove an owner", write))
    children = await apis.failed_conversions(context, sweep)
    return [replace(_waiting(owner, ORPHAN, detail, sweep), children=children, expects=expects)]


def _waiting(owner: Object, finalizer: str, detail: str, sweep: Sweep) -> Finding:
    evidence = [f"could not read {some(sweep.gaps)}"] if sweep.gaps else []
    return held_by_finalizer(
        owner, finalizer, Cause.DEPENDENTS, State.WAITING, detail, evidence=evidence
    )


def _reference(obj: Object, owner: Object) -> tuple[int, bool]:
    index = [reference["uid"] for reference in obj.owners].index(owner.uid)
    return index, bool(obj.owners[index].get("blockOwnerDeletion"))


def _cycle(obj: Object, owner: Object) -> Finding:
    path = ("metadata", "ownerReferences", _reference(obj, owner)[0])
    write = Edit(
        (Change.guard(obj, *path, "uid"), Change.of(obj, (*path, "blockOwnerDeletion"), False))
    )
    summary = f"stop it blocking its owner {owner.ref}"
    step = step_on(obj, Action.UNBLOCK_OWNER, summary, write, "the garbage collector can go on")
    detail = "they own each other, so each waits for the other"
    return Finding(
        obj.ref,
        Cause.OWNER_CYCLE,
        State.FIXABLE,
        str(owner.ref),
        detail,
        obj.deleted_at,
        steps=[step],
    )
