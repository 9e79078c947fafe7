"""The second replica that lets a lone pod leave a node. A label marks it until it is dropped."""

from __future__ import annotations

from collections.abc import Iterable

from kubectl_unstick.kube import managed_fields
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.objects import OUR_NAME, Json, Object, dig, selects
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.writes import Change, Edit

# Its value is the node's uid. An annotation would be copied to the ReplicaSet, and come back with
# a rollback.
LABEL = f"{OUR_NAME}/extra-replica"
_REPLICAS = ("spec", "replicas")
_FIELD = ("f:spec", "f:replicas")
_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"


def add(workload: Object, node: Object, warning: str = "") -> Step:
    if workload.labels:
        mark = Change.of(workload, ("metadata", "labels", LABEL), node.uid)
    else:
        mark = Change.of(workload, ("metadata", "labels"), {LABEL: node.uid})
    write = Edit((Change(_REPLICAS, 1, 2), mark))
    consequence = "; ".join(filter(None, ("two copies run for a while", warning)))
    return step_on(
        workload, Action.ADD_REPLICA, "scale from 1 to 2", write, consequence, [Risk.IN_USE]
    )


def drop(workload: Object, steps: Iterable[Step] = ()) -> Step:
    """`steps` may hold the one that added the replica, which saw who owned the count before.

    The server gives a field to whoever changes it, so handing it back takes a second write.
    """
    summary, consequence = "scale back to 1", "one pod is left"
    changes = [Change.of(workload, ("metadata", "labels", LABEL), None)]
    is_ours = any(entry.get("manager") == OUR_NAME for entry in _owners(workload))
    if LABEL not in workload.labels or workload.get("spec.replicas") == 2:
        changes = [Change(_REPLICAS, 2, 1), *([] if is_ours else changes)]
    elif is_ours:
        added = (step for step in steps if step.action is Action.ADD_REPLICA)
        before = next((step.seen for step in added if step.ref == workload.ref), None)
        entries = _handed_back(workload, _owners(before) if before else [])
        changes += [Change.of(workload, managed_fields.PATH, entries)] if entries else []
    else:
        summary = f"remove label {LABEL}"
        consequence = "somebody has scaled it since, and their count stays"
    write = Edit(tuple(changes))
    return step_on(workload, Action.DROP_REPLICA, summary, write, consequence, [Risk.IN_USE])


def goes_first(pod: Object) -> Step:
    """Of two Ready pods, the ReplicaSet may otherwise keep the new one, which is not proven."""
    annotations = {**pod.annotations, _DELETION_COST: str(-(2**31))}
    write = Edit((Change.of(pod, ("metadata", "annotations"), annotations),))
    return step_on(pod, Action.DROP_REPLICA, "mark as the pod to go", write)


def is_of(deployment: Object, pod: Object) -> bool:
    return (
        pod.namespace == deployment.namespace
        and pod.controller.get("name", "").rpartition("-")[0] == deployment.name
        and selects(deployment.get("spec.selector"), pod.labels)
    )


def scaled_by(workload: Object) -> list[str]:
    return sorted({str(entry.get("manager")) for entry in _owners(workload)} - {OUR_NAME})


def _owners(workload: Object) -> list[Json]:
    return [each for each in workload.writers if dig(each, ("fieldsV1", *_FIELD)) is not None]


def _handed_back(workload: Object, owners: list[Json]) -> list[Json]:
    """Its managedFields without ours. With no owner known, the count is free for any manager."""

    def identity(entry: Json) -> tuple[object, ...]:
        return tuple(map(entry.get, ("manager", "operation", "subresource")))

    entries = {identity(each): each for each in workload.writers if each.get("manager") != OUR_NAME}
    for owner in owners:
        entry = entries.get(identity(owner), {**owner, "fieldsV1": {}})
        spec = {**entry["fieldsV1"].get("f:spec", {}), "f:replicas": {}}
        entries[identity(owner)] = {**entry, "fieldsV1": {**entry["fieldsV1"], "f:spec": spec}}
    return list(entries.values())
