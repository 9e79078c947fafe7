"""Where data is stored: a volume behind its claim, and a snapshot's content behind the snapshot.

They work alike. The store has no namespace, and its policy says whether the data is destroyed
once the handle in the namespace has gone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kubectl_unstick.cluster.view import View
from kubectl_unstick.model import kinds
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object, Ref


class StoreKind(NamedTuple):
    kind: Kind
    handle: Kind
    # The fields of the handle that may name its store.
    links: tuple[str, ...]
    # The fields of the store's spec that name its handle, and that hold its policy.
    back_link: str
    policy_field: str

    def name_in(self, handle: Object) -> str:
        return next(filter(None, map(handle.get, self.links)), "")

    def handle_of(self, store: Object) -> Ref | None:
        named = store.get(f"spec.{self.back_link}")
        return named and Ref(
            self.handle, *(named.get(key, "") for key in ("namespace", "name", "uid"))
        )

    def policy(self, store: Object) -> str:
        return str(store.get(f"spec.{self.policy_field}", "Retain"))


STORES = {
    each.kind: each
    for each in (
        StoreKind(
            kinds.VOLUME,
            kinds.CLAIM,
            ("spec.volumeName",),
            "claimRef",
            "persistentVolumeReclaimPolicy",
        ),
        StoreKind(
            kinds.SNAPSHOT_CONTENT,
            kinds.SNAPSHOT,
            ("status.boundVolumeSnapshotContentName", "spec.source.volumeSnapshotContentName"),
            "volumeSnapshotRef",
            "deletionPolicy",
        ),
        StoreKind(
            kinds.GROUP_SNAPSHOT_CONTENT,
            kinds.GROUP_SNAPSHOT,
            (
                "status.boundVolumeGroupSnapshotContentName",
                "spec.source.volumeGroupSnapshotContentName",
            ),
            "volumeGroupSnapshotRef",
            "deletionPolicy",
        ),
    )
}
BY_HANDLE = {each.handle: each for each in STORES.values()}


async def served(view: View, wanted: Iterable[Kind]) -> list[Kind]:
    """Those that this server has, at the version that it prefers."""
    known = (await view.api_resources()).served
    return [known[kind].kind for kind in wanted if kind in known]


async def stores_in(view: View, kind: Kind, namespace: str) -> list[Object] | None:
    """Those whose handle is, or was, in this namespace; with none, all. None if they are unread."""

    async def index() -> dict[str, list[Object]] | None:
        found = defaultdict(list)
        for current in await served(view, [kind]):
            listed = await view.try_list(current)
            if listed is None:
                return None
            for store in listed:
                if handle := STORES[kind].handle_of(store):
                    found[handle.namespace].append(store)
                    found[""].append(store)
        return found

    found = await view.once(("stores", kind), index)
    return None if found is None else found.get(namespace, [])
