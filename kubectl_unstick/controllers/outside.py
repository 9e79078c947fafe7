"""What a controller will destroy outside the cluster, once an object is deleted."""

from __future__ import annotations

from typing import NamedTuple

from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers import identifiers
from kubectl_unstick.controllers.catalogue import row_for
from kubectl_unstick.controllers.operators import controller_of
from kubectl_unstick.controllers.stakes import skipped_cleanup, with_status
from kubectl_unstick.controllers.verdict import ControllerState
from kubectl_unstick.kube.protections import foreign_finalizers
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk

# The settings with which a controller lets go of its resource instead of deleting it.
_KEEPING = {
    "spec.deletionPolicy": ("orphan", "retain"),
    "annotation:services.k8s.aws/deletion-policy": ("retain",),
    "annotation:cnrm.cloud.google.com/deletion-policy": ("abandon",),
    "annotation:serviceoperator.azure.com/reconcile-policy": ("detach-on-delete", "skip"),
}


class Destruction(NamedTuple):
    finalizer: str
    # Empty if the object does not record them.
    identifiers: tuple[str, ...]
    # None if the controller is out of sight, or if no workload clearly leads.
    workload: Ref | None
    # False if we could not tell whether the controller runs, or what it cleans up.
    certain: bool


async def destroyed_outside(context: CheckContext, obj: Object) -> list[Destruction]:
    """For an object that is deleting or not yet. The disks of volumes are not counted."""
    finalizers = foreign_finalizers(obj)
    if finalizers:
        obj = await with_status(context, obj)
    if any(
        it.lower() in keep for path, keep in _KEEPING.items() for it in identifiers.at(obj, [path])
    ):
        return []
    found = []
    for name in dict.fromkeys(finalizers):
        cleanup, rule = skipped_cleanup(obj, name), context.intent.config.rule_for(name)
        row, leaks = row_for(obj.kind, name), Risk.LEAK in (cleanup.risk, *rule.risk)
        # Nothing shows what an unknown finalizer cleans up, so a running controller is enough.
        if row.served_by or row.restrains or (row.finalizer and not leaks):
            continue
        verdict = await controller_of(context, obj, name)
        runs = verdict.state is ControllerState.RUNNING
        hidden = verdict.state is ControllerState.GONE and row.managed
        if runs or (leaks and (hidden or verdict.state is ControllerState.UNKNOWN)):
            workload = verdict.workload.ref if verdict.workload else None
            found.append(Destruction(name, cleanup.leaks, workload, runs and leaks))
    return found
