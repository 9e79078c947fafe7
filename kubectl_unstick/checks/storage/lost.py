"""A Lost claim, and the steps that create a claim or a volume again."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.storage.volumes import point_at, reference_to
from kubectl_unstick.cluster.view import required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube import owners
from kubectl_unstick.kube.binding import class_of
from kubectl_unstick.kube.owners import FOREGROUND, ORPHAN
from kubectl_unstick.kube.storage import claim_ref, volume_ref
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import CLAIM, VOLUME
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.steps import Risk, Step
from kubectl_unstick.model.text import Advice
from kubectl_unstick.model.writes import Create
from kubectl_unstick.model.yaml_text import as_yaml


async def explain(context: CheckContext, claim: Object) -> list[Finding]:
    ref = volume_ref(claim) or Ref(VOLUME, "", "VOLUME_NAME")
    volume = required(await context.view.get(ref))
    finding = (
        await _misbound(context, claim, volume) if volume else _without_volume(context, claim, ref)
    )
    return [replace(finding, goal="Bound")]


async def _misbound(context: CheckContext, claim: Object, volume: Object) -> Finding:
    named = claim_ref(volume)
    finding = Finding(
        claim.ref,
        Cause.CLAIM_MISBOUND,
        State.WAITING,
        str(volume.ref),
        "Kubernetes is about to bind them",
    )
    if named in (None, claim.ref):
        return finding
    assert named
    if named.uid and required(await context.view.get(named)):
        detail = f"its volume belongs to the live claim {named.namespace}/{named.name}"
        return replace(
            finding,
            state=State.BLOCKED,
            detail=detail,
            advice=["create the claim again, for another volume"],
        )
    step = point_at(volume, claim.ref)
    if named.by_name != claim.ref.by_name:
        consequence = f"takes the data of claim {named.namespace}/{named.name}"
        step = replace(step, consequence=consequence, risks=frozenset({Risk.DATA_LOSS}))
    return replace(
        finding, state=State.FIXABLE, detail="its volume does not name its uid", steps=[step]
    )


def _without_volume(context: CheckContext, claim: Object, volume: Ref) -> Finding:
    finding = Finding(
        claim.ref, Cause.VOLUME_MISSING, State.BLOCKED, str(volume), "its volume object has gone"
    )
    saved = saved_volume(context, volume, claim.ref)
    if saved:
        evidence = ["an earlier run saved a copy of it"]
        return replace(
            finding, state=State.FIXABLE, evidence=evidence, steps=[recreate_volume(saved)]
        )
    provisioner = claim.annotations.get(
        "volume.kubernetes.io/storage-provisioner", "FILL_IN_THE_DRIVER"
    )
    spec = {
        "capacity": claim.get("status.capacity") or claim.get("spec.resources.requests"),
        "accessModes": claim.get("spec.accessModes"),
        "volumeMode": claim.get("spec.volumeMode"),
        "storageClassName": class_of(claim),
        "persistentVolumeReclaimPolicy": "Retain",
        "claimRef": reference_to(claim.ref),
        "csi": {"driver": provisioner, "volumeHandle": "FILL_IN_THE_HANDLE"},
    }
    manifest = {
        "apiVersion": "v1",
        "kind": VOLUME.name,
        "metadata": {"name": volume.name},
        "spec": spec,
    }
    advice = [
        "keep the claim; the cluster no longer knows the disk's handle,"
        " so find it in the storage system",
        Advice(
            "fill in the blanks below, and give it to this command",
            context.commands.kubectl("create", "-f", "-"),
        ),
        *(f"  {line}" for line in as_yaml(manifest).splitlines()),
    ]
    return replace(finding, advice=advice)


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
