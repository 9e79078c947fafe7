"""Nodes that cannot be drained or deleted."""

from support import memory_states as given
from support import memory_workloads as running
from support.memory_clock import ago

NODE = "node n1"
KARPENTER = [{"key": "karpenter.sh/disrupted"}]


def _cordoned(world, **pod):
    running.node(world, unschedulable=True)
    return running.pod(world, running.deployment(world, ready=1)[1], **{"ready": True, **pod})


def only_cordoned(world):
    _cordoned(world)
    return NODE


def not_ready(world):
    running.node(world, ready="Unknown")
    return NODE


def lone_replica(world):
    _cordoned(world)
    running.budget(world)
    return NODE


def lone_replica_with_a_claim(world):
    _cordoned(world, claim="data")
    given.bound(world)
    running.budget(world)
    return NODE


def budget_allows_nothing(world):
    _cordoned(world)
    running.budget(world, maxUnavailable=0)
    return NODE


def several_budgets(world):
    running.budget(world, "second")
    return lone_replica(world)


def unready_pod(world):
    _cordoned(world, ready=False, waiting="CrashLoopBackOff")
    running.budget(world, healthy=0)
    return NODE


def do_not_disrupt(world):
    pod = _cordoned(world)
    pod["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": "true"}
    pod["status"]["startTime"] = ago(3600)
    running.node(world, taints=KARPENTER)
    return NODE


def deleting_node(world):
    lone_replica(world)
    node = given.deleted(running.node(world, taints=KARPENTER))
    node["metadata"]["finalizers"] = ["karpenter.sh/termination"]
    return NODE


def replica_of_a_killed_run(world):
    running.node(world)
    deployment, replica_set = running.deployment(world, replicas=2, ready=2)
    deployment["metadata"]["labels"] = {"kubectl-unstick/extra-replica": "a-node-that-has-gone"}
    for name in ("web-1-a", "web-1-b"):
        running.pod(world, replica_set, name, ready=True)
    return "deploy web -n shop"
