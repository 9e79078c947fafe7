"""Cost grows no faster than the job. Lines of the product are counted, so no clock is needed."""

import sys

import pytest

from support import memory_states as given
from support import memory_workloads as workloads
from support import objects
from support.memory import Memory
from support.memory_states import NAMESPACE
from support.plugin import PROJECT

SOURCE = str(PROJECT / "kubectl_unstick")


def finalizers_and_bindings(world, name):
    given.held(world, name, finalizers=[f"{name}.example.org/cleanup"])
    rules = [{"apiGroups": [f"{name}.example.net"], "resources": ["*"], "verbs": ["*"]}]
    world.add(objects.manifest("Role", name, NAMESPACE, rules=rules))
    binding = {
        "roleRef": {"kind": "Role", "name": name},
        "subjects": [{"kind": "ServiceAccount", "name": name}],
    }
    world.add(objects.manifest("RoleBinding", name, NAMESPACE, **binding))


def _bound(world, name, deleting=False):
    claim = given.claim(world, "Bound", name, deleting, volumeName=name)
    reference = given.claim_ref(name, claim["metadata"]["uid"])
    return given.volume(world, "Bound", name, "Delete", claimRef=reference)


def claims_of_finished_pods(world, name):
    _bound(world, name, deleting=True)
    world.add(objects.pod(name, NAMESPACE, "n1", name), phase="Succeeded")


def deleted_volumes(world, name):
    given.deleted(_bound(world, name))


def claims_beside_their_old_volumes(world, name):
    given.claim(world, "Pending", name)
    given.volume(world, "Released", name, claimRef=given.claim_ref(name))


def claims_that_no_volume_fits(world, name):
    given.claim(world, "Pending", name)
    given.volume(world, "Available", name, capacity={"storage": "1Mi"})


def owners_with_dependents(world, name):
    owner = given.held(world, name, finalizers=["foregroundDeletion"])
    given.held(world, f"{name}-part", ownerReferences=objects.owned_by(owner))


def terminating_namespaces(world, name):
    namespace = objects.namespace(name, spec={"finalizers": ["kubernetes"]})
    world.add(namespace, deleting=True, phase="Terminating")
    world.add(objects.held("notes", name), deleting=True)


def pods_on_dead_nodes(world, name):
    workloads.node(world, name, ready="Unknown")
    pod = objects.pod(name, NAMESPACE, name)
    pod["metadata"]["deletionGracePeriodSeconds"] = 1
    world.add(pod, deleting=True, phase="Running")


def refused_deployments(world, name):
    workloads.refused(world, name, "exceeded quota: small")


def pods_without_their_claims(world, name):
    workloads.pod(world, workloads.deployment(world, name)[1], name, claim=name)


def budgets_of_a_drain(world, name):
    workloads.node(world, unschedulable=True)
    replica_set = workloads.deployment(world, name, ready=1)[1]
    workloads.pod(world, replica_set, name, ready=True)
    workloads.budget(world, name, selector={"matchLabels": {"app": name}})


def lines_of_a_scan(add, size):
    world, count = Memory(), 0
    workloads.node(world)
    given.storage_class(world)
    for number in range(size):
        add(world, f"x{size}n{number}")  # A name from an earlier size would be in a cache.

    def in_source(*_):
        nonlocal count
        count += 1
        return in_source

    sys.settrace(lambda frame, *_: in_source if SOURCE in frame.f_code.co_filename else None)
    try:
        assert world.scan()
    finally:
        sys.settrace(None)
    return count


@pytest.mark.parametrize(
    "add",
    [
        finalizers_and_bindings,
        claims_of_finished_pods,
        deleted_volumes,
        claims_beside_their_old_volumes,
        claims_that_no_volume_fits,
        owners_with_dependents,
        terminating_namespaces,
        pods_on_dead_nodes,
        refused_deployments,
        pods_without_their_claims,
        budgets_of_a_drain,
    ],
)
def test_each_further_object_costs_the_same(add):
    lines_of_a_scan(add, 1)  # Imports and caches.
    few, more, many = (lines_of_a_scan(add, size) for size in (20, 40, 80))

    assert (many - more) / 40 <= 1.05 * (more - few) / 20
