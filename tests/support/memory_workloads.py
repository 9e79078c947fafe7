"""Workloads and their pods in a Memory, as their controllers would have left them."""

from support import objects
from support.memory_clock import ago
from support.memory_states import NAMESPACE


def controlled_by(owner):
    return [{**objects.owned_by(owner)[0], "controller": True}]


def workload(world, kind, name="web", replicas=1, ready=0, owner=None, status=None, **spec):
    manifest = objects.workload(kind, name, NAMESPACE, replicas, **spec)
    if owner:
        manifest["metadata"]["ownerReferences"] = controlled_by(owner)
        manifest["spec"] = owner["spec"]
    counts = {"replicas": replicas, "updatedReplicas": replicas, "readyReplicas": ready}
    return world.add(manifest, **{**counts, **(status or {})})


def deployment(world, name="web", replicas=1, ready=0, status=None, **spec):
    """Returns it and its ReplicaSet."""
    top = workload(world, "Deployment", name, replicas, ready, status=status, **spec)
    return top, workload(world, "ReplicaSet", f"{name}-1", replicas, ready, top, status)


def pod(world, owner, name="web-1-a", ready=False, waiting=None, age=3600, labels=(), **spec):
    """It is on node n1. `waiting` is what its container waits for."""
    manifest = objects.manifest(
        "Pod", name, NAMESPACE, spec=objects.pod_spec(**{"node": "n1", **spec}), labels=dict(labels)
    )
    manifest["metadata"]["creationTimestamp"] = ago(age)
    if owner:
        manifest["metadata"]["labels"].update(owner["spec"]["selector"]["matchLabels"])
        manifest["metadata"]["ownerReferences"] = controlled_by(owner)
    containers = [{"name": "app", "state": {"waiting": {"reason": waiting}}}] if waiting else []
    return world.add(
        manifest,
        phase="Running" if ready or waiting == "CrashLoopBackOff" else "Pending",
        conditions=[{"type": "Ready", "status": str(ready)}],
        containerStatuses=containers,
    )


def unschedulable(pod):
    pod["spec"].pop("nodeName", None)
    refusal = {"type": "PodScheduled", "status": "False", "message": "0/3 nodes are available"}
    pod["status"]["conditions"] = [refusal]
    return pod


def refused(world, name, message):
    """A Deployment whose ReplicaSet can create no pod."""
    failure = {"type": "ReplicaFailure", "reason": "FailedCreate", "message": message}
    return deployment(world, name, status={"replicas": 0, "conditions": [failure]})[0]


def node(world, name="n1", ready="True", labels=None, **spec):
    labels = {"kubernetes.io/hostname": name, **(labels or {})}
    manifest = objects.manifest("Node", name, labels=labels, spec=spec)
    return world.add(manifest, conditions=[{"type": "Ready", "status": ready}])


def budget(world, name="web", healthy=1, expected=1, desired=1, **spec):
    rule = {} if "maxUnavailable" in spec else {"minAvailable": desired}
    spec = {"selector": {"matchLabels": {"app": "web"}}, **rule, **spec}
    return world.add(
        objects.manifest("PodDisruptionBudget", name, NAMESPACE, spec=spec),
        currentHealthy=healthy,
        desiredHealthy=desired,
        expectedPods=expected,
        disruptionsAllowed=max(0, healthy - desired),
    )
