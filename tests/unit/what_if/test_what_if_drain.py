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
    assert answer["commands"][-1].endswith("--force --ignore-daemonsets --delete-emptydir-data")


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


def test_a_flag_that_kubectl_would_ask_for_is_named(world):
    web(world)
    running.pod(world, running.workload(world, "DaemonSet", "agent"), "agent-a", ready=True)

    assert "We assume --ignore-daemonsets:" in ask(world, "drain n1", 0)["notes"][0]
    assert len(ask(world, "drain n1 --ignore-daemonsets", 0)["notes"]) == 1


@pytest.mark.parametrize(
    ("flags", "hangs"),
    [
        ("--chunk-size=5 --timeout=0s --dry-run=server", {"web", "lone", "n1"}),
        ("--force", {"web", "n1"}),
        ("--disable-eviction", {"lone", "n1"}),
        ("--pod-selector app=web", {"web", "n1"}),
        ("--grace-period 0", {"web", "lone"}),
        ("--force --disable-eviction --skip-wait-for-delete-timeout=5", set()),
    ],
)
def test_flags_of_a_drain_are_honoured(world, flags, hangs):
    web(world)
    running.budget(world, maxUnavailable=0)
    running.pod(world, None, "lone", ready=True, labels={"app": "other"})
    running.node(world, ready="Unknown")

    answer = ask(world, f"drain n1 {flags}", 3 if hangs else 0)

    assert set(answer["hangs"]) == hangs
    assert answer["destroyed"] == ({"lone": "bare-pod"} if "--force" in flags else {})


def test_the_way_keeps_the_flags(world):
    web(world)
    running.budget(world, maxUnavailable=0)

    command = ask(world, "drain n1 --pod-selector app=web --grace-period 9", 3)["commands"][-1]

    assert command.endswith("n1 --grace-period=9 --pod-selector=app=web --ignore-daemonsets")


@pytest.mark.parametrize("line", ["drain n1 --cascade=orphan", "delete pod a --pod-selector=b"])
def test_a_flag_of_another_verb_is_refused(world, line):
    assert "does not apply to what-if" in world.command(f"what-if {line}", 2).stderr


def test_a_forced_pod_does_not_wait_for_its_dead_node(world):
    web(world)
    running.node(world, ready="Unknown")

    ask(world, "delete pod web-1-a -n shop --now --wait=false", 3)
    ask(world, "delete pod web-1-a -n shop --force --grace-period=0", 0)
    ask(world, "delete deployment web -n shop --force --grace-period=0", 3)


def test_a_field_selector_chooses_what_is_deleted(world):
    running.pod(world, web(world), "web-1-b", node="n2")

    targets = ask(world, "delete pods -A --field-selector spec.nodeName=n2", 0)["targets"]

    assert [each["name"] for each in targets] == ["web-1-b"]
