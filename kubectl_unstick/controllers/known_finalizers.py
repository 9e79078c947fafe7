"""Well-known finalizers: what forcing each one skips, and its risk besides a live owner."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from kubectl_unstick.kube.disks import Disk
from kubectl_unstick.model.kinds import ATTACHMENT, Kind
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk


class Known(NamedTuple):
    skips: str = "its cleanup is skipped"
    risk: Risk | None = None
    # Parts of the names under which its controller is installed.
    aliases: tuple[str, ...] = ()
    # Names what is outside the cluster.
    outside: Callable[[Object], str] | None = None
    by_kubernetes: bool = False
    by_csi_driver: bool = False


def _addresses(obj: Object) -> str:
    entries = obj.get("status.loadBalancer.ingress", [])
    found = (entry.get("hostname") or entry.get("ip") for entry in entries)
    return ", ".join(filter(None, found)) or str(obj.get("spec.targetGroupARN", ""))


def _external_name(obj: Object) -> str:
    return obj.annotations.get("crossplane.io/external-name", "")


def _machine(obj: Object) -> str:
    return str(obj.get("spec.providerID") or obj.get("status.providerID", ""))


def _disk(volume: Object) -> str:
    return str(Disk.of(volume))


_BALANCER = "a billed load balancer may be left behind"
_AWS_BALANCER = Known(_BALANCER, Risk.LEAK, ("aws-load-balancer-controller",), _addresses)
_CLOUD_BALANCER = Known(_BALANCER, Risk.LEAK, ("cloud-controller-manager",), _addresses)
_NO_PRUNING = "nothing is pruned: its workloads keep running"
_SNAPSHOTS = ("snapshot-controller",)
_SNAPSHOT = Known("the snapshot may be left behind in the storage system", Risk.LEAK, _SNAPSHOTS)
_DISK_STAYS = "the disk is left behind"

SNAPSHOT_SOURCE = "snapshot.storage.kubernetes.io/pvc-as-source-protection"
ATTACHER = "external-attacher/"

# A key that ends in a slash stands for every finalizer that starts with it.
_TABLE = {
    "service.kubernetes.io/load-balancer-cleanup": _CLOUD_BALANCER,
    "gke.networking.io/": _CLOUD_BALANCER,
    "networking.gke.io/ingress-finalizer-V2": _CLOUD_BALANCER,
    "ingress.k8s.aws/resources": _AWS_BALANCER,
    "group.ingress.k8s.aws/": _AWS_BALANCER,
    "service.k8s.aws/resources": _AWS_BALANCER,
    "elbv2.k8s.aws/resources": _AWS_BALANCER,
    "finalizer.managedresource.crossplane.io": Known(
        "the external resource is left behind", Risk.LEAK, ("crossplane",), _external_name
    ),
    "karpenter.sh/termination": Known(
        "no drain; the machine may keep running", Risk.LEAK, ("karpenter",), _machine
    ),
    "resources-finalizer.argocd.argoproj.io": Known(
        _NO_PRUNING, aliases=("argocd-application-controller",)
    ),
    "finalizers.fluxcd.io": Known(_NO_PRUNING),
    "ceph.rook.io/disaster-protection": Known(
        "Ceph loses what it needs to recover", Risk.DATA_LOSS, ("rook-ceph-operator",)
    ),
    "controller.cattle.io/namespace-auth": Known(
        "Rancher's roles keep naming the namespace", aliases=("rancher", "cattle-cluster-agent")
    ),
    "finalizer.keda.sh": Known("the replica count is not restored", aliases=("keda-operator",)),
    SNAPSHOT_SOURCE: Known("a snapshot of it loses its source", aliases=_SNAPSHOTS),
    "snapshot.storage.kubernetes.io/volumesnapshot-bound-protection": _SNAPSHOT,
    "snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection": _SNAPSHOT,
    "snapshot.storage.kubernetes.io/": Known(aliases=_SNAPSHOTS),
    "external-provisioner.volume.kubernetes.io/finalizer": Known(
        _DISK_STAYS, Risk.LEAK, outside=_disk, by_csi_driver=True
    ),
    ATTACHER: Known("no attachment depends on it", by_csi_driver=True),
    "kubernetes.io/pv-controller": Known(_DISK_STAYS, Risk.LEAK, outside=_disk, by_kubernetes=True),
    "batch.kubernetes.io/job-tracking": Known("its Job does not count the pod", by_kubernetes=True),
    "networking.k8s.io/service-cidr-finalizer": Known(
        "Services may still have addresses in the range", by_kubernetes=True
    ),
    "resource.kubernetes.io/delete-protection": Known(
        "its devices are not released", by_kubernetes=True
    ),
}
_ON_ATTACHMENT = Known("the disk may stay attached", Risk.NODE_DOWN, by_csi_driver=True)


def known(kind: Kind, finalizer: str) -> Known:
    if kind == ATTACHMENT and finalizer.startswith(ATTACHER):
        return _ON_ATTACHMENT
    head = finalizer.partition("/")[0]
    return _TABLE.get(finalizer) or _TABLE.get(f"{head}/") or _TABLE.get(head) or Known()
