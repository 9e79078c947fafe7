"""A Terminating claim or VolumeAttributesClass, held by what uses it."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.finalizers import removal
from kubectl_unstick.cluster.view import recording, required
from kubectl_unstick.context import CheckContext, until_deleted
from kubectl_unstick.kube import owners
from kubectl_unstick.kube.owners import PROTECTIONS
from kubectl_unstick.kube.pods import is_finished
from kubectl_unstick.kube.storage import users_of
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread, held_by_finalizer
from kubectl_unstick.model.kinds import ATTRIBUTES_CLASS, CLAIM, SCALABLE, STATEFUL_SET, VOLUME
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.text import Advice, compact, count, some
from kubectl_unstick.model.writes import Change, Delete, Edit
from kubectl_unstick.safety.fallout.ownership import is_going

PROTECTION = PROTECTIONS[CLAIM]
_CLASS_PROTECTION = PROTECTIONS[ATTRIBUTES_CLASS]
_SCALABLE = {kind.resource for kind in SCALABLE}
_FIELDS = (
    "spec.volumeAttributesClassName",
    "status.currentVolumeAttributesClassName",
    "status.modifyVolumeStatus.targetVolumeAttributesClassName",
)


async def explain(context: CheckContext, claim: Object) -> list[Finding]:
    if PROTECTION not in claim.finalizers:
        return []
    users = await users_of(context.view, claim.ref)
    if not (users or claim.deleting):
        return []
    detail = f"used by {some([str(pod.ref) for pod in users])}" if users else "no pod uses it"
    return [
        held_by_finalizer(
            claim,
            PROTECTION,
            Cause.CLAIM_IN_USE,
            State.LEFT if isinstance(users, Unread) else State.WAITING,
            "its pods could not be read" if isinstance(users, Unread) else detail,
            children=[each for pod in users or [] for each in await _user(context, claim, pod)],
            expects=[removal(claim, [PROTECTION])],
        )
    ]


async def _user(context: CheckContext, claim: Object, pod: Object) -> list[Finding]:
    with recording() as unread:
        above = await owners.ancestors(context.view, pod)
    holders = await context.follow_deletion(pod)
    # A pod that is only deleting itself may come back. One whose owners go will not.
    if await is_going(context, next(iter(above), pod), if_unread=False) or (
        not pod.deleting and await is_going(context, pod, if_unread=False)
    ):
        return holders + await context.follow_deletions(each for each in above if each.deleting)
    workload = next((each for each in reversed(above) if each.kind in SCALABLE), None)
    # A StatefulSet would answer any deletion with a new claim, on an empty volume.
    comes_back = workload and (
        workload.kind == STATEFUL_SET or not (pod.deleting or is_finished(pod))
    )
    row = Finding(pod.ref, Cause.CLAIM_USER, State.INFO, "", _state(pod), children=holders)
    if workload and comes_back:
        return [replace(_scale_down(context, claim, workload, pod), children=[row])]
    if pod.deleting:
        return holders
    if not workload and any(each.forbidden and each.resource in _SCALABLE for each in unread):
        detail = "its workload could not be read, and may replace it"
        return [
            replace(row, cause=Cause.UNREAD, state=State.BLOCKED, detail=detail, beyond_rights=True)
        ]
    write = Delete(guards=(Change.guard(pod, "status", "phase"),))
    if is_finished(pod):
        step = step_on(pod, Action.DELETE, "delete the finished pod", write, "its log goes with it")
    else:
        step = step_on(pod, Action.DELETE, "delete", write, "it stops", [Risk.IN_USE])
    return [replace(row, state=State.FIXABLE, steps=[step.after(until_deleted(claim))])]


def _state(pod: Object) -> str:
    return f"{'Terminating' if pod.deleting else pod.phase} on node {pod.get('spec.nodeName')}"


def _scale_down(context: CheckContext, claim: Object, workload: Object, pod: Object) -> Finding:
    replicas, wanted = workload.get("spec.replicas", 1), 0
    ordinal = pod.name.rpartition("-")[2]
    if workload.kind == STATEFUL_SET and ordinal.isdecimal():
        # The pods below this one can keep running.
        wanted = max(0, int(ordinal) - workload.get("spec.ordinals.start", 0))
    if replicas <= wanted:
        return Finding(workload.ref, Cause.CLAIM_USER, State.WAITING, "", "it is scaling down")
    again = context.commands.kubectl("scale", *workload.ref.words, f"--replicas={replicas}")
    empty = ", on a new and empty volume" if workload.kind == STATEFUL_SET else ""
    step = step_on(
        workload,
        Action.SCALE_DOWN,
        f"scale from {replicas} to {wanted}",
        Edit((Change.of(workload, ("spec", "replicas"), wanted),)),
        "its pods stop",
        [Risk.IN_USE],
        waits_for=until_deleted(claim),
        afterwards=Advice(f"To scale {workload.ref} up again{empty}", again),
    )
    detail = "it would replace a deleted pod"
    return Finding(workload.ref, Cause.CLAIM_USER, State.FIXABLE, "", detail, steps=[step])


async def explain_attributes_class(context: CheckContext, attributes: Object) -> list[Finding]:
    if _CLASS_PROTECTION not in attributes.finalizers:
        return []
    users = [
        obj
        for kind in (CLAIM, VOLUME)
        for obj in required(await context.view.objects(kind))
        if attributes.name in map(obj.get, _FIELDS)
    ]
    children = []
    for user in users:
        going = user.deleting or user.uid in context.planned_deletions
        children += await context.follow_deletion(user) if going else [_move(context, user)]
    return [
        held_by_finalizer(
            attributes,
            _CLASS_PROTECTION,
            Cause.ATTRIBUTES_CLASS_IN_USE,
            State.WAITING,
            f"named by {count(len(users), 'object')}",
            children=children,
            expects=[removal(attributes, [_CLASS_PROTECTION])],
        )
    ]


def _move(context: CheckContext, user: Object) -> Finding:
    patch = compact({"spec": {"volumeAttributesClassName": "OTHER_CLASS"}})
    command = context.commands.kubectl("patch", *user.ref.words, "--type=merge", "-p", patch)
    advice = [Advice("move it to another class", command)] if user.kind == CLAIM else []
    detail = (
        "it names the class" if user.kind == CLAIM else "it names the class, and follows its claim"
    )
    return Finding(
        user.ref, Cause.ATTRIBUTES_CLASS_IN_USE, State.BLOCKED, "", detail, advice=advice
    )
