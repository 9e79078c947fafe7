"""The finalizers that Kubernetes lifts by itself, once what they wait for has happened."""

from __future__ import annotations

from kubectl_unstick.model import kinds
from kubectl_unstick.model.objects import Object

FOREGROUND = "foregroundDeletion"
ORPHAN = "orphan"
PROTECTIONS = {
    kinds.CRD: "customresourcecleanup.apiextensions.k8s.io",
    kinds.CLAIM: "kubernetes.io/pvc-protection",
    kinds.VOLUME: "kubernetes.io/pv-protection",
    kinds.ATTRIBUTES_CLASS: "kubernetes.io/vac-protection",
}


def foreign_finalizers(obj: Object) -> list[str]:
    """Those that some other controller must remove."""
    own = (FOREGROUND, ORPHAN, PROTECTIONS.get(obj.kind))
    return [name for name in obj.finalizers if name not in own]
