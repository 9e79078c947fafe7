"""A Bound claim that a pod cannot mount."""

import pytest

from kubectl_unstick.model.errors import CannotTellError, NotApplicableError
from support import memory_states as given
from support import memory_workloads as running
from support.memory import causes, is_blocked, risks, steps

ZONE = "topology.kubernetes.io/zone"


def pinned_to(world, key, value, field="matchExpressions"):
    running.node(world, labels={ZONE: "a"})
    terms = [{field: [{"key": key, "operator": "In", "values": [value]}]}]
    affinity = {"required": {"nodeSelectorTerms": terms}}
    return given.bound(world, policy="Delete", nodeAffinity=affinity)[0]


def waiting_pod(world, owner=None):
    return running.unschedulable(running.pod(world, owner, "db-0", claim="data"))


@pytest.mark.parametrize(
    ("pin", "held_by", "removable"),
    [
        (("kubernetes.io/hostname", "n2"), "node n2", True),
        (("topology.topolvm.io/node", "n2"), "node n2", True),
        (("metadata.name", "n2", "matchFields"), "node n2", True),
        ((ZONE, "b"), "zone b", False),
        # The node is there, and has only lost its label.
        (("openebs.io/nodename", "n1"), "label openebs.io/nodename = n1", False),
    ],
)
def test_place_that_has_gone_is_named(world, pin, held_by, removable):
    claim, pod = pinned_to(world, *pin), waiting_pod(world)

    for target in (claim, pod):
        plan = world.plan(target)
        (root,) = (each for each in plan.chain if each.cause.slug == "volume-pinned")
        assert (root.held_by, steps(plan)) == (held_by, [])
        assert ("--remove" in " ".join(root.advice)) == removable
    assert world.scan() == ["db-0"]
    if not removable:
        with pytest.raises(NotApplicableError):
            world.plan(claim, remove=True)


@pytest.mark.parametrize("pin", [(ZONE, "a"), ("kubernetes.io/hostname", "n1")])
def test_pod_that_only_waits_for_capacity_is_not_blamed_on_its_volume(world, pin):
    pinned_to(world, *pin)

    assert causes(world.plan(waiting_pod(world))) == ["unschedulable"]
    assert world.scan() == []


def test_empty_zone_harms_no_claim_that_no_pod_wants(world):
    assert world.plan(pinned_to(world, ZONE, "b")).result


def test_remove_retains_first_and_deletes_the_claim_before_its_pod(world):
    claim = pinned_to(world, "kubernetes.io/hostname", "n2")
    waiting_pod(world, running.workload(world, "StatefulSet", "db"))

    plan = world.plan(claim, remove=True)

    assert steps(plan) == [("retain", "disk"), ("delete", "data"), ("delete", "db-0")]
    assert risks(plan) == {"data-loss", "in-use"}


def test_nodes_that_are_unread_have_not_gone(world):
    claim = pinned_to(world, "kubernetes.io/hostname", "n2")
    world.forbid("nodes")

    assert "volume-pinned" not in causes(world.plan(waiting_pod(world)))
    with pytest.raises(CannotTellError):
        world.plan(claim, remove=True)


@pytest.mark.parametrize(
    ("modes", "ready", "cause"),
    [
        (["ReadWriteOnce"], "True", "multi-attach"),
        (["ReadWriteOnce"], "Unknown", "node-down"),
        (["ReadWriteMany"], "True", "unexplained"),
    ],
)
def test_disk_that_a_pod_holds_elsewhere_is_left_alone(world, modes, ready, cause):
    given.bound(world, accessModes=modes)
    running.node(world, ready=ready)
    running.node(world, "n2")
    given.attachment(world)
    running.pod(world, None, "old", ready=True, claim="data")

    plan = world.plan(running.pod(world, None, "new", claim="data", node="n2"))

    assert (causes(plan)[-1], is_blocked(plan), steps(plan)) == (cause, True, [])


def test_attach_error_is_reached_from_the_pod(world):
    given.bound(world)
    running.node(world)
    given.attachment(world, attached=False, attachError={"message": "too many disks"})

    assert causes(world.plan(running.pod(world, None, claim="data")))[-1] == "attach-error"


def test_free_volume_on_a_node_that_has_gone_explains_a_pending_claim(world):
    given.storage_class(world, "kubernetes.io/no-provisioner", "WaitForFirstConsumer")
    terms = [{"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]}]
    given.volume(world, "Available", nodeAffinity={"required": {"nodeSelectorTerms": terms}})
    claim = given.claim(world, "Pending")
    assert world.plan(claim).result

    waiting_pod(world)

    assert causes(world.plan(claim)) == ["volume-pinned"]


def test_consumer_that_waits_for_capacity_counts_only_for_a_named_claim(world):
    given.storage_class(world, mode="WaitForFirstConsumer")
    waiting_pod(world)

    assert causes(world.plan(given.claim(world, "Pending"))) == ["unschedulable"]
    assert world.scan() == []
