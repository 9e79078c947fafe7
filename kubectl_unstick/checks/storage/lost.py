"""A Lost claim: its volume names somebody else, or its volume object has gone."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.storage.released import point_at, reference_to
from kubectl_unstick.checks.storage.restore import recreate_volume, saved_volume
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.matching import class_of
from kubectl_unstick.kube.storage import claim_ref, volume_ref
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk
from kubectl_unstick.model.yaml_text import as_yaml


async def explain(context: CheckContext, claim: Object) -> list[Finding]:
    ref = volume_ref(claim) or Ref(VOLUME, "", "VOLUME_NAME")
    volume = await context.view.get(ref)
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
    if named.uid and await context.view.get(named):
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
        f"fill in the blanks, and give this to {context.commands.kubectl('create', '-f', '-')}",
        *(f"  {line}" for line in as_yaml(manifest).splitlines()),
    ]
    return replace(finding, advice=advice)
