"""Whether a node can still confirm that something has stopped."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.kinds import NODE
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.times import parse_time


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
    obj = await view.try_get(ref)
    if obj is None:
        return Node(ref, Health.UNREAD if view.was_unread(ref) else Health.MISSING)
    reports = obj.condition("Ready").get("status") == "False"
    down = Health.NOT_READY if reports else Health.UNREACHABLE
    return Node(obj.ref, Health.READY if is_ready(obj) else down, obj)


def is_ready(node: Object) -> bool:
    return node.condition("Ready").get("status") == "True"
