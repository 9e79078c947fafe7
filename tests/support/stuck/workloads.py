"""Pods that do not stop or do not start, and their controllers."""

from support import memory_states as given
from support import memory_workloads as running
from support import objects
from support.memory_clock import ago

POD = "pod web-1-a -n shop"
WEB = "deploy web -n shop"


def _terminating(world, grace_left=-600):
    metadata = running.pod(world, None, ready=True)["metadata"]
    metadata.update(deletionTimestamp=ago(-grace_left), deletionGracePeriodSeconds=30)
    return POD


def _deployment_with(world, **state):
    running.node(world)
    return running.pod(world, running.deployment(world)[1], **state)


def _stateful_set(world, revision):
    running.node(world)
    status = {"currentRevision": "v1", "updateRevision": "v3", "currentReplicas": 2}
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}}
    db = running.workload(world, "StatefulSet", "db", 3, 2, status=status, updateStrategy=strategy)
    labels = {"controller-revision-hash": revision}
    running.pod(world, db, "db-2", waiting="CrashLoopBackOff", labels=labels)
    return "sts db -n shop"


def pod_in_its_grace_period(world):
    running.node(world)
    return _terminating(world, grace_left=20)


def pod_not_stopping(world):
    running.node(world)
    return _terminating(world)


def pod_on_a_dead_node(world):
    running.node(world, ready="Unknown")
    return _terminating(world)


def pod_on_a_missing_node(world):
    return _terminating(world)


def pod_without_its_claim(world):
    running.unschedulable(running.pod(world, None, claim="data"))
    return POD


def pod_with_a_terminating_claim(world):
    given.claim(world, "Bound", deleting=True)
    return pod_without_its_claim(world)


def healthy(world):
    running.deployment(world, replicas=2, ready=2)
    return WEB


def crash_loop(world):
    pod = _deployment_with(world, waiting="CrashLoopBackOff")
    world.add(objects.warning(pod, "BackOff", "Back-off restarting failed container app"))
    return WEB


def bad_image(world):
    _deployment_with(world, waiting="ImagePullBackOff")
    return WEB


def starting(world):
    _deployment_with(world, waiting="ContainerCreating", age=5)
    return WEB


def never_started(world):
    _deployment_with(world, waiting="ContainerCreating")
    return WEB


def unschedulable(world):
    running.unschedulable(_deployment_with(world))
    return WEB


def node_not_ready(world):
    running.node(world, "n2", "Unknown")
    _deployment_with(world, node="n2")
    return WEB


def held_pod(world):
    given.deleted(_deployment_with(world))["metadata"]["finalizers"] = [objects.finalizer("shop")]
    return WEB


def no_pod_to_blame(world):
    condition = {"type": "Available", "status": "False", "message": "too few replicas"}
    running.deployment(world, status={"conditions": [condition]})
    return WEB


def rollout_paused(world):
    running.deployment(world, ready=1, status={"updatedReplicas": 0}, paused=True)
    return WEB


def daemon_set(world):
    running.node(world)
    counts = {"desiredNumberScheduled": 2, "currentNumberScheduled": 2, "numberReady": 1}
    agent = running.workload(world, "DaemonSet", "agent", status=counts)
    running.pod(world, agent, "agent-a", waiting="CrashLoopBackOff")
    return "daemonset agent -n shop"


def failed_job(world):
    failed = {"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}
    world.add(objects.job("once", "shop"), conditions=[failed])
    return "job once -n shop"


def stateful_set_with_an_outdated_pod(world):
    return _stateful_set(world, "v2")


def stateful_set_with_a_bad_revision(world):
    return _stateful_set(world, "v3")


def outdated_pod(world):
    _stateful_set(world, "v2")
    return "pod db-2 -n shop"
