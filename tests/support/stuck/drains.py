"""Nodes that cannot be drained or deleted."""

from support import memory_states as given
from support import memory_workloads as running
from support import objects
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


def _stopping(world, left, grace, **spec):
    """Pod app, with `left` seconds of its grace period to go. Its container runs."""
    pod = running.pod(world, None, "app", ready=True, terminationGracePeriodSeconds=grace, **spec)
    pod["metadata"].update(deletionTimestamp=ago(-left), deletionGracePeriodSeconds=grace)
    pod["status"]["containerStatuses"] = [{"name": "app", "state": {"running": {}}}]
    return pod


def eviction_refused(world):
    _cordoned(world)
    said = 'admission webhook "cleaner.example" denied the request: its operator will move it'
    world.refuse("POST", "pods", 429, said)
    return NODE


def bare_pod_and_scratch_data(world):
    volumes = [{"name": "spool", "emptyDir": {}}]
    _cordoned(world, ready=False, waiting="CrashLoopBackOff", volumes=volumes)
    running.budget(world, healthy=0)
    running.pod(world, None, "bare", ready=True)
    return NODE


def budget_cannot_count(world):
    _cordoned(world)
    running.budget(world, healthy=0, expected=0, desired=0, maxUnavailable=1)
    return NODE


def budget_lets_one_go_at_a_time(world):
    running.node(world, unschedulable=True)
    _, replica_set = running.deployment(world, replicas=2, ready=2)
    for name in ("web-1-a", "web-1-b"):
        running.pod(world, replica_set, name, ready=True)
    running.budget(world, healthy=2, expected=2)
    return NODE


def budget_spent_by_a_sibling(world):
    running.node(world, unschedulable=True)
    running.node(world, "n2")
    _, replica_set = running.deployment(world, replicas=2, ready=1)
    running.pod(world, replica_set, ready=True)
    sibling = running.pod(world, replica_set, "web-1-b", node="n2")
    sibling["status"]["phase"] = "Running"
    world.add(objects.warning(sibling, "Unhealthy", "Readiness probe failed: status 503"))
    running.budget(world, expected=2, maxUnavailable=1)
    return NODE


def hook_in_a_long_grace_period(world):
    running.node(world, unschedulable=True)
    pod = _stopping(world, 82800, 86400)
    pod["spec"]["containers"][0]["lifecycle"] = {"preStop": {"exec": {"command": ["/bin/flush"]}}}
    return NODE


def dead_node_with_pods(world):
    running.node(world, ready="Unknown")
    for name in ("db-0", "db-1"):
        pod = running.pod(world, None, name, ready=True)
        pod["metadata"].update(deletionTimestamp=ago(600), deletionGracePeriodSeconds=30)
    return NODE


def unready_node_that_answers(world):
    running.node(world, ready="False")
    spec = {"leaseDurationSeconds": 40, "renewTime": ago(5)}
    world.add(objects.manifest("Lease", "n1", "kube-node-lease", spec=spec))
    _stopping(world, -600, 30)
    return "pod app -n shop"


def network_plugin_fails(world):
    running.node(world)
    for name in ("agent", "calico-node"):
        owner = running.workload(world, "DaemonSet", name)
        running.pod(world, owner, f"{name}-a", ready=True)
    said = 'failed to destroy network for sandbox: plugin type=\\"calico\\" failed: Unauthorized'
    event = objects.warning(_stopping(world, -600, 30), "FailedKillPod", said)
    world.add({**event, "lastTimestamp": ago(5)})
    return "pod app -n shop"
