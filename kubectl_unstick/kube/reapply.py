"""From a live object to a manifest that `kubectl apply` accepts once the object has gone."""

from __future__ import annotations

import copy
import re

from kubectl_unstick.kube.pods import is_finished
from kubectl_unstick.model.kinds import CLAIM, CONFIG_MAP, JOB, POD, SECRET, SERVICE
from kubectl_unstick.model.objects import OUR_NAME, Json, Object, dig

_MADE_BY_KUBERNETES = re.compile(
    r"serviceaccount/default|configmap/kube-root-ca\.crt|secret/.*-token-.{5}|(event|endpoints)/.*"
)
_TOKEN = "kubernetes.io/service-account-token"
_NOT_KEPT = (f"{OUR_NAME}/woken", "kubernetes.io/service-account.uid")
_JOB_UID_LABELS = ("controller-uid", "batch.kubernetes.io/controller-uid")


def is_made_by_kubernetes(obj: Object) -> bool:
    """By its name alone."""
    return bool(_MADE_BY_KUBERNETES.fullmatch(str(obj.ref)))


def is_token(obj: Object) -> bool:
    """It is of no use once its ServiceAccount has gone, and Kubernetes fills in a new one."""
    return obj.kind == SECRET and obj.get("type") == _TOKEN


def comes_back(obj: Object, neighbours: dict[str, Object]) -> bool:
    """Whether a controller makes it again. `neighbours` are the others, by TYPE/NAME."""
    if obj.kind == SECRET:
        # An operator would make a new password, which the old data does not accept.
        return is_token(obj) and is_made_by_kubernetes(obj)
    if obj.kind == CLAIM:
        # Any other owner would make an empty one.
        return obj.controller.get("kind") == POD.name
    if obj.kind.resource == "endpoints":
        service = neighbours.get(f"service/{obj.name}")
        return service is None or bool(service.get("spec.selector"))
    if obj.kind.resource == "serviceaccounts" and (obj.annotations or obj.get("imagePullSecrets")):
        return bool(obj.controller)
    if obj.kind.resource == "leases.coordination.k8s.io":
        return True
    return is_made_by_kubernetes(obj) or (bool(obj.controller) and obj.kind != CONFIG_MAP)


def has_run(obj: Object) -> bool:
    """Created again, it would run a second time."""
    if obj.kind == JOB:
        return any(obj.condition(name).get("status") == "True" for name in ("Complete", "Failed"))
    return obj.kind == POD and is_finished(obj)


def manifest_of(obj: Object) -> Json:
    """Without what belongs to the old object alone: its owners, finalizers and allocations."""
    manifest = copy.deepcopy(obj.manifest())
    metadata, spec = manifest["metadata"], manifest.get("spec", {})
    _drop(metadata, "ownerReferences", "finalizers")
    _drop(metadata.get("annotations"), *_NOT_KEPT)
    if obj.kind == SERVICE and spec.get("clusterIP") != "None" and not _was_given(obj, "clusterIP"):
        _drop(spec, "clusterIP", "clusterIPs")
    elif obj.kind == JOB and not spec.get("manualSelector"):
        _drop(spec, "selector")
        for labels in (metadata.get("labels"), dig(spec, ("template", "metadata", "labels"))):
            _drop(labels, *_JOB_UID_LABELS)
    elif obj.kind == POD:
        _drop(spec, "ephemeralContainers", *([] if _was_given(obj, "nodeName") else ["nodeName"]))
    elif obj.kind.resource == "serviceaccounts":
        secrets = manifest.pop("secrets", [])
        if kept := [each for each in secrets if not each["name"].startswith(f"{obj.name}-token-")]:
            manifest["secrets"] = kept
    elif obj.kind == CLAIM:
        # With these, a new claim is taken for one that has lost its volume.
        binding = [key for key in obj.annotations if key.startswith("pv.kubernetes.io/")]
        _drop(metadata.get("annotations"), *binding)
    elif is_token(obj):
        _drop(manifest, "data")
    return manifest


def _was_given(obj: Object, field: str) -> bool:
    """By whoever wrote the object, and not filled in by Kubernetes."""
    return any(f"f:{field}" in (dig(each, ("fieldsV1", "f:spec")) or {}) for each in obj.writers)


def _drop(mapping: Json | None, *keys: str) -> None:
    for key in keys:
        (mapping or {}).pop(key, None)
