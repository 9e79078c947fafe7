"""Custom resources in memory, as a person made them and their controller answered."""

from support import objects
from support.memory_clock import ago
from support.memory_workloads import controlled_by

GROUP = "bakery.io"
READY = {"conditions": [{"type": "Ready", "status": "True"}]}


def unready(message, status="False"):
    return {"conditions": [{"type": "Ready", "status": status, "message": message}]}


def add(world, kind, name, status, owner=None, manager="manager", group=GROUP, **spec):
    """Its kind has the status subresource."""
    obj = objects.manifest(kind, name, "shop", apiVersion=f"{group}/v1", spec=spec)
    writers = [{"manager": "kubectl", "time": ago(3600), "fieldsV1": {"f:spec": {".": {}}}}]
    if status is not None:
        obj["status"] = status
        wrote = {"subresource": "status", "fieldsV1": {"f:status": {".": {}}}}
        writers.append({"manager": manager, "time": ago(3500), **wrote})
    obj["metadata"].update(generation=1, managedFields=writers)
    if owner:
        obj["metadata"]["ownerReferences"] = controlled_by(owner)
    world.with_status.add(world.ref(obj).kind)
    return world.add(obj)


def edited(obj, seconds_ago):
    obj["metadata"]["generation"] += 1
    obj["metadata"]["managedFields"][0]["time"] = ago(seconds_ago)
