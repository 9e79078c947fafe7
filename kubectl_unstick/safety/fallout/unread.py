"""A link that cannot be read is taken to lead on."""

from __future__ import annotations

from kubectl_unstick.kube.storage import UNCLAIMED
from kubectl_unstick.kube.stores import BY_HANDLE, STORES, stores_in
from kubectl_unstick.model.kinds import CLAIM, POD, Kind
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.safety.fallout.ownership import ownership
from kubectl_unstick.safety.fallout.tally import Tally


async def behind_owners(tally: Tally, owner: Object) -> None:
    """Whatever hangs on an unread owner may hang on this one."""
    if owner.namespace in tally.doubted:
        return
    tally.doubted.add(owner.namespace)
    known = await ownership(tally.context, owner.namespace)
    for namespace in [owner.namespace] if owner.namespace else known.unsure:
        tally.add(known.unsure.get(namespace, []), owner.ref, assumed=True)
    for kind in known.unread:
        await behind_kind(tally, kind, owner.namespace)


async def behind_pods(tally: Tally, namespace: str, because: Ref) -> None:
    for claim in await claims_in(tally, namespace):
        if claim.deleting or any(reference["kind"] == POD.name for reference in claim.owners):
            tally.add([claim], because, assumed=True)


async def claims_in(tally: Tally, namespace: str) -> list[Object]:
    claims = await tally.view.try_list(CLAIM, namespace)
    if claims is None:
        await behind_kind(tally, CLAIM, namespace)
    return claims or []


async def behind_kind(tally: Tally, unread: Kind, namespace: str) -> None:
    """Every store that it could lead to. Across the cluster, that is too many to touch."""
    for kind in [BY_HANDLE[unread]] if unread in BY_HANDLE else STORES.values():
        stores = await stores_in(tally.view, kind.kind, namespace)
        fragile = [
            each
            for each in stores or []
            if kind.policy(each) != "Retain" and each.phase not in UNCLAIMED
        ]
        if stores is None or (fragile and not namespace):
            where = f"namespace {namespace}" if namespace else "the cluster"
            tally.fallout.unread.add(f"the {unread.plural} of {where}")
        else:
            for each in fragile:
                tally.expose(each.ref)
