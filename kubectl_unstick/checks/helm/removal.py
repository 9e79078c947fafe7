"""Deleting the objects that a release owns, in Helm's order."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Step, step_on
from kubectl_unstick.model.writes import Change, Delete

# Kinds that are not listed go last, as they do in Helm.
_ORDER = (
    *("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "APIService", "Ingress"),
    *("IngressClass", "Service", "CronJob", "Job", "StatefulSet", "HorizontalPodAutoscaler"),
    *("Deployment", "ReplicaSet", "ReplicationController", "Pod", "DaemonSet"),
    *("RoleBinding", "Role"),
    *("ClusterRoleBinding", "ClusterRole", "CustomResourceDefinition", "PersistentVolumeClaim"),
    *("PersistentVolume", "StorageClass", "ConfigMap", "Secret", "ServiceAccount"),
    *("PodDisruptionBudget", "PodSecurityPolicy", "LimitRange", "ResourceQuota", "NetworkPolicy"),
    *("Namespace", "PriorityClass"),
)


async def remove(context: CheckContext, objects: list[Object]) -> list[Finding]:
    context = replace(context, planned_deletions=frozenset(obj.uid for obj in objects))
    findings = []
    for obj in sorted(objects, key=_rank):
        holders = await context.follow_deletion(obj)
        is_held = obj.deleting and holders
        findings += holders if is_held else [replace(deletion_of(obj), children=holders)]
    return findings


def deletion_of(obj: Object) -> Finding:
    state, steps = (State.WAITING, []) if obj.deleting else (State.FIXABLE, [_deletion(obj)])
    return Finding(obj.ref, Cause.HELM_OBJECT, state, "", "the release owns it", steps=steps)


def _rank(obj: Object) -> int:
    return _ORDER.index(obj.kind.name) if obj.kind.name in _ORDER else len(_ORDER)


def _deletion(obj: Object) -> Step:
    write = Delete(guards=(Change.guard(obj, "metadata", "annotations"),))
    return replace(step_on(obj, Action.DELETE, "delete", write), rank=_rank(obj))
