"""The snapshot kinds, with no controller behind them."""

from support import objects, states

GROUP = "snapshot.storage.k8s.io"
_APPROVED = {"api-approved.kubernetes.io": "unapproved, test"}


def install(cluster):
    for kind, scope in (("VolumeSnapshot", "Namespaced"), ("VolumeSnapshotContent", "Cluster")):
        states.install_crd(cluster, GROUP, kind=kind, scope=scope, annotations=_APPROVED)


def manifests(name, namespace, **fields):
    """A snapshot, and its Delete content."""
    content, version = f"{namespace}-{name}", f"{GROUP}/v1"
    status = {"boundVolumeSnapshotContentName": content, "readyToUse": True}
    spec = {"deletionPolicy": "Delete", "volumeSnapshotRef": {"name": name, "namespace": namespace}}
    return (
        objects.manifest(
            "VolumeSnapshot", name, namespace, apiVersion=version, status=status, **fields
        ),
        objects.manifest("VolumeSnapshotContent", content, apiVersion=version, spec=spec),
    )
