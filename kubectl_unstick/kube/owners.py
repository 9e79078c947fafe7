"""The owners above an object, and the dependents below it."""

from __future__ import annotations

from collections import defaultdict

from kubectl_unstick.cluster.view import Sweep, View
from kubectl_unstick.model.objects import Json, Object, Ref

DEEPEST_CHAIN = 32


async def owner_ref(view: View, obj: Object, reference: Json) -> Ref | None:
    kind = (await view.api_resources()).find(reference["apiVersion"], reference["kind"])
    # The garbage collector can look up neither of these, so it never collects the object.
    if kind is None or (kind.namespaced and not obj.namespace):
        return None
    return Ref(kind, obj.namespace if kind.namespaced else "", reference["name"], reference["uid"])


async def owner(view: View, obj: Object, reference: Json) -> Object | None:
    ref = await owner_ref(view, obj, reference)
    return await view.try_get(ref) if ref else None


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
        sweep = await (view.content(owner.namespace) if owner.namespace else _cluster_owned(view))
        by_owner = defaultdict(list)
        for obj in sweep.objects:
            for reference in obj.owners:
                by_owner[reference["uid"]].append(obj)
        return by_owner, sweep

    by_owner, sweep = await view.once(("dependents", owner.namespace), index)
    return by_owner.get(owner.uid, []), sweep


async def _cluster_owned(view: View) -> Sweep:
    kinds = (await view.api_resources()).stored()
    names = {kind.name for kind in kinds if not kind.namespaced}
    return await view.search(kinds, "", lambda obj: any(o["kind"] in names for o in obj.owners))
