"""A deleting CRD: free its instances in every namespace, and let the API server finish."""

from __future__ import annotations

from kubectl_unstick.blockers import conversion, finalizers
from kubectl_unstick.blockers.dependents import deletions
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import Sweep, View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.protections import PROTECTIONS, foreign_finalizers
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, held_by_finalizer
from kubectl_unstick.model.kinds import CRD, Kind
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import count

CLEANUP = PROTECTIONS[CRD]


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


async def explain(context: CheckContext, crd: Object) -> list[Finding]:
    instances = await instances_of(context.view, crd)
    children = await conversion.explain_all(context, instances)
    children += await context.follow_deletions(instances.objects)
    unread = instances.failed and not children
    detail = f"waits for {count(len(instances.objects), 'instance')}"
    finding = held_by_finalizer(
        crd,
        CLEANUP,
        Cause.CRD_INSTANCES,
        State.LEFT if unread else State.WAITING,
        "its instances could not be read" if instances.failed else detail,
        children=children,
        expects=deletions(instances.objects),
    )
    # With its last finalizer it would vanish, and strand its instances in etcd.
    waits_for = "no instance is left" if instances.objects or instances.failed else ""
    return [finding, *await finalizers.explain(context, crd, foreign_finalizers(crd), waits_for)]
