"""A deleting CRD: free its instances in every namespace, and let the API server finish."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks import apis, finalizers
from kubectl_unstick.checks.dependents import deletions
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.crds import instances_of
from kubectl_unstick.kube.owners import PROTECTIONS, foreign_finalizers
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, held_by_finalizer
from kubectl_unstick.model.kinds import CRD
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import count

CLEANUP = PROTECTIONS[CRD]


async def explain(context: CheckContext, crd: Object) -> list[Finding]:
    instances = await instances_of(context.view, crd)
    children = await apis.failed_conversions(context, instances)
    children += apis.corruptions(crd.ref, instances)
    children += finalizers.with_few_failures(await context.follow_deletions(instances.objects))
    unread = instances.failed and not children
    # The server deletes them only while its own finalizer is there.
    ours = deletions(instances.objects) if crd.deleting and CLEANUP not in crd.finalizers else []
    detail = f"waits for {count(len(instances.objects), 'instance')}"
    finding = held_by_finalizer(
        crd,
        CLEANUP,
        Cause.CRD_INSTANCES,
        State.LEFT if unread else State.WAITING,
        "its instances could not be read" if instances.failed else detail,
        children=children,
        steps=[replace(step, consequence="it was being deleted with its CRD") for step in ours],
        expects=deletions(instances.objects),
    )
    # With its last finalizer it would vanish, and strand its instances in etcd.
    waits_for = "no instance is left" if instances.objects or instances.failed else ""
    return [finding, *await finalizers.explain(context, crd, foreign_finalizers(crd), waits_for)]
