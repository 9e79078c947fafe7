"""When deleting a StatefulSet's pod helps, and when the same pod would come back."""

import time

import pytest

from support import memory_workloads as given
from support import objects
from support.memory import causes, is_blocked, ready_steps, risks, steps

REVISION = "controller-revision-hash"


def stateful_set(world, **spec):
    given.node(world)
    status = {"currentRevision": "v1", "updateRevision": "v3", "currentReplicas": 2}
    fields = {
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": 0}},
        **spec,
    }
    return given.workload(world, "StatefulSet", "db", 3, 2, status=status, **fields)


def pod(world, owner, ordinal, revision, waiting="CrashLoopBackOff", **more):
    return given.pod(
        world, owner, f"db-{ordinal}", waiting=waiting, labels={REVISION: revision}, **more
    )


def test_only_the_first_outdated_pod_is_deleted(world):
    db = stateful_set(world)
    for ordinal in (2, 1):
        pod(world, db, ordinal, "v2")

    plan = world.plan(db)

    assert (steps(plan), risks(plan), is_blocked(plan)) == ([("delete", "db-1")], {"in-use"}, False)
    assert world.scan() == ["db"]


def test_named_pod_is_never_deleted(world):
    plan = world.plan(pod(world, stateful_set(world), 2, "v2"))

    assert (causes(plan), steps(plan)) == (["outdated-pod"], [])


@pytest.mark.parametrize(
    ("revisions", "spec"),
    [
        ({2: "v3"}, {}),
        ({0: "v1", 2: "v3"}, {}),
        ({2: "v2"}, {"podManagementPolicy": "Parallel"}),
        ({0: "v1"}, {"updateStrategy": {"rollingUpdate": {"partition": 2}}}),
        ({0: "v1"}, {"updateStrategy": {"type": "RollingUpdate"}}),
    ],
    ids=["newest", "newest fails too", "parallel", "partition", "implied partition"],
)
def test_nothing_is_written_where_it_would_not_help(world, revisions, spec):
    db = stateful_set(world, **spec)
    for ordinal, revision in revisions.items():
        pod(world, db, ordinal, revision)

    plan = world.plan(db)

    assert (steps(plan), is_blocked(plan)) == ([], True)
    assert world.scan() == []


@pytest.mark.parametrize(("image", "helps"), [("app.invalid/app", False), ("mended", True)])
def test_new_revision_must_change_a_bad_image(world, image, helps):
    db = stateful_set(world, pod=objects.pod_spec(containers=[{"name": "app", "image": image}]))
    pod(world, db, 2, "v2", "ImagePullBackOff")

    assert bool(steps(world.plan(db))) == helps


def test_pod_on_a_dead_node_is_not_taken_for_a_wedge(world):
    db = stateful_set(world)
    given.node(world, "n2", "Unknown")
    pod(world, db, 2, "v2", node="n2")

    assert steps(world.plan(db)) == []


@pytest.mark.parametrize(("waiting", "freed"), [(None, True), ("CrashLoopBackOff", False)])
def test_goal_is_a_new_pod_that_does_not_fail(world, waiting, freed):
    db = stateful_set(world)
    old = pod(world, db, 2, "v2")
    world.applied(world.plan(db))
    world.remove(old)
    assert not world.plan(db).result

    pod(world, db, 2, "v3", waiting, age=0)["metadata"]["uid"] = "new"

    assert bool(world.plan(db).result) == freed


def test_on_delete_replaces_its_outdated_pods_one_at_a_time(world):
    db = stateful_set(world, updateStrategy={"type": "OnDelete"})
    first, _ = (pod(world, db, ordinal, "v1") for ordinal in (0, 1))
    plan = world.plan(db)
    assert (len(steps(plan)), ready_steps(plan)) == (2, [("delete", "db-0")])

    world.earlier = world.earlier.plus(plan.steps[:1], time.time())
    world.remove(first)
    pod(world, db, 0, "v3", "ContainerCreating", age=0)["metadata"]["uid"] = "new"
    assert (steps(world.plan(db)), ready_steps(world.plan(db))) == ([("delete", "db-1")], [])

    pod(world, db, 0, "v3", age=0)["metadata"]["uid"] = "new"
    assert (steps(world.plan(db)), is_blocked(world.plan(db))) == ([], True)


def test_daemon_set_on_delete(world):
    given.node(world)
    status = {"desiredNumberScheduled": 1, "currentNumberScheduled": 1}
    agent = given.workload(world, "DaemonSet", status=status, updateStrategy={"type": "OnDelete"})
    agent["metadata"]["annotations"] = {"deprecated.daemonset.template.generation": "2"}
    given.pod(world, agent, waiting="CrashLoopBackOff", labels={"pod-template-generation": "1"})

    assert steps(world.plan(agent)) == [("delete", "web-1-a")]


@pytest.mark.parametrize(
    ("wanted", "unready", "deleted"),
    [(0, (0, 1, 2), [2, 1]), (2, (0, 1, 2), [2]), (0, (2,), []), (0, (0, 1), [])],
)
def test_scale_down_goes_from_the_highest_pod_and_never_past_a_ready_one(
    world, wanted, unready, deleted
):
    db = stateful_set(world)
    db["spec"]["replicas"] = wanted
    for ordinal in unready:
        pod(world, db, ordinal, "v3")

    plan = world.plan(db)

    assert not plan.result
    assert sorted(steps(plan), reverse=True) == [("delete", f"db-{each}") for each in deleted]
    assert ready_steps(plan) == [("delete", "db-2")][: len(deleted)]
