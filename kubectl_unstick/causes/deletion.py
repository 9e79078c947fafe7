"""Which causes can hold a deleting object. A new cause is one module and one row here."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from kubectl_unstick.causes import crds, dependents, finalizers, namespaces, pods
from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.storage import attachments, attribute_classes, claims, volumes
from kubectl_unstick.model import kinds
from kubectl_unstick.model.findings import Finding
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object

Cause = Callable[[Case, Object], Awaitable[list[Finding]]]

# Each is given the whole object.
_BY_KIND: dict[Kind, Cause] = {
    kinds.POD: pods.explain,
    kinds.NAMESPACE: namespaces.explain,
    kinds.CRD: crds.explain,
    kinds.CLAIM: claims.explain,
    kinds.VOLUME: volumes.explain,
    kinds.ATTACHMENT: attachments.explain,
    kinds.ATTRIBUTES_CLASS: attribute_classes.explain,
}
# The finalizer that Kubernetes lifts by itself once the kind's cause has been fixed.
PROTECTIONS = {
    kinds.CRD: crds.CLEANUP,
    kinds.CLAIM: claims.PROTECTION,
    kinds.VOLUME: volumes.PROTECTION,
    kinds.ATTRIBUTES_CLASS: attribute_classes.PROTECTION,
}
# These causes decide for themselves when the kind's other finalizers may go.
_WEIGH_THEIR_OWN = (kinds.NAMESPACE, kinds.VOLUME, kinds.ATTACHMENT)


async def explain(case: Case, obj: Object) -> list[Finding]:
    findings: list[Finding] = []
    if obj.kind in _BY_KIND:
        whole = await case.view.whole(obj)
        if whole is None:
            return []
        obj = whole
        findings += await _BY_KIND[obj.kind](case, obj)
    if dependents.ORPHAN in obj.finalizers:
        findings += await dependents.explain_orphan(case, obj)
    elif dependents.FOREGROUND in obj.finalizers or (
        obj.uid in case.cascading and not obj.deleting
    ):
        findings += await dependents.explain_foreground(case, obj)
    if obj.kind in _WEIGH_THEIR_OWN:
        return findings
    served = (dependents.FOREGROUND, dependents.ORPHAN, PROTECTIONS.get(obj.kind))
    others = [name for name in obj.finalizers if name not in served]
    stopping = any(finding.until for finding in findings if finding.ref == obj.ref)
    waits_for = "its grace period ends" if stopping else ""
    return findings + await finalizers.explain(case, obj, others, waits_for)
