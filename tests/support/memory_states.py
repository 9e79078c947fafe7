"""Objects in a Memory, with the fields that the server and its controllers would have set."""

from support import objects
from support.memory_clock import ago

NAMESPACE = "shop"
DRIVER = "csi.example.com"
ATTACHER = "external-attacher/csi-example-com"


def terminating_namespace(world, spec=("kubernetes",), **fields):
    namespace = objects.namespace(NAMESPACE, spec={"finalizers": list(spec)}, **fields)
    return world.add(namespace, deleting=True, phase="Terminating")


def held(world, name="settings", deleting=True, **fields):
    return world.add(objects.held(name, NAMESPACE, **fields), deleting)


def crd(world, deleting=False, finalizers=()):
    """Its kind, Widget, is served."""
    definition = objects.crd("toys.example")
    own = ["customresourcecleanup.apiextensions.k8s.io"] if deleting else []
    definition["metadata"]["finalizers"] = [*own, *finalizers]
    world.ref(objects.instance(definition, "any", NAMESPACE))
    return world.add(definition, deleting, storedVersions=["v1"])


def dead_api(world, group):
    service = objects.api_service(group, "gone")
    world.dead_apis.append((group, service["spec"]["version"]))
    condition = {"type": "Available", "status": "False", "lastTransitionTime": ago(600)}
    return world.add(service, conditions=[condition])


def node(world, ready="True", **status):
    condition = {"type": "Ready", "status": ready}
    return world.add(objects.manifest("Node", "n1"), conditions=[condition], **status)


def pod(world, name="app", phase="Running", deleting=False, **fields):
    """It is on node n1, and mounts the claim `data`."""
    manifest = objects.pod(name, NAMESPACE, "n1", "data", **fields)
    if deleting:
        manifest["metadata"]["deletionGracePeriodSeconds"] = 1
    return world.add(manifest, deleting, phase=phase)


def storage_class(world, provisioner=DRIVER, mode="Immediate"):
    fields = {"provisioner": provisioner, "volumeBindingMode": mode}
    return world.add(objects.manifest("StorageClass", "fast", **fields))


def claim(world, phase, name="data", deleting=False, annotations=None, **spec):
    fields = {"finalizers": ["kubernetes.io/pvc-protection"], "annotations": annotations}
    return world.add(objects.claim(name, NAMESPACE, "fast", spec, **fields), deleting, phase=phase)


def volume(world, phase, name="disk", policy="Retain", deleting=False, finalizers=(), **spec):
    own = ["kubernetes.io/pv-protection"]
    manifest = objects.volume(name, "fast", DRIVER, policy, finalizers=[*own, *finalizers])
    manifest["spec"].update(spec)
    return world.add(manifest, deleting, phase=phase)


def claim_ref(name="data", uid="uid-of-an-earlier-claim"):
    named = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "namespace": NAMESPACE}
    return {**named, "name": name, **({"uid": uid} if uid else {})}


def released(world, **fields):
    return volume(world, "Released", claimRef=claim_ref(), **fields)


def bound(world, **volume_fields):
    """Returns the claim `data` and its volume `disk`."""
    data = claim(world, "Bound", volumeName="disk")
    reference = claim_ref(uid=data["metadata"]["uid"])
    return data, volume(world, "Bound", claimRef=reference, **volume_fields)


def attachment(world, deleting=False, **status):
    """Of volume `disk` to node n1."""
    spec = {"attacher": DRIVER, "nodeName": "n1", "source": {"persistentVolumeName": "disk"}}
    manifest = objects.manifest("VolumeAttachment", "csi-1", spec=spec, finalizers=[ATTACHER])
    return world.add(manifest, deleting, **{"attached": True, **status})


def deleted(obj):
    """Starts the deletion of a stored object, long enough ago."""
    obj["metadata"]["deletionTimestamp"] = ago(1800)
    return obj
