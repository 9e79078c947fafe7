"""What a fallout destroys for good: stored data, whole containers, and things outside."""

from __future__ import annotations

from collections.abc import Iterable

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.cleanup import destroyed_outside
from kubectl_unstick.kube.crds import crd_of
from kubectl_unstick.kube.owners import foreign_finalizers
from kubectl_unstick.kube.storage import VOLUME_KINDS
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.forecast import Prediction
from kubectl_unstick.model.kinds import CRD, NAMESPACE, VOLUME
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.text import Advice, compact, some
from kubectl_unstick.safety.fallout.cascade import Fallout

_ONLY_AN_ADDRESS = ("Service", "Ingress", "Gateway")


async def of(context: CheckContext, fallout: Fallout) -> tuple[list[Prediction], list[str]]:
    """With notes on what we cannot see."""
    volumes = [_data(fallout, volume) for volume in await _fragile(context, fallout.volumes)]
    crds = {ref.by_name for ref in fallout.deleted if ref.kind == CRD}
    along = [
        Prediction(ref, Cause.TAKEN_ALONG, f"it goes with {because}", ref not in fallout.assumed)
        for ref, (obj, because) in fallout.deleted.items()
        if because
        and not obj.deleting
        and (ref.kind in (NAMESPACE, CRD) or crd_of(ref.kind) in crds)
    ]
    outside, unknown = await _outside(context, [obj for obj, _ in fallout.deleted.values()])
    unread = [str(it) for it in fallout.volumes if isinstance(await context.view.get(it), Unread)]
    unread.sort()
    notes = {
        "We could not read these. Unless their policy is Retain, their data is destroyed": unread,
        "We cannot see what the controllers of these clean up": unknown,
    }
    return [*volumes, *along, *outside], [f"{text}: {some(it)}" for text, it in notes.items() if it]


async def retaining(context: CheckContext, volumes: Iterable[Ref]) -> list[Advice]:
    names: dict[tuple[str, str], list[str]] = {}
    for volume in await _fragile(context, volumes):
        patch = compact({"spec": {VOLUME_KINDS[volume.kind].policy_field: "Retain"}})
        names.setdefault((volume.kind.type, patch), []).append(volume.name)
    return [
        Advice(
            "to keep the data, set Retain",
            context.commands.kubectl("patch", kind, *listed, "--type=merge", "-p", patch),
        )
        for (kind, patch), listed in names.items()
    ]


async def _fragile(context: CheckContext, volumes: Iterable[Ref]) -> list[Object]:
    refs = sorted(volumes, key=lambda ref: (ref.kind.plural, ref.name))
    found = await side_by_side(map(context.view.get, refs))
    return [obj for obj in found if obj and VOLUME_KINDS[obj.kind].policy(obj) != "Retain"]


def _data(fallout: Fallout, volume: Object) -> Prediction:
    kind = VOLUME_KINDS[volume.kind]
    claim, policy, is_volume = kind.claim_of(volume), kind.policy(volume), volume.kind == VOLUME
    noun = "claim" if is_volume else "snapshot"
    whose = f" of {noun} {claim.namespace}/{claim.name}" if claim else ""
    # A volume that is recycled is wiped, and stays.
    is_reached = volume.ref in fallout.deleted or policy != "Delete"
    is_kept = claim and claim.uid and volume.phase == "Bound" and claim not in fallout.deleted
    return Prediction(
        volume.ref,
        Cause.VOLUME_AT_RISK if is_volume else Cause.SNAPSHOT_AT_RISK,
        f"policy {policy} destroys the data{whose}",
        is_reached and not is_kept and volume.ref not in fallout.assumed,
        volume.get("spec.capacity.storage") or _size(volume.get("status.restoreSize", 0)),
    )


def _size(number: int) -> str:
    """Bytes, as a volume's capacity is spelled."""
    for power, unit in ((40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")):
        if number >= 2**power:
            return f"{number / 2**power:.4g}{unit}"
    return str(number or "")


async def _outside(
    context: CheckContext, going: list[Object]
) -> tuple[list[Prediction], list[str]]:
    """Also the objects whose controller runs, and cleans up we know not what."""
    held = [obj for obj in going if foreign_finalizers(obj) and obj.kind not in VOLUME_KINDS]
    known, unknown = [], []
    for obj, found in zip(held, await side_by_side(destroyed_outside(context, it) for it in held)):
        if telling := [each for each in found if each.certain or each.identifiers]:
            what = some([name for each in telling for name in each.identifiers])
            is_address = obj.kind.name in _ONLY_AN_ADDRESS
            known.append(
                Prediction(
                    obj.ref,
                    Cause.ADDRESS_LOST if is_address else Cause.DESTROYED_OUTSIDE,
                    f"its controller deletes {what or 'what it stands for'}, outside the cluster",
                    any(each.certain for each in telling),
                )
            )
        elif found:
            unknown.append(str(obj.ref))
    return known, unknown
