"""Deletions that fail in their own words, dependents that come back, and a stale guard."""

from support import installs, objects
from support import memory_states as given
from support.memory_clock import ago


def needs_a_secret_of_its_dying_namespace(world):
    given.terminating_namespace(world)
    installs.install(world, "oven-controller", installs.writing("ovens"))
    said = 'cannot reach the bakery: Secret "recipe" not found'
    ready = {"type": "Ready", "status": "False", "message": said, "lastTransitionTime": ago(900)}
    installs.held(world, manager="oven-controller", status={"conditions": [ready]})
    return "ns shop"


def dependents_come_back(world):
    installs.install(world, "oven-controller", installs.writing("ovens"))
    oven = installs.held(world, "foregroundDeletion")
    tray = given.held(world, "tray", ownerReferences=objects.owned_by(oven))
    owning = {"f:metadata": {"f:ownerReferences": {".": {}}}}
    tray["metadata"].update(
        creationTimestamp=ago(3),
        deletionTimestamp=ago(2),
        managedFields=[{"manager": "oven-controller", "fieldsV1": owning}],
    )
    return "oven one -n shop"


def stale_snapshot_guard(world):
    installs.install(world, "snapshot-controller", home="kube-system")
    claim, _ = given.bound(world, policy="Delete")
    guard = "snapshot.storage.kubernetes.io/pvc-as-source-protection"
    given.deleted(claim)["metadata"]["finalizers"] = [guard]
    return "pvc data -n shop"
