"""The second replica that lets a lone pod leave a node. A label marks it until it is dropped."""

from __future__ import annotations

from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.objects import OUR_NAME, Object
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.writes import Change, Edit

# Its value is the node's uid. An annotation would be copied to the ReplicaSet, and come back with
# a rollback.
LABEL = f"{OUR_NAME}/extra-replica"
_REPLICAS = ("spec", "replicas")


def add(workload: Object, node: Object) -> Step:
    if workload.labels:
        mark = Change.of(workload, ("metadata", "labels", LABEL), node.uid)
    else:
        mark = Change.of(workload, ("metadata", "labels"), {LABEL: node.uid})
    write = Edit((Change(_REPLICAS, 1, 2), mark))
    consequence = "two copies run for a while"
    return step_on(
        workload, Action.ADD_REPLICA, "scale from 1 to 2", write, consequence, [Risk.IN_USE]
    )


def drop(workload: Object) -> Step:
    unmark = Change.of(workload, ("metadata", "labels", LABEL), None)
    if LABEL in workload.labels and workload.get("spec.replicas") != 2:
        summary, write = f"remove label {LABEL}", Edit((unmark,))
        consequence = "somebody has scaled it since, and their count stays"
    else:
        summary, write = "scale back to 1", Edit((Change(_REPLICAS, 2, 1), unmark))
        consequence = "one pod is left"
    return step_on(workload, Action.DROP_REPLICA, summary, write, consequence, [Risk.IN_USE])
