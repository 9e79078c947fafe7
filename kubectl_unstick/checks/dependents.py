"""`foregroundDeletion` and `orphan`: find what blocks, and leave them to the collector."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from kubectl_unstick.checks import apis
from kubectl_unstick.checks.finalizers import is_fresh, removal
from kubectl_unstick.cluster.view import Sweep, only_for_detail
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.operators import workload_behind
from kubectl_unstick.kube.owners import FOREGROUND, ORPHAN, dependents_of, foreign_finalizers
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, held_by_finalizer
from kubectl_unstick.model.kinds import NAMESPACE, SCALABLE
from kubectl_unstick.model.objects import Object, dig
from kubectl_unstick.model.steps import Step, step_on
from kubectl_unstick.model.text import Advice, count, some
from kubectl_unstick.model.writes import Change, Delete, Edit

# Seconds for a controller to see a deletion, and for a healthy dependent to go.
_NOTICES_WITHIN, _GOES_WITHIN = 10, 300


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
    remade = [obj for obj in blocking if await _is_remade(context, obj, owner)]
    blocking = [obj for obj in blocking if obj not in remade]
    if remade and not blocking:
        return [await _recreation(context, owner, remade)]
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
    finding = replace(finding, children=children, expects=[*own, *deletions(blocking)])
    if remade:
        return [
            finding,
            await _recreation(context, owner, remade, "its older dependents have gone"),
        ]
    return [finding]


async def _is_remade(context: CheckContext, obj: Object, owner: Object) -> bool:
    # A namespace may lose a finalizer only once it is proved empty.
    if owner.deleted_at is None or owner.kind == NAMESPACE or obj.created_at <= owner.deleted_at:
        return False
    # To finish without it would hide that it is held, and what forcing it would cost.
    if obj.deleting and foreign_finalizers(obj) and not is_fresh(context, obj):
        return False
    # One that was made just as the deletion began, and has lasted, is stuck in its own right.
    is_straggler = obj.created_at - owner.deleted_at < _NOTICES_WITHIN
    if is_straggler and context.view.now - obj.created_at > _GOES_WITHIN:
        return False
    return not (obj.namespace and await context.is_ending(obj.namespace))


async def _recreation(
    context: CheckContext, owner: Object, remade: list[Object], waits_for: str = ""
) -> Finding:
    """The collector never finds it without dependents. In the background it need not."""
    newest = max(remade, key=lambda obj: obj.created_at)
    path = ("fieldsV1", "f:metadata", "f:ownerReferences")
    manager = next((it.get("manager", "") for it in newest.writers if dig(it, path)), "")
    with only_for_detail():
        workload = await workload_behind(context, owner, manager)
    maker, advice = f'field manager "{manager}"' if manager else "something", []
    if workload:
        maker = workload.ref.described
    if workload and workload.ref.kind in SCALABLE and workload.wanted:
        stop = context.commands.kubectl("scale", *workload.ref.words, "--replicas=0")
        advice = [Advice("to keep the foreground order, stop it until the deletion ends", stop)]
    # Two writes to one list of finalizers would fail each other's test.
    waits_for = waits_for or ("its other finalizers have gone" if owner.finalizers[1:] else "")
    step = replace(
        removal(owner, [FOREGROUND]),
        summary="finish the deletion in the background",
        consequence="it goes first, and the garbage collector then deletes its dependents",
        waits_for="it has waited for --older-than" if is_fresh(context, owner) else waits_for,
    )
    detail = f"{maker} keeps creating its dependents again"
    evidence = [f"created after the deletion began: {some([str(obj.ref) for obj in remade])}"]
    finding = held_by_finalizer(
        owner, FOREGROUND, Cause.DEPENDENTS_RECREATED, State.FIXABLE, detail, evidence=evidence
    )
    if context.intent.finalizers and FOREGROUND not in context.intent.finalizers:
        return replace(finding, state=State.LEFT, detail=f"{detail}; --finalizer leaves it on")
    return replace(finding, advice=advice, steps=[step])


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
