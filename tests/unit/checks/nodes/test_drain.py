"""What blocks a drain, and when a second replica is safe."""

import pytest

from kubectl_unstick.model.errors import CannotTellError
from kubectl_unstick.safety.extra_replica import LABEL
from support import memory_states, objects
from support import memory_workloads as given
from support.memory import ago, causes, is_blocked, ready_steps, risks, steps, written

MOVE = [("add-replica", "web"), ("evict", "web-1-a"), ("drop-replica", "web")]
KARPENTER = {"taints": [{"key": "karpenter.sh/disrupted"}]}


@pytest.fixture
def node(world):
    return given.node(world, unschedulable=True)


def lone(world, pod=None, **spec):
    deployment, replica_set = given.deployment(world, ready=1, **spec)
    return deployment, replica_set, given.pod(world, replica_set, **{"ready": True, **(pod or {})})


@pytest.mark.parametrize(
    "spec",
    [{"unschedulable": True}, {"taints": [{"key": "ToBeDeletedByClusterAutoscaler"}]}, KARPENTER],
)
def test_lone_replica_is_moved(world, spec):
    lone(world)
    given.budget(world)

    plan = world.plan(given.node(world, **spec))

    assert (steps(plan), ready_steps(plan), risks(plan)) == (MOVE, MOVE[:1], {"in-use"})
    assert world.scan() == ["n1"]


def test_node_that_nobody_drains_is_left_alone(world):
    lone(world)
    given.budget(world)

    assert world.plan(given.node(world)).result
    assert world.scan() == []


def test_merely_cordoned_node_is_not_stuck(world, node):
    lone(world)
    given.budget(world, healthy=2, expected=2)
    given.budget(world, "selects-nothing", selector=None)
    agent = given.workload(world, "DaemonSet", "agent")
    given.pod(world, agent, "agent-a", ready=True)
    given.budget(world, "agent", selector=agent["spec"]["selector"])

    assert world.plan(node).result
    assert world.scan() == []


@pytest.mark.parametrize(
    "obstacle",
    ["maxUnavailable", "100%", "claim", "autoscaler", "unread", "operator", "Recreate", "two"],
)
def test_no_second_replica_where_it_cannot_help_or_may_harm(world, node, obstacle):
    deployment, _, _ = lone(world, {"claim": "data"} if obstacle == "claim" else None)
    memory_states.bound(world)
    rules = {"maxUnavailable": {"maxUnavailable": 0}, "100%": {"minAvailable": "100%"}}
    given.budget(world, **rules.get(obstacle, {}))
    if obstacle == "autoscaler":
        spec = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}}
        world.add(objects.manifest("HorizontalPodAutoscaler", "web", "shop", spec=spec))
    if obstacle == "unread":
        world.forbid("horizontalpodautoscalers")
    if obstacle == "operator":
        owner = world.add(objects.manifest("ConfigMap", "operator", "shop"))
        deployment["metadata"]["ownerReferences"] = given.controlled_by(owner)
    changes = {"Recreate": {"strategy": {"type": "Recreate"}}, "two": {"replicas": 2}}
    deployment["spec"].update(changes.get(obstacle, {}))

    plan = world.plan(node)

    assert causes(plan) == ["drain", "disruption-budget", "budgeted-pod"]
    assert (is_blocked(plan), steps(plan)) == (True, [])


@pytest.mark.parametrize(
    ("budget", "planned"),
    [
        ({"healthy": 0}, [("delete", "web-1-a")]),
        ({"healthy": 0, "unhealthyPodEvictionPolicy": "AlwaysAllow"}, []),
        ({"healthy": 1, "expected": 2}, []),
    ],
)
def test_unready_pod_is_deleted_only_if_it_blocks_itself(world, node, budget, planned):
    lone(world, {"ready": False, "waiting": "CrashLoopBackOff"})
    given.budget(world, **budget)

    plan = world.plan(node)

    assert (steps(plan), bool(plan.result)) == (planned, not planned)


