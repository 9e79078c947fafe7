"""A controller whose pods are refused."""

import pytest

from kubectl_unstick.model.errors import NotApplicableError
from support import memory_workloads as given
from support import objects
from support.memory import ago, causes, is_blocked, risks, steps

DEAD = 'failed calling webhook "hook.shop.example": Post "https://hook.shop.svc:443/": no endpoints'


def webhook(world, service=True):
    if service:
        world.add(objects.manifest("Service", "hook", "shop", spec={"selector": {"app": "hook"}}))
    client = {"service": {"namespace": "shop", "name": "hook"}}
    configuration = objects.webhooks("gate", "shop", "pods", ["CREATE"], client)
    del configuration["webhooks"][0]["namespaceSelector"]
    return world.add(configuration)


@pytest.mark.parametrize(
    ("message", "cause", "held_by"),
    [
        ("is forbidden: exceeded quota: tight, requested: pods=1", "quota", "tight"),
        ("is forbidden: failed quota: tight: must specify cpu", "quota", "tight"),
        ('admission webhook "no.example" denied the request', "live-webhook", "no.example"),
        (
            "ValidatingAdmissionPolicy 'strict' with binding 'b' denied",
            "admission-policy",
            "strict",
        ),
        ('violates PodSecurity "restricted:latest": privileged', "admission-policy", "restricted"),
        ('serviceaccount "app" not found', "write-refused", "serviceaccount/app"),
    ],
)
def test_refusal_is_named_and_quoted(world, message, cause, held_by):
    plan = world.plan(given.refused(world, "web", message))

    root = plan.chain[-1]
    assert (root.cause.slug, root.evidence[0], steps(plan)) == (cause, message, [])
    assert held_by in root.held_by
    assert world.scan() == ["web"]


@pytest.mark.parametrize(("created", "stuck"), [(3000, ["db"]), (10, [])])
def test_event_counts_only_until_a_pod_is_created(world, created, stuck):
    db = given.workload(world, "StatefulSet", "db", 3, status={"replicas": 1})
    world.add(
        {**objects.warning(db, "FailedCreate", "exceeded quota: q"), "lastTimestamp": ago(600)}
    )
    world.add({**objects.warning(db, "SuccessfulCreate", ""), "lastTimestamp": ago(created)})

    assert world.scan() == stuck


def test_only_the_backends_pods_are_exempted(world):
    webhook(world)
    given.refused(world, "hook", DEAD)

    plan = world.plan(given.refused(world, "web", DEAD))

    assert causes(plan) == ["not-ready", "dead-webhook", "not-ready", "webhook-deadlock"]
    assert steps(plan) == [("exempt", "gate"), ("wake", "hook-1"), ("unexempt", "gate")]
    assert risks(plan) == {"webhook"}
    assert "web" not in plan.steps[0].write.expression.replace("webhook", "")


def test_workload_is_not_free_while_the_backend_only_starts(world):
    webhook(world)
    given.node(world)
    given.refused(world, "hook", DEAD)
    web = given.refused(world, "web", DEAD)
    world.applied(world.plan(web))
    backend, replica_set = given.deployment(world, "hook")
    given.pod(world, replica_set, "hook-1-a", age=1)

    assert causes(world.plan(web)) == ["not-ready", "dead-webhook", "not-ready", "starting"]
    assert "free to start" in world.plan(backend).result


def test_once_the_backend_is_ready_the_waiting_controller_is_woken(world):
    webhook(world)
    backend, web = given.refused(world, "hook", DEAD), given.refused(world, "web", DEAD)
    world.applied(world.plan(web), seconds_ago=5)
    backend["status"] = {"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1}

    assert steps(world.plan(web)) == [("wake", "web-1")]


@pytest.mark.parametrize(
    ("replicas", "ready", "last"),
    [(1, 0, "container-failing"), (0, 0, "dead-webhook"), (1, 1, "dead-webhook")],
)
def test_backend_that_is_down_for_another_reason_gets_no_exemption(world, replicas, ready, last):
    webhook(world)
    given.node(world)
    _, replica_set = given.deployment(world, "hook", replicas, ready)
    if replicas > ready:
        given.pod(world, replica_set, waiting="CrashLoopBackOff")

    plan = world.plan(given.refused(world, "web", DEAD))

    assert (causes(plan)[-1], is_blocked(plan), steps(plan)) == (last, True, [])
    assert world.scan() == ["web"]


def test_leftover_webhook_is_removed_only_when_asked(world):
    configuration = webhook(world, service=False)

    for target in (given.refused(world, "web", DEAD), configuration):
        plan = world.plan(target)
        assert steps(plan) == []
        assert "/gate --remove" in " ".join(plan.chain[-1].advice)

    plan = world.plan(configuration, remove=True)
    assert (steps(plan), risks(plan)) == ([("delete", "gate")], {"webhook"})


@pytest.mark.parametrize("other", ["service", "url", "unread"])
def test_remove_needs_proof_that_every_service_has_gone(world, other):
    configuration = webhook(world, service=other == "service")
    if other == "url":
        configuration["webhooks"].append({"name": "b", "clientConfig": {"url": objects.DEAD_URL}})
    if other == "unread":
        world.forbid("services")

    with pytest.raises(NotApplicableError):
        world.plan(configuration, remove=True)
