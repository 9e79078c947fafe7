"""What has been found to go so far. The rules add to it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.kinds import NAMESPACE, POD
from kubectl_unstick.model.objects import Object, Ref


@dataclass(eq=False)
class Fallout:
    # Every object that goes, with the one that takes it along. What the plan itself names has None.
    deleted: dict[Ref, tuple[Object, Ref | None]] = field(default_factory=dict)
    # Those of them that we only assume to go, since a link to them could not be read.
    assumed: set[Ref] = field(default_factory=set)
    # The volumes and snapshot contents that lose their claim or snapshot, or go themselves.
    stores: set[Ref] = field(default_factory=set)
    # The places, such as "the claims of namespace shop", behind which more data may be lost.
    unread: set[str] = field(default_factory=set)


class Tally:
    def __init__(self, context: CheckContext) -> None:
        self.context = context
        self.view = context.view
        self.fallout = Fallout()
        self.uids: set[str] = set()
        # Found, but not yet followed.
        self.fresh: list[Object] = []
        # The owners whose `orphan` finalizer the plan removes.
        self.unorphaned: set[Ref] = set()
        # The namespaces, with "" for the cluster, whose unread links have been followed.
        self.doubted: set[str] = set()

    def add(self, objects: Iterable[Object], because: Ref | None, *, assumed: bool = False) -> None:
        for obj in objects:
            if obj.ref not in self.fallout.deleted:
                self.fallout.deleted[obj.ref] = obj, because
                self.uids.add(obj.uid)
                self.fresh.append(obj)
                if assumed or because in self.fallout.assumed:
                    self.fallout.assumed.add(obj.ref)

    def expose(self, store: Ref) -> None:
        self.fallout.stores.add(store.by_name)

    async def namespace_goes(self, obj: Object) -> bool:
        if not obj.namespace:
            return False
        # A Terminating namespace deletes its claims only once its pods have gone.
        if await self.context.is_ending(obj.namespace, if_unread=obj.kind == POD):
            return True
        return (await self.namespace(obj.namespace)).ref in self.fallout.deleted

    async def namespace(self, name: str) -> Object:
        ref = Ref(NAMESPACE, "", name)
        return await self.read(ref) or stand_in(ref)

    async def read(self, ref: Ref) -> Object | None:
        """Its metadata. None if it has gone or is unread, for whatever reason."""
        try:
            return await self.view.metadata(ref)
        except ApiError as error:
            if error.unreachable:
                raise
            self.view.note_unread(ref.kind.resource, ref.namespace, error)
            return None


def stand_in(ref: Ref) -> Object:
    """For an object that has gone or is unread, which we must take to be deleting."""
    metadata = {"name": ref.name, "namespace": ref.namespace, "uid": ref.uid}
    return Object(ref.kind, {"metadata": {**metadata, "deletionTimestamp": "unknown"}}, whole=False)
