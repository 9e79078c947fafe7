"""The steps that create a claim or a volume again."""

from __future__ import annotations

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube import owners
from kubectl_unstick.kube.matching import class_of
from kubectl_unstick.kube.protections import FOREGROUND, ORPHAN
from kubectl_unstick.kube.storage import claim_ref
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.kinds import CLAIM
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.writes import Create


def saved_volume(context: CheckContext, volume: Ref, claim: Ref) -> Object | None:
    """A copy from when it was bound to this very claim."""
    return next((copy for copy in context.saved(volume) if claim_ref(copy) == claim), None)


def recreate_volume(copy: Object) -> Step:
    manifest = _manifest(copy)
    manifest["spec"]["persistentVolumeReclaimPolicy"] = "Retain"
    # An owner that is being deleted would take it away again.
    manifest["metadata"].pop("ownerReferences", None)
    return _creation(copy.ref, manifest, "with the same disk and claimRef, and Retain")


async def recreate_claim(context: CheckContext, copy: Object) -> Step:
    manifest = _manifest(copy)
    metadata = manifest["metadata"]
    metadata["annotations"] = {
        key: value
        for key, value in copy.annotations.items()
        if not key.startswith("pv.kubernetes.io/")
    }
    found = [await owners.owner(context.view, copy, reference) for reference in copy.owners]
    staying = {owner.uid for owner in found if owner and not owner.deleting}
    metadata["ownerReferences"] = [each for each in copy.owners if each["uid"] in staying]
    return _creation(copy.ref, manifest, "on the same volume")


def claim_for(volume: Object, claim: Ref) -> Object:
    """Stands in for a claim of which there is no copy."""
    spec = {
        "volumeName": volume.name,
        "accessModes": volume.get("spec.accessModes"),
        "volumeMode": volume.get("spec.volumeMode"),
        "storageClassName": class_of(volume),
        "resources": {"requests": volume.get("spec.capacity")},
    }
    return Object(
        CLAIM, {"metadata": {"namespace": claim.namespace, "name": claim.name}, "spec": spec}
    )


def _manifest(copy: Object) -> Json:
    manifest = copy.manifest()
    kept = [name for name in copy.finalizers if name not in (FOREGROUND, ORPHAN)]
    manifest["metadata"]["finalizers"] = kept
    return manifest


def _creation(ref: Ref, manifest: Json, consequence: str) -> Step:
    return Step(Action.CREATE, ref.by_name, "create it again", consequence, Create(manifest))
