"""Why a volume does not fit a claim. Kubernetes gives one event for all of these."""

from __future__ import annotations

import re
from fractions import Fraction
from typing import NamedTuple

from kubectl_unstick.cluster.view import View
from kubectl_unstick.kube.storage import claim_ref
from kubectl_unstick.model.kinds import VOLUME
from kubectl_unstick.model.objects import Object, selects
from kubectl_unstick.model.text import compact

_SUFFIXES = {
    "": Fraction(1),
    "m": Fraction(1, 1000),
    **{letter: Fraction(1000**power) for power, letter in enumerate("kMGTPE", 1)},
    **{f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)},
}


def quantity(text: str) -> Fraction:
    found = re.fullmatch(r"(.*?\d\.?)([A-Za-z]*)", text)
    return Fraction(found[1]) * _SUFFIXES.get(found[2], 1) if found else Fraction(0)


def class_of(obj: Object) -> str:
    legacy = obj.annotations.get("volume.beta.kubernetes.io/storage-class")
    return str(legacy or obj.get("spec.storageClassName", ""))


def mismatches(claim: Object, volume: Object, *, reserved: bool = False) -> list[str]:
    """For a volume that is reserved for the claim, Kubernetes checks neither class nor selector."""
    found = []
    asked, size = (
        claim.get("spec.resources.requests.storage", "0"),
        volume.get("spec.capacity.storage", "0"),
    )
    if quantity(asked) > quantity(size):
        found.append(f"size: the claim asks for {asked}, the volume has {size}")
    modes = [each.get("spec.accessModes", []) for each in (claim, volume)]
    if not set(modes[0]) <= set(modes[1]):
        found.append(_differs("access mode", *map(",".join, modes)))
    for name, path in (
        ("volume mode", "spec.volumeMode"),
        ("attributes class", "spec.volumeAttributesClassName"),
    ):
        if claim.get(path, "") != volume.get(path, ""):
            found.append(_differs(name, claim.get(path), volume.get(path)))
    if reserved:
        return found
    if class_of(claim) != class_of(volume):
        found.append(_differs("storage class", class_of(claim), class_of(volume)))
    if not selects(claim.get("spec.selector"), volume.labels):
        found.append("selector: the volume's labels do not match it")
    return found


def _differs(field: str, asked: str, has: str) -> str:
    return f"{field}: the claim asks for {asked or 'none'}, the volume has {has or 'none'}"


class FreeVolumes(NamedTuple):
    fitting: list[Object]
    # The nearest few, of the claim's own class if that has any. Each has its mismatches.
    nearest: list[tuple[list[str], Object]]


async def free_volumes(view: View, claim: Object) -> FreeVolumes:
    """Claims that ask for the same are compared once."""

    async def compare() -> FreeVolumes:
        volumes = await view.try_list(VOLUME) or []
        free = (each for each in volumes if each.phase == "Available" and not claim_ref(each))
        pairs = sorted(
            ((mismatches(claim, each), each) for each in free), key=lambda it: len(it[0])
        )
        same_class = [pair for pair in pairs if class_of(pair[1]) == class_of(claim)]
        return FreeVolumes([each for unfit, each in pairs if not unfit], (same_class or pairs)[:3])

    return await view.once(("free volumes", class_of(claim), compact(claim.get("spec"))), compare)
