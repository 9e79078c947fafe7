"""A deleting CRD: free its instances in every namespace, and let the API server finish."""

from __future__ import annotations

from kubectl_unstick.causes import conversion
from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.dependents import deletions
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import Sweep, View
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import count

CLEANUP = "customresourcecleanup.apiextensions.k8s.io"


async def instances_of(view: View, crd: Object) -> Sweep:
    versions = sorted(crd.get("spec.versions"), key=lambda v: (not v["served"], not v["storage"]))
    kind = Kind(
        crd.get("spec.group"),
        versions[0]["name"],
        crd.get("spec.names.kind"),
        crd.get("spec.names.plural"),
        crd.get("spec.scope") == "Namespaced",
    )
    if not versions[0]["served"]:
        # Its 404 would read as an empty list.
        error = ApiError(404, "its CRD serves no version")
        view.note_unread(kind.resource, "", error)
        return Sweep([], {kind: error})
    found = await view.search([kind], "", bool)
    # Other groups' dead APIs hide no instance.
    return Sweep(found.objects, found.failed)


async def explain(case: Case, crd: Object) -> list[Finding]:
    instances = await instances_of(case.view, crd)
    children = await conversion.explain_all(case, instances)
    children += await case.follow_all(instances.objects)
    unread = instances.failed and not children
    detail = f"waits for {count(len(instances.objects), 'instance')}"
    return [
        Finding(
            crd.ref,
            "crd-instances",
            State.LEFT if unread else State.WAITING,
            f"finalizer {CLEANUP}",
            "its instances could not be read" if instances.failed else detail,
            crd.deleted_at,
            children=children,
            expects=deletions(instances.objects),
        )
    ]
