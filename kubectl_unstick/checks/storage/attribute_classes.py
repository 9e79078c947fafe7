"""A Terminating VolumeAttributesClass, held by the claims and volumes that name it."""

from __future__ import annotations

from kubectl_unstick.blockers.finalizers import removal
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.protections import PROTECTIONS
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, held_by_finalizer
from kubectl_unstick.model.kinds import ATTRIBUTES_CLASS, CLAIM, VOLUME
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import compact, count

PROTECTION = PROTECTIONS[ATTRIBUTES_CLASS]
_FIELDS = (
    "spec.volumeAttributesClassName",
    "status.currentVolumeAttributesClassName",
    "status.modifyVolumeStatus.targetVolumeAttributesClassName",
)


async def explain(context: CheckContext, attributes: Object) -> list[Finding]:
    if PROTECTION not in attributes.finalizers:
        return []
    users = [
        obj
        for kind in (CLAIM, VOLUME)
        for obj in await context.view.objects(kind)
        if attributes.name in map(obj.get, _FIELDS)
    ]
    children = []
    for user in users:
        going = user.deleting or user.uid in context.planned_deletions
        children += await context.follow_deletion(user) if going else [_move(context, user)]
    return [
        held_by_finalizer(
            attributes,
            PROTECTION,
            Cause.ATTRIBUTES_CLASS_IN_USE,
            State.WAITING,
            f"named by {count(len(users), 'object')}",
            children=children,
            expects=[removal(attributes, [PROTECTION])],
        )
    ]


def _move(context: CheckContext, user: Object) -> Finding:
    patch = compact({"spec": {"volumeAttributesClassName": "OTHER_CLASS"}})
    command = context.commands.kubectl("patch", *user.ref.words, "--type=merge", "-p", patch)
    advice = [f"move it to another class: {command}"] if user.kind == CLAIM else []
    detail = (
        "it names the class" if user.kind == CLAIM else "it names the class, and follows its claim"
    )
    return Finding(
        user.ref, Cause.ATTRIBUTES_CLASS_IN_USE, State.BLOCKED, "", detail, advice=advice
    )
