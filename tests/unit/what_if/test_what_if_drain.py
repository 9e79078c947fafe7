"""`what-if drain`, before the cordon."""

import json

import pytest

from support import memory_states as given
from support import memory_workloads as running
from support import objects
from support.memory_what_if import ask

HERE = {"key": "kubernetes.io/hostname", "operator": "In", "values": ["n1"]}
REQUIRED = {"nodeSelectorTerms": [{"matchExpressions": [HERE]}]}


def web(world, **spec):
    for name in ("n1", "n2"):
        running.node(world, name, labels={"pool": "a"})
    _, replicas = running.deployment(world, ready=1)
    running.pod(world, replicas, ready=True, **spec)
    return replicas


def test_a_node_that_can_be_drained_says_what_was_not_checked(world):
    web(world, nodeSelector={"pool": "a"})

    assert "Capacity is not checked" in ask(world, "drain n1", 0)["notes"][-1]


def test_each_node_gets_its_own_answer(world):
    web(world)
    running.budget(world, maxUnavailable=0)

    assert ask(world, "drain node/n1", 3)["hangs"] == {"web": "disruption-budget"}
    answers = json.loads(world.command("what-if drain --all -o json", 3).stdout)["whatIf"]
    assert [each["exitCode"] for each in answers] == [3, 0]


def test_a_lone_replica_can_be_moved_first(world):
    web(world)
    running.budget(world)

    commands = ask(world, "drain n1", 3)["commands"]

    assert [each.split()[1] for each in commands] == ["cordon", "unstick", "drain"]


def test_a_bare_pod_and_its_scratch_data(world):
    running.node(world)
    volumes = [{"name": "cache", "emptyDir": {}}, {"name": "shm", "emptyDir": {"medium": "Memory"}}]
    running.pod(world, None, "lone", ready=True, volumes=volumes)

    answer = ask(world, "drain n1", 4)

    assert answer["destroyed in full"][0]["detail"].count("emptyDir cache goes") == 1
    assert answer["hangs"] == {"lone": "bare-pod"}
    assert answer["commands"][-1].endswith("--delete-emptydir-data --force")


@pytest.mark.parametrize(
    "spec",
    [
        {"nodeSelector": {"kubernetes.io/hostname": "n1"}},
        {
            "affinity": {
                "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": REQUIRED}
            }
        },
        {"claim": "data"},
    ],
)
def test_a_pod_that_is_pinned(world, spec):
    given.bound(world, nodeAffinity={"required": REQUIRED})
    web(world, **spec)

    assert ask(world, "drain n1", 3)["breaks"] == {"web-1-a": "pinned-to-node"}


def test_a_service_that_loses_its_last_ready_pod(world):
    replicas = web(world)
    world.add(objects.manifest("Service", "front", "shop", spec={"selector": {"app": "web"}}))
    other = running.pod(world, replicas, "web-1-b", node="n2")

    assert ask(world, "drain n1", 3)["breaks"] == {"front": "last-ready-pod"}
    other["status"]["conditions"][0]["status"] = "True"
    ask(world, "drain n1", 0)


def test_a_dead_node_stops_no_pod(world):
    web(world)
    running.node(world, ready="Unknown")

    assert ask(world, "drain n1", 3)["hangs"] == {"n1": "node-down"}


@pytest.mark.parametrize("unread", ["pods", "poddisruptionbudgets", "services"])
def test_unread_is_not_fine(world, unread):
    web(world)
    world.forbid(unread)

    ask(world, "drain n1", 5)


def test_an_eviction_that_a_webhook_sees_and_we_may_not_try(world):
    web(world)
    world.add(objects.webhooks("guard", "shop", "pods/eviction", ["CREATE"]))
    world.forbid("pods", "POST")

    ask(world, "drain n1", 5)


def test_the_usual_flags_of_a_drain_can_be_pasted_and_accept_no_loss(world):
    web(world, volumes=[{"name": "scratch", "emptyDir": {}}])

    ask(world, "drain n1 --ignore-daemonsets --delete-emptydir-data", 4)
