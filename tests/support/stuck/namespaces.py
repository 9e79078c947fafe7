"""Namespaces that stay Terminating, and what a forced one leaves behind."""

from support import memory_states as given
from support import memory_workloads as running
from support import objects

SHOP = "ns shop"


def _forced_away(world):
    world.remove(objects.namespace("shop"))
    return SHOP


def active(world):
    world.add(objects.namespace("shop"), phase="Active")
    return SHOP


def not_found(world):
    return SHOP


def empty(world):
    given.terminating_namespace(world)
    return SHOP


def held_content(world):
    given.terminating_namespace(world)
    given.held(world)
    return SHOP


def much_held_content(world):
    given.terminating_namespace(world)
    for number in range(12):
        given.held(world, f"settings-{number}")
    given.held(world, "keys", kind="Secret")
    return SHOP


def foreign_spec_finalizer(world):
    given.terminating_namespace(world, spec=["kubernetes", "other.example/keep"])
    return SHOP


def metadata_finalizer(world):
    given.terminating_namespace(world, spec=[], finalizers=["other.example/keep"])
    world.add(objects.manifest("ConfigMap", "plain", "shop"))
    return SHOP


def unread_content(world):
    world.forbid("secrets")
    return foreign_spec_finalizer(world)


def with_a_volume(world):
    given.terminating_namespace(world)
    claim, _ = given.bound(world, policy="Delete")
    given.deleted(claim)
    given.node(world)
    pod = given.pod(world, deleting=True, finalizers=[objects.finalizer("shop")])
    pod["metadata"]["deletionGracePeriodSeconds"] = 0
    return SHOP


def pod_on_a_dead_node(world):
    given.terminating_namespace(world)
    running.node(world, ready="Unknown")
    given.deleted(running.pod(world, None, ready=True))["metadata"][
        "deletionGracePeriodSeconds"
    ] = 30
    return SHOP


def dead_api(world):
    given.dead_api(world, "toys.example")
    return empty(world)


def dead_metrics_api(world):
    given.dead_api(world, "metrics.k8s.io")
    return empty(world)


def corrupt_object(world):
    world.refuse("GET", "secrets", 500, "failed to read a secret", reason="StorageReadError")
    return empty(world)


def leftovers(world):
    world.add(objects.manifest("ConfigMap", "plain", "shop"))
    world.add(objects.workload("Deployment", "web", "shop"))
    return _forced_away(world)


def held_leftover(world):
    given.held(world)
    return _forced_away(world)


def reopened_and_used(world):
    reopened = {"kubectl-unstick/reopened": "20260101-100000-aaaa"}
    namespace = world.add(objects.namespace("shop", annotations=reopened), phase="Active")
    plain = world.add(objects.manifest("ConfigMap", "plain", "shop"))
    namespace["metadata"]["creationTimestamp"] = "2026-01-01T10:00:00Z"
    plain["metadata"]["creationTimestamp"] = "2026-01-02T10:00:00Z"
    return SHOP


def rescue(world):
    with_a_volume(world)
    given.held(world, data={"colour": "red"})
    world.add(objects.manifest("Secret", "keys", "shop", data={"key": "c2VjcmV0"}))
    return f"{SHOP} --rescue"


def rescue_behind_a_dead_node(world):
    return f"{pod_on_a_dead_node(world)} --rescue"


def rescue_when_gone(world):
    given.released(world)
    return f"{SHOP} --rescue"


def finalize_empty(world):
    empty(world)
    return "finalize-namespace shop"


def finalize_with_content(world):
    held_content(world)
    return "finalize-namespace shop"
