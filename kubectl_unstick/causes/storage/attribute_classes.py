"""A Terminating VolumeAttributesClass, held by the claims and volumes that name it."""

from __future__ import annotations

from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.finalizers import removal
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import CLAIM, VOLUME
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import compact, count

PROTECTION = "kubernetes.io/vac-protection"
_FIELDS = (
    "spec.volumeAttributesClassName",
    "status.currentVolumeAttributesClassName",
    "status.modifyVolumeStatus.targetVolumeAttributesClassName",
)


async def explain(case: Case, attributes: Object) -> list[Finding]:
    if PROTECTION not in attributes.finalizers:
        return []
    users = [
        obj
        for kind in (CLAIM, VOLUME)
        for obj in await case.view.objects(kind)
        if attributes.name in map(obj.get, _FIELDS)
    ]
    children = []
    for user in users:
        going = user.deleting or user.uid in case.doomed
        children += await case.follow(user) if going else [_move(case, user)]
    return [
        Finding(
            attributes.ref,
            "attributes-class-in-use",
            State.WAITING,
            f"finalizer {PROTECTION}",
            f"named by {count(len(users), 'object')}",
            attributes.deleted_at,
            children=children,
            expects=[removal(attributes, [PROTECTION])],
        )
    ]


def _move(case: Case, user: Object) -> Finding:
    patch = compact({"spec": {"volumeAttributesClassName": "OTHER_CLASS"}})
    command = case.commands.kubectl("patch", *user.ref.words, "--type=merge", "-p", patch)
    advice = [f"move it to another class: {command}"] if user.kind == CLAIM else []
    detail = (
        "it names the class" if user.kind == CLAIM else "it names the class, and follows its claim"
    )
    return Finding(user.ref, "attributes-class-in-use", State.BLOCKED, "", detail, advice=advice)
