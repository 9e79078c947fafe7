"""Pods in a Server, with the statuses and events that a real kubelet gives them."""

from support import memory_workloads as running
from support import objects
from support.memory_clock import ago


def ended(code, reason="Error", lasted=5, age=10, **more):
    times = {"startedAt": ago(age + lasted), "finishedAt": ago(age)}
    return {"terminated": {"exitCode": code, "reason": reason, **times, **more}}


def waits(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


def runs(age=600):
    return {"running": {"startedAt": ago(age)}}


def pod(world, owner, state, last=None, restarts=0, ready=False, container=(), **more):
    """Its one container is in this state. `container` adds to that container's spec."""
    stored = running.pod(world, owner, ready=ready, **more)
    if volumes := more.get("volumes"):
        mounts = [{"name": each["name"], "mountPath": f"/{each['name']}"} for each in volumes]
        stored["spec"]["containers"][0]["volumeMounts"] = mounts
    stored["spec"]["containers"][0].update(container)
    status = {"name": "app", "state": state, "lastState": last or {}, "restartCount": restarts}
    stored["status"]["containerStatuses"] = [{**status, "ready": ready}]
    stored["status"]["phase"] = "Running" if last or "running" in state else "Pending"
    return stored


def crashing(world, owner, last=None, restarts=4, **more):
    return pod(world, owner, waits("CrashLoopBackOff"), last or ended(3), restarts, **more)


def event(world, about, reason, message, age=5):
    return world.add({**objects.warning(about, reason, message), "lastTimestamp": ago(age)})


def rollout(world, replicas=1, **changes):
    """Revision 1 serves. Returns the ReplicaSet of revision 2, whose container has the changes."""
    counts = {"replicas": 2 * replicas, "updatedReplicas": replicas}
    web, old = running.deployment(world, replicas=replicas, ready=replicas, status=counts)
    web["spec"]["template"]["spec"]["containers"][0].update(changes)
    new = running.workload(world, "ReplicaSet", "web-2", replicas, owner=web)
    for number, each in enumerate((old, new), 1):
        each["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": str(number)}
    return new
