"""The states of a node: whether it still answers, and whether it is being drained."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

from kubectl_unstick.cluster.view import View, only_for_detail
from kubectl_unstick.kube.pods import is_finished
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import LEASE, NODE, POD
from kubectl_unstick.model.objects import Object, Ref, dig
from kubectl_unstick.model.times import format_duration, parse_time

_LONG_GRACE = 15 * 60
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
    # It is down, but its kubelet renews its Lease. So nobody can vouch that it is off.
    answers: bool = False
    # It is down, and we may not read that Lease.
    may_answer: bool = False

    def __str__(self) -> str:
        proof = " but still on (its kubelet renews its Lease)" if self.answers else ""
        doubt = " (its Lease could not be read)" if self.may_answer else ""
        return f"node {self.ref.name} {self.health.value}{proof}{doubt}"

    @property
    def down(self) -> bool:
        return self.health in (Health.UNREACHABLE, Health.NOT_READY)

    @property
    def may_be_off(self) -> bool:
        return self.down and not (self.answers or self.may_answer)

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
    if is_ready(obj):
        return Node(obj.ref, Health.READY, obj)
    reports = obj.condition("Ready").get("status") == "False"
    node = Node(obj.ref, Health.NOT_READY if reports else Health.UNREACHABLE, obj)
    with only_for_detail():
        lease = await view.get(Ref(LEASE, "kube-node-lease", name))
    if not lease:
        return node._replace(may_answer=isinstance(lease, Unread) and lease.forbidden)
    renewed = parse_time(lease.get("spec.renewTime")) or 0
    fresh = view.now < renewed + lease.get("spec.leaseDurationSeconds", 40)
    # A node can be called unreachable before its last Lease has run out.
    return node._replace(answers=fresh and (reports or renewed > (node.since or 0) + 1))


async def pods_on(view: View, name: str, labels: str = "") -> list[Object] | Unread:
    here = f"spec.nodeName={name}"
    return await view.once(
        ("pods on", name, labels),
        lambda: view.pick(POD, lambda pod: pod, fields=here, labels=labels),
    )


def slow_to_stop(pod: Object, grace: int) -> str:
    """Nobody can say how much of a long grace period it will use. Below 0, `grace` is its own."""
    grace = pod.get("spec.terminationGracePeriodSeconds", 0) if grace < 0 else grace
    is_slow = grace > _LONG_GRACE and not (pod.deleting or is_finished(pod))
    return f"{pod.ref} may take up to {format_duration(grace)} to stop" if is_slow else ""


def is_ready(node: Object) -> bool:
    return node.condition("Ready").get("status") == "True"


def drained_by(node: Object) -> str:
    """The sign that somebody wants the node empty. A drain leaves no object, so this is all."""
    taints = (taint["key"] for taint in node.get("spec.taints", []))
    if taint := next((key for key in taints if key in _DRAIN_TAINTS), ""):
        return f"tainted {taint}"
    return "Terminating" if node.deleting else "cordoned" if node.get("spec.unschedulable") else ""


def is_drained_by_autoscaler(node: Object) -> bool:
    """Alone: with a cordon, `kubectl drain` may be at work too."""
    return node.deleting or (bool(drained_by(node)) and not node.get("spec.unschedulable"))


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
