"""The owners above an object, the dependents below it, and the finalizers that hold it for them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kubectl_unstick.cluster.view import Sweep, View, content_of
from kubectl_unstick.model import kinds
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.objects import Object, OwnerReference, Ref

DEEPEST_CHAIN = 32
FOREGROUND = "foregroundDeletion"
ORPHAN = "orphan"
PROTECTIONS = {
    kinds.CRD: "customresourcecleanup.apiextensions.k8s.io",
    kinds.CLAIM: "kubernetes.io/pvc-protection",
    kinds.VOLUME: "kubernetes.io/pv-protection",
    kinds.ATTRIBUTES_CLASS: "kubernetes.io/vac-protection",
}


async def owner_ref(view: View, obj: Object, reference: OwnerReference) -> Ref | None:
    kind = (await view.api_resources()).find(reference["apiVersion"], reference["kind"])
    # The garbage collector can look up neither of these, so it never collects the object.
    if kind is None or (kind.namespaced and not obj.namespace):
        return None
    return Ref(kind, obj.namespace if kind.namespaced else "", reference["name"], reference["uid"])


async def owner(view: View, obj: Object, reference: OwnerReference) -> Object | Unread | None:
    ref = await owner_ref(view, obj, reference)
    return await view.get(ref) if ref else None


async def ancestors(view: View, obj: Object) -> list[Object]:
    """Nearest first. Each appears once, so a cycle ends."""
    found = {obj.uid: obj}
    generation = [obj]
    for _ in range(DEEPEST_CHAIN):
        links = [
            (each, ref) for each in generation for ref in each.owners if ref["uid"] not in found
        ]
        generation = [above for link in links if (above := await owner(view, *link))]
        found.update((each.uid, each) for each in generation)
    return list(found.values())[1:]


async def dependents_of(view: View, owner: Object) -> tuple[list[Object], Sweep]:
    async def index() -> tuple[dict[str, list[Object]], Sweep]:
        sweep = await (
            content_of(view, owner.namespace) if owner.namespace else _cluster_owned(view)
        )
        by_owner = defaultdict(list)
        for obj in sweep.objects:
            for reference in obj.owners:
                by_owner[reference["uid"]].append(obj)
        return by_owner, sweep

    by_owner, sweep = await view.once(("dependents", owner.namespace), index)
    return by_owner.get(owner.uid, []), sweep


class Suspects(NamedTuple):
    """What a survey has kept. No other object can be a cause."""

    by_owner: dict[str, list[Object]]
    by_namespace: dict[str, list[Object]]


def remember_suspects(view: View, objects: Iterable[Object]) -> None:
    suspects = Suspects(defaultdict(list), defaultdict(list))
    for obj in objects:
        suspects.by_namespace[obj.namespace].append(obj)
        for reference in obj.owners:
            suspects.by_owner[reference["uid"]].append(obj)
    view.preset(Suspects, suspects)


async def surveyed(view: View) -> Suspects | None:
    async def no_survey() -> Suspects | None:
        return None

    return await view.once(Suspects, no_survey)


async def _cluster_owned(view: View) -> Sweep:
    kinds = (await view.api_resources()).stored()
    names = {kind.name for kind in kinds if not kind.namespaced}
    return await view.sweep(kinds, "", lambda obj: any(o["kind"] in names for o in obj.owners))


def foreign_finalizers(obj: Object) -> list[str]:
    """Those that some other controller must remove."""
    own = (FOREGROUND, ORPHAN, PROTECTIONS.get(obj.kind))
    return [name for name in obj.finalizers if name not in own]
