"""No false all-clear for a named workload, and no false alarm from `scan`."""

import pytest

from kubectl_unstick.model.findings import State
from support import memory_states, objects
from support import memory_workloads as given
from support.memory import ago, causes, is_blocked, risks, steps


@pytest.fixture(autouse=True)
def node(world):
    return given.node(world)


@pytest.mark.parametrize("kind", ["Deployment", "ReplicaSet", "StatefulSet"])
def test_healthy_workload_is_not_stuck(world, kind):
    plan = world.plan(given.workload(world, kind, replicas=2, ready=2))

    assert "2 of 2" in plan.result


@pytest.mark.parametrize(
    ("state", "cause", "blocked"),
    [
        ({"waiting": "CrashLoopBackOff"}, "container-failing", True),
        ({"waiting": "ImagePullBackOff", "age": 1}, "container-failing", True),
        ({"waiting": "ContainerCreating", "age": 5}, "starting", False),
        ({"waiting": "ContainerCreating"}, "unexplained", True),
        ({"node": "gone"}, "node-not-ready", True),
    ],
)
def test_ailment_counts_only_for_a_named_workload(world, state, cause, blocked):
    deployment, replica_set = given.deployment(world)
    pod = given.pod(world, replica_set, **state)
    world.add(objects.warning(pod, "Odd", "something odd"))

    for target in (deployment, replica_set, pod):
        plan = world.plan(target)
        assert (causes(plan)[-1], is_blocked(plan), steps(plan)) == (cause, blocked, [])
        assert "something odd" in " ".join(plan.chain[-1].evidence)
    assert world.scan() == []


def test_pod_that_waits_for_capacity_quotes_the_scheduler(world):
    plan = world.plan(given.unschedulable(given.pod(world, None)))

    assert causes(plan) == ["unschedulable"]
    assert "0/3 nodes" in plan.findings[0].evidence[0]
    assert world.scan() == []


@pytest.mark.parametrize(
    ("reason", "waits"), [("ReplicaSetUpdated", True), ("ProgressDeadlineExceeded", False)]
)
def test_rollout_with_slow_pods_waits_while_it_makes_progress(world, reason, waits):
    status = {"conditions": [{"type": "Progressing", "reason": reason}]}
    deployment, replica_set = given.deployment(world, replicas=3, ready=2, status=status)
    given.pod(world, replica_set, age=200)

    plan = world.plan(deployment)

    assert not plan.result
    assert all(each.state is State.WAITING for each in plan.chain) == waits


def test_old_pod_that_has_only_just_overrun_its_grace_period_is_no_alarm(world):
    _, replica_set = given.deployment(world)
    old = given.pod(world, replica_set)
    old["metadata"].update(deletionTimestamp=ago(2), deletionGracePeriodSeconds=30)

    assert world.scan() == []


def test_workload_with_no_pod_to_blame_shows_its_conditions(world):
    status = {"conditions": [{"type": "Available", "status": "False", "message": "too few"}]}

    plan = world.plan(given.deployment(world, status=status)[0])

    assert (causes(plan), is_blocked(plan)) == (["unexplained"], True)
    assert "too few" in plan.findings[0].evidence[0]


def test_unread_pods_are_no_all_clear(world):
    world.forbid("pods")

    assert is_blocked(world.plan(given.deployment(world)[0]))
    assert ("pods", "shop") in world.unread


def test_paused_rollout(world):
    deployment, _ = given.deployment(world, ready=1, status={"updatedReplicas": 0}, paused=True)

    assert causes(world.plan(deployment))[-1] == "rollout-paused"
    assert world.scan() == []


def test_daemon_set_leads_to_its_pod(world):
    counts = {"desiredNumberScheduled": 2, "currentNumberScheduled": 2, "numberReady": 1}
    agent = given.workload(world, "DaemonSet", status=counts)
    given.pod(world, agent, waiting="CrashLoopBackOff")

    assert causes(world.plan(agent)) == ["not-ready", "container-failing"]


@pytest.mark.parametrize(
    ("status", "found"),
    [
        ({"conditions": [{"type": "Complete", "status": "True"}]}, []),
        ({"active": 1, "ready": 1}, []),
        ({"conditions": [{"type": "Failed", "status": "True"}]}, ["failed"]),
    ],
)
def test_job(world, status, found):
    assert causes(world.plan(world.add(objects.job("once", "shop"), **status))) == found
    assert world.scan() == []


def test_crash_loop_of_one_pod_does_not_stop_the_fix_for_another(world):
    deployment, replica_set = given.deployment(world, replicas=2)
    given.pod(world, replica_set, waiting="CrashLoopBackOff")
    held = memory_states.deleted(given.pod(world, replica_set, "web-1-b"))
    held["metadata"]["finalizers"] = [objects.finalizer("shop")]

    plan = world.plan(deployment)

    assert not is_blocked(plan)
    assert steps(plan) == [("remove-finalizers", "web-1-b")]
    # The same step needs no risk when the pod itself is named.
    assert risks(plan) == {"in-use"}


@pytest.mark.parametrize("deleting", [False, True])
def test_claim_that_is_missing_or_terminating_is_only_named(world, deleting):
    if deleting:
        memory_states.claim(world, "Bound", deleting=True)

    plan = world.plan(given.unschedulable(given.pod(world, None, claim="data")))

    assert causes(plan)[-1] == ("claim-deleting" if deleting else "claim-missing")
    assert steps(plan) == []


def test_kind_with_no_check_shows_the_conditions_that_look_wrong(world):
    states = {"Ready": "False", "Synced": "True", "Degraded": "True", "Reconciling": "False"}
    conditions = [{"type": name, "status": value} for name, value in states.items()]
    widget = world.add(
        objects.instance(memory_states.crd(world), "one", "shop"), conditions=conditions
    )

    plan = world.plan(widget)

    assert "not stuck" not in plan.result
    assert [name for name in states if name in " ".join(plan.notes)] == ["Ready", "Degraded"]


@pytest.mark.parametrize(("kind", "needs"), [("ConfigMap", set()), ("Pod", {"in-use"})])
def test_lost_delete_is_sent_again(world, kind, needs):
    plan = world.plan(world.add(objects.manifest(kind, "half", "shop"), deleting=True))

    assert (causes(plan), steps(plan)) == (["lost-delete"], [("delete", "half")])
    assert risks(plan) == needs
    assert world.scan() == ["half"]


def test_requests_of_a_scan_do_not_grow_with_unwell_workloads(world):
    def requests_with(names):
        for name in names:
            _, replica_set = given.deployment(world, name)
            given.pod(world, replica_set, f"{name}-1-a", waiting="CrashLoopBackOff", claim="data")
        world.requests.clear()
        assert world.scan() == []
        return len(world.requests)

    assert requests_with("ab") == requests_with(f"app{number}" for number in range(40))
