"""The statuses that a kubelet reports, for the tests that have none.

tests/nodes/test_stand_ins.py holds them against those of a real one. They differ on purpose in
one way: a pod gets no address, so that the API server never dials one.
"""

import time

from support.cluster import dig


def running(pod):
    state = {"running": {"startedAt": _now()}}
    return _pod(pod, "Running", "", lambda _: {"state": state, "ready": True, "started": True})


def crashing(pod):
    def status(container):
        where = "pod={name}_{namespace}({uid})".format(**pod["metadata"])
        message = f"back-off 10s restarting failed container={container['name']} {where}"
        state = {"waiting": {"reason": "CrashLoopBackOff", "message": message}}
        return {"state": state, "lastState": _ended(1), "restartCount": 1}

    return _pod(pod, "Running", "ContainersNotReady", status)


def unpullable(pod):
    def status(container):
        image = f'"{container["image"]}"'
        message = (
            f"Back-off pulling image {image}: ErrImagePull: failed to pull and unpack image "
            f"{image}: failed to resolve reference {image}: {container['image']}: not found"
        )
        state = {"waiting": {"reason": "ImagePullBackOff", "message": message}}
        return {"state": state, "imageID": "", "containerID": None}

    return _pod(pod, "Pending", "ContainersNotReady", status)


def finished(pod, code=0):
    """A kubelet also reports this of a deleted pod, before it confirms the deletion."""
    phase, reason = ("Failed", "PodFailed") if code else ("Succeeded", "PodCompleted")
    return _pod(pod, phase, reason, lambda _: {"state": _ended(code)})


def node(ready):
    """The node controller writes the second, once the kubelet has fallen silent."""
    status, reason, message = (
        ("True", "KubeletReady", "kubelet is posting ready status")
        if ready
        else ("Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.")
    )
    times = {"lastHeartbeatTime": _now(), "lastTransitionTime": _now()}
    said = {"status": status, "reason": reason, "message": message}
    return {"conditions": [{"type": "Ready", **said, **times}]}


def _pod(pod, phase, unready_because, status_of):
    containers = pod["spec"]["containers"]
    ready = {"status": "False", "reason": unready_because} if unready_because else {}
    if unready_because == "ContainersNotReady":
        names = " ".join(each["name"] for each in containers)
        ready["message"] = f"containers with unready status: [{names}]"
    reported = {
        "PodReadyToStartContainers": {"status": str(phase in ("Pending", "Running"))},
        "Initialized": {"reason": "PodCompleted"} if phase == "Succeeded" else {},
        "Ready": ready,
        "ContainersReady": ready,
        "PodScheduled": {},
    }
    conditions = {each["type"]: each for each in dig(pod, "status.conditions") or []}
    for kind, fields in reported.items():
        old, new = conditions.get(kind, {}), {"type": kind, "status": "True", **fields}
        since = old.get("status") == new["status"] and old.get("lastTransitionTime")
        conditions[kind] = {**new, "lastTransitionTime": since or _now()}
    return {
        "phase": phase,
        "startTime": dig(pod, "status.startTime") or _now(),
        "conditions": list(conditions.values()),
        "containerStatuses": [{**_container(each), **status_of(each)} for each in containers],
    }


def _container(container):
    return {
        "name": container["name"],
        "image": container["image"],
        "imageID": "sha256:0",
        "containerID": "containerd://0",
        "ready": False,
        "started": False,
        "restartCount": 0,
    }


def _ended(code):
    how = {"exitCode": code, "reason": "Error" if code else "Completed"}
    times = {"startedAt": _now(), "finishedAt": _now()}
    return {"terminated": {"containerID": "containerd://0", **how, **times}}


def _now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
