"""Claims, volumes and attachments."""

from support import memory_states as given
from support import memory_workloads as running
from support import objects
from support.memory_clock import ago

CLAIM = "pvc data -n shop"
VOLUME = "pv disk"
ATTACHMENT = "volumeattachment csi-1"
PROVISIONER = "external-provisioner.volume.kubernetes.io/finalizer"


def _deleted_claim(world):
    given.node(world)
    given.deleted(given.bound(world, policy="Delete")[0])
    return CLAIM


def _pending(world, **fields):
    given.claim(world, "Pending", **fields)
    return CLAIM


def _pinned(world, key, value):
    running.node(world, labels={"topology.kubernetes.io/zone": "a"})
    terms = [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]
    given.bound(world, policy="Delete", nodeAffinity={"required": {"nodeSelectorTerms": terms}})
    db = running.workload(world, "StatefulSet", "db")
    running.unschedulable(running.pod(world, db, "db-0", claim="data"))
    return CLAIM


def claim_bound(world):
    given.bound(world)
    return CLAIM


def claim_in_use(world):
    given.pod(world)
    return _deleted_claim(world)


def claim_of_a_finished_pod(world):
    given.pod(world, phase="Succeeded")
    return _deleted_claim(world)


def claim_of_a_stateful_set(world):
    db = world.add(objects.workload("StatefulSet", "db", "shop", replicas=3))
    given.pod(world, "db-2", ownerReferences=objects.owned_by(db))
    return _deleted_claim(world)


def claim_of_a_daemon_set(world):
    agent = world.add(objects.workload("DaemonSet", "agent", "shop"))
    given.pod(world, ownerReferences=running.controlled_by(agent))
    return _deleted_claim(world)


def claim_with_unread_pods(world):
    world.forbid("pods")
    return _deleted_claim(world)


def claim_rescue(world):
    return f"{claim_in_use(world)} --rescue"


def claim_rescue_when_gone(world):
    world.add(objects.namespace("shop"), phase="Active")
    given.released(world)
    return f"{CLAIM} --rescue"


def claim_rescue_in_a_terminating_namespace(world):
    given.terminating_namespace(world)
    return claim_rescue(world)


def claim_finalizers_patched(world):
    return f"patch-finalizers {claim_in_use(world)}"


def claim_pinned_to_a_missing_node(world):
    return _pinned(world, "kubernetes.io/hostname", "n2")


def claim_pinned_to_an_empty_zone(world):
    return _pinned(world, "topology.kubernetes.io/zone", "b")


def claim_removed(world):
    return f"{claim_pinned_to_a_missing_node(world)} --remove"


def pending_beside_its_old_volume(world):
    given.released(world)
    return _pending(world)


def pending_beside_two_old_volumes(world):
    given.released(world, name="older")
    return pending_beside_its_old_volume(world)


def pending_beside_a_terminating_volume(world):
    given.released(world, deleting=True)
    return _pending(world)


def pending_for_a_missing_volume(world):
    return _pending(world, volumeName="disk")


def pending_for_a_strangers_volume(world):
    given.volume(world, "Released", claimRef=given.claim_ref("stranger"))
    return _pending(world, volumeName="disk")


def pending_without_a_class(world):
    return _pending(world)


def pending_without_a_provisioner(world):
    given.storage_class(world)
    return _pending(world)


def pending_and_too_large(world):
    given.storage_class(world, "kubernetes.io/no-provisioner")
    given.volume(world, "Available")
    return _pending(world, size="9Gi")


def pending_beside_a_volume_that_fits(world):
    given.volume(world, "Available")
    return pending_without_a_provisioner(world)


def pending_for_a_first_consumer(world):
    given.storage_class(world, mode="WaitForFirstConsumer")
    return _pending(world)


def pending_on_a_missing_node(world):
    given.storage_class(world, mode="WaitForFirstConsumer")
    return _pending(world, annotations={"volume.kubernetes.io/selected-node": "n1"})


def pending_with_a_placed_consumer(world):
    given.node(world)
    given.pod(world, phase="Pending")
    return pending_for_a_first_consumer(world)


def lost_with_a_stale_claimref(world):
    given.released(world)
    return lost_without_a_volume(world)


def lost_to_another_claim(world):
    other = given.claim(world, "Bound", "other", volumeName="disk")
    given.volume(world, "Bound", claimRef=given.claim_ref("other", other["metadata"]["uid"]))
    return lost_without_a_volume(world)


def lost_without_a_volume(world):
    given.claim(world, "Lost", volumeName="disk")
    return CLAIM


def volume_released(world):
    given.released(world)
    return VOLUME


def volume_for_another_claim(world):
    return f"{volume_released(world)} --for shop/other"


def volume_failed(world):
    given.volume(world, "Failed", claimRef=given.claim_ref())
    return VOLUME


def volume_that_nobody_destroys(world):
    given.released(world, policy="Delete")
    return VOLUME


def volume_that_its_driver_cannot_destroy(world):
    volume = given.released(world, policy="Delete")
    event = objects.warning(volume, "VolumeFailedDelete", "the disk has snapshots")
    world.add({**event, "lastTimestamp": ago(60)})
    return VOLUME


def volume_deleted_while_bound(world):
    given.bound(world, policy="Delete", deleting=True)
    return VOLUME


def volume_rescue(world):
    return f"{volume_deleted_while_bound(world)} --rescue"


def volume_held_by_its_provisioner(world):
    given.released(world, deleting=True, finalizers=[PROVISIONER])
    return VOLUME


def volume_attached(world):
    given.released(world, deleting=True, finalizers=[given.ATTACHER])
    given.attachment(world, deleting=True)
    return VOLUME


def claimref_cleared(world):
    given.released(world)
    given.claim(world, "Pending", "stranger")
    return "clear-claimref disk"


def attach_error(world):
    given.bound(world)
    given.node(world)
    given.attachment(world, attached=False, attachError={"message": "too many disks"})
    return ATTACHMENT


def detach_error(world):
    given.bound(world)
    given.node(world)
    given.attachment(world, deleting=True, detachError={"message": "timeout"})
    return ATTACHMENT


def attached_to_a_dead_node(world):
    given.bound(world)
    given.node(world, "Unknown", volumesInUse=[f"kubernetes.io/csi/{given.DRIVER}^handle-disk"])
    given.attachment(world)
    return ATTACHMENT


def attached_for_a_pod_on_a_dead_node(world):
    given.pod(world, deleting=True)
    return attached_to_a_dead_node(world)


def multi_attach(world):
    given.bound(world)
    running.node(world)
    running.node(world, "n2")
    given.attachment(world)
    running.pod(world, None, "old", ready=True, claim="data")
    running.pod(world, None, "new", claim="data", node="n2")
    return "pod new -n shop"


def attributes_class_in_use(world):
    finalizers = ["kubernetes.io/vac-protection"]
    world.add(objects.manifest("VolumeAttributesClass", "gold", finalizers=finalizers), True)
    given.claim(world, "Bound", volumeAttributesClassName="gold")
    return "volumeattributesclass gold"
