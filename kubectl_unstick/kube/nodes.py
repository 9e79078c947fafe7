"""The states of a node: whether it still answers, and whether it is being drained."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.kinds import NODE
from kubectl_unstick.model.objects import Object, Ref, dig
from kubectl_unstick.model.times import parse_time

# The autoscalers drain without a cordon.
_DRAIN_TAINTS = (
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
)


class Health(str, Enum):
    READY = "is Ready"
    UNREACHABLE = "is unreachable"
    NOT_READY = "is NotReady"
    MISSING = "does not exist"
    UNREAD = "could not be read"


class Node(NamedTuple):
    ref: Ref
    health: Health
    obj: Object | None = None

    def __str__(self) -> str:
        return f"node {self.ref.name} {self.health.value}"

    @property
    def down(self) -> bool:
        return self.health in (Health.UNREACHABLE, Health.NOT_READY)

    @property
    def since(self) -> float | None:
        if self.obj is None:
            return None
        changed = parse_time(self.obj.condition("Ready").get("lastTransitionTime"))
        return changed or self.obj.created_at


async def node_named(view: View, name: str) -> Node:
    ref = Ref(NODE, "", name)
    obj = await view.get(ref)
    if not obj:
        return Node(ref, Health.MISSING if obj is None else Health.UNREAD)
    reports = obj.condition("Ready").get("status") == "False"
    down = Health.NOT_READY if reports else Health.UNREACHABLE
    return Node(obj.ref, Health.READY if is_ready(obj) else down, obj)


def is_ready(node: Object) -> bool:
    return node.condition("Ready").get("status") == "True"


def drained_by(node: Object) -> str:
    """The sign that somebody wants the node empty. A drain leaves no object, so this is all."""
    taints = (taint["key"] for taint in node.get("spec.taints", []))
    if taint := next((key for key in taints if key in _DRAIN_TAINTS), ""):
        return f"tainted {taint}"
    return "Terminating" if node.deleting else "cordoned" if node.get("spec.unschedulable") else ""


def is_drained_by_karpenter(node: Object) -> bool:
    marks = [taint["key"] for taint in node.get("spec.taints", [])]
    marks += node.finalizers if node.deleting else []
    return any(mark.startswith("karpenter.sh/") for mark in marks)


def drained_since(node: Object) -> float:
    """A cordon has no time of its own, so we take that of the write that owns the field."""
    field = "f:unschedulable" if node.get("spec.unschedulable") else "f:taints"
    times = (
        parse_time(writer.get("time"))
        for writer in node.writers
        if dig(writer, ("fieldsV1", "f:spec", field)) is not None
    )
    return node.deleted_at or next(filter(None, times), node.created_at)


def is_unwell(node: Object) -> bool:
    return not is_ready(node) or bool(drained_by(node))