def test_unready_pod_that_nothing_would_replace_is_kept(world, node):
    given.pod(world, None, waiting="CrashLoopBackOff", labels={"app": "web"})
    given.budget(world, healthy=0)

    assert is_blocked(world.plan(node))


def test_pod_that_comes_back_on_the_node_is_not_deleted_again(world, node):
    _, replica_set, first = lone(world, {"ready": False, "waiting": "CrashLoopBackOff"})
    given.budget(world, healthy=0)
    world.applied(world.plan(node))
    world.remove(first)
    given.pod(world, replica_set, "web-1-b", waiting="CrashLoopBackOff", age=0)

    assert is_blocked(world.plan(node))


@pytest.mark.parametrize(
    ("waiting", "stuck"), [("ContainerCreating", []), ("CrashLoopBackOff", ["n1"])]
)
def test_drain_waits_for_a_replacement_only_while_that_is_starting(world, node, waiting, stuck):
    _, replica_set, _ = lone(world)
    given.node(world, "n2")
    given.pod(world, replica_set, "web-1-b", waiting=waiting, age=100, node="n2")
    closed = {"type": "DisruptionAllowed", "lastTransitionTime": ago(100)}
    given.budget(world, expected=2)["status"]["conditions"] = [closed]

    world.command("why node n1", 3 if stuck else 5)
    assert world.scan() == stuck


@pytest.mark.parametrize(
    ("spec", "value", "blocks"),
    [
        (KARPENTER, "true", True),
        (KARPENTER, "2h", True),
        (KARPENTER, "30m", False),
        (KARPENTER, "false", False),
        ({"unschedulable": True}, "true", False),
    ],
)
def test_do_not_disrupt_holds_only_karpenter(world, spec, value, blocks):
    _, _, pod = lone(world)
    pod["metadata"]["annotations"] = {"karpenter.sh/do-not-disrupt": value}
    pod["status"]["startTime"] = ago(3600)

    assert ("do-not-disrupt" in causes(world.plan(given.node(world, **spec)))) == blocks


def test_deleting_node_is_drained_before_its_finalizer_is_forced(world):
    lone(world)
    given.budget(world)
    world.add(objects.workload("Deployment", "karpenter", "karpenter"), readyReplicas=1)
    node = memory_states.deleted(given.node(world, **KARPENTER))
    node["metadata"]["finalizers"] = ["karpenter.sh/termination"]

    assert steps(world.plan(node)) == MOVE


@pytest.mark.parametrize(("second_is_ready", "now"), [(False, []), (True, MOVE[1:2])])
def test_first_replica_is_evicted_only_once_the_second_is_ready(world, node, second_is_ready, now):
    deployment, replica_set, _ = lone(world)
    deployment["metadata"]["labels"] = {LABEL: node["metadata"]["uid"]}
    deployment["spec"]["replicas"] = 2
    given.node(world, "n2")
    given.pod(world, replica_set, "web-1-b", second_is_ready, node="n2")
    # Even a budget that would allow it does not hurry us.
    given.budget(world, desired=0)

    assert ready_steps(world.plan(node)) == now


@pytest.mark.parametrize(("replicas", "count"), [(2, {"spec.replicas": 1}), (5, {})])
def test_replica_of_a_killed_run_is_found_and_a_later_count_stays(world, replicas, count):
    given.node(world)
    deployment, _, _ = lone(world)
    deployment["metadata"]["labels"] = {LABEL: "a-node-that-has-gone"}
    deployment["spec"]["replicas"] = replicas

    plan = world.plan(deployment)

    assert written(plan, "drop-replica") == {**count, f"metadata.labels.{LABEL}": None}
    assert bool(plan.also_deleted) == bool(count)
    assert world.scan() == ["web"]


@pytest.mark.parametrize("plural", ["pods", "poddisruptionbudgets"])
def test_what_is_unread_is_no_all_clear(world, node, plural):
    lone(world)
    world.forbid(plural)

    with pytest.raises(CannotTellError):
        world.plan(node)


def test_node_that_is_not_ready_counts_only_when_named(world):
    assert causes(world.plan(given.node(world, ready="Unknown"))) == ["node-not-ready"]
    assert world.scan() == []
