"""A read-only, cached view of the cluster, shared by every check for one round."""

from __future__ import annotations

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from kubectl_unstick.cluster.client import IN_FLIGHT, Client
from kubectl_unstick.cluster.discovery import ApiResources, discover
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.listing import ByName, Listing
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.model.errors import MALFORMED
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import METRICS_GROUPS, Kind
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.writes import Request

T = TypeVar("T")
Keep = Callable[[Object], object]
Keys = Callable[[Object], Iterable[Hashable]]

# From this count on, one wide list costs the server less than many narrow ones.
_MANY_NAMESPACES = 8
_DISCOVERY_LIFETIME = 30.0


@dataclass
class Sweep:
    """The metadata of objects of every kind."""

    objects: list[Object] = field(default_factory=list)
    failed: dict[Kind, ApiError] = field(default_factory=dict)
    dead_apis: list[tuple[str, str]] = field(default_factory=list)

    @property
    def gaps(self) -> list[str]:
        """What may hold objects that this sweep does not show."""
        dead = (group for group, _ in self.dead_apis if group not in METRICS_GROUPS)
        return sorted({*(kind.resource for kind in self.failed), *dead})


class Cluster:
    """Hands out fresh views, which share discovery."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._resources: ApiResources | None = None
        self._discovered_at = 0.0

    def view(self) -> View:
        return View(self)

    async def api_resources(self) -> ApiResources:
        age = time.monotonic() - self._discovered_at
        # A dead API may come back, or be deleted, at any moment.
        if self._resources is None or age > (1 if self._resources.dead else _DISCOVERY_LIFETIME):
            self._resources = await discover(self.client)
            self._discovered_at = time.monotonic()
        return self._resources


class View:
    """`get` and `objects` raise. `try_get` and `try_list` note what they could not read."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._client = cluster.client
        self._focus: frozenset[str] = frozenset()
        self._cache: dict[Hashable, asyncio.Future[Any]] = {}
        self._by_name: dict[tuple[Kind, str], ByName] = {}
        self._remembered: dict[Ref, Object] = {}
        self._sweeps: dict[str, Sweep] = {}
        self.unread: dict[tuple[str, str], Unread] = {}
        self.now = cluster.client.now()
        self.minor_version = cluster.client.minor_version

    def focus_on(self, namespaces: Iterable[str]) -> None:
        """Names the namespaces that this round is about, so that many can share one list."""
        names = frozenset(namespaces) - {""}
        self._focus = names if len(names) >= _MANY_NAMESPACES else frozenset()

    def is_focus(self, namespace: str) -> bool:
        return namespace in self._focus

    async def once(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """Does the work for the first caller, and gives every caller its result."""
        if key not in self._cache:
            self._cache[key] = asyncio.ensure_future(work())
            # Its callers may all be cancelled, and asyncio would then print its error.
            self._cache[key].add_done_callback(lambda done: done.cancelled() or done.exception())
        future = self._cache[key]
        result: T = future.result() if future.done() else await asyncio.shield(future)
        return result

    async def api_resources(self) -> ApiResources:
        return await self.once("resources", self._cluster.api_resources)

    async def probe(self, request: Request) -> Json:
        return await self._client.probe(request)

    async def get(self, ref: Ref) -> Object | None:
        found = self._remembered.get(ref.by_name)
        if not (found and found.whole):
            found = await self.once(ref.by_name, lambda: self._fetch(ref.by_name))
        return found if found and ref.uid in ("", found.uid) else None

    async def get_again(self, ref: Ref) -> Object | None:
        """Past the cache, to show that something still held after other reads."""
        return await self._client.get(ref)

    async def metadata(self, ref: Ref) -> Object | None:
        """Like `get`, but what `remember` was given will do."""
        return self._remembered.get(ref) or await self.get(ref)

    def remember(self, objects: Iterable[Object]) -> None:
        for obj in objects:
            self._remembered[obj.ref] = self._remembered[obj.ref.by_name] = obj

    async def whole(self, obj: Object) -> Object | None:
        return obj if obj.whole else await self.get(obj.ref)

    async def try_get(self, ref: Ref) -> Object | None:
        """None if it is gone or forbidden; `was_unread` tells which."""
        try:
            return await self.get(ref)
        except ApiError as error:
            if not error.forbidden:
                raise
            self.note_unread(ref.kind.resource, ref.namespace, error)
            return None

    def was_unread(self, ref: Ref) -> bool:
        return ref.by_name in self._cache and self._cache[ref.by_name].exception() is not None

    async def objects(
        self, kind: Kind, namespace: str = "", *, whole: bool = True, labels: str = ""
    ) -> list[Object]:
        if namespace in self._focus:
            key = ("focused", kind, whole, labels)
            grouped = await self.once(key, lambda: self._list_focus(kind, whole, labels))
            if grouped is not None:
                return grouped.get(namespace, [])
        return await self.once(
            ("list", kind, namespace, whole, labels),
            lambda: self._filter(kind, namespace, bool, whole, labels),
        )

    async def try_list(
        self, kind: Kind, namespace: str = "", *, whole: bool = True, labels: str = ""
    ) -> list[Object] | None:
        try:
            return await self.objects(kind, namespace, whole=whole, labels=labels)
        except ApiError as error:
            self.note_unread(kind.resource, namespace, error)
            return None

    async def try_find(
        self, kind: Kind, namespace: str, keys_of: Keys, key: Hashable
    ) -> list[Object] | None:
        """Those of `try_list` that have this key. It indexes them once for each `keys_of`."""

        async def index() -> dict[Hashable, list[Object]] | None:
            listed, by_key = await self.try_list(kind, namespace), defaultdict(list)
            for obj in listed or []:
                for each in keys_of(obj):
                    by_key[each].append(obj)
            return None if listed is None else by_key

        found = await self.once((keys_of, kind, namespace), index)
        return None if found is None else found.get(key, [])

    async def content(self, namespace: str) -> Sweep:
        """Everything that is stored under a namespace's name."""

        async def read() -> Sweep:
            kinds = [kind for kind in (await self.api_resources()).stored() if kind.namespaced]
            return await self._sweep(
                kinds, namespace, lambda k: self.objects(k, namespace, whole=False)
            )

        if namespace in self._sweeps:
            return self._sweeps[namespace]
        return await self.once(("content", namespace), read)

    def set_content(self, namespace: str, sweep: Sweep) -> None:
        self._sweeps[namespace] = sweep

    async def search(
        self, kinds: Iterable[Kind], namespace: str, keep: Keep, labels: str = ""
    ) -> Sweep:
        """Holds on to only what `keep` accepts, so memory does not grow with the cluster."""
        return await self._sweep(
            kinds, namespace, lambda kind: self._filter(kind, namespace, keep, False, labels)
        )

    async def search_cache(
        self, kinds: Iterable[Kind], namespace: str, keep: Keep, whole: Collection[Kind] = ()
    ) -> Sweep:
        """Like `search`, but from the server's cache, which may lag: no write may rest on it.

        Of the kinds in `whole` it reads more than the metadata.
        """
        versions = Counter(group for group, _ in (await self.api_resources()).versions)

        def read(kind: Kind) -> Awaitable[list[Object]]:
            # A warm cache hides a conversion webhook that has since died.
            may_lag = versions[kind.group] == 1
            return self._filter(kind, namespace, keep, kind in whole, may_lag=may_lag)

        return await self._sweep(kinds, namespace, read)

    async def try_pick(
        self,
        kind: Kind,
        pick: Callable[[Object], T | None],
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
    ) -> list[T] | None:
        """Holds on to only what `pick` makes of each whole object. Not cached."""
        listing = Listing(self._client, kind, namespace, labels=labels, fields=fields)
        try:
            return await listing.collect(pick)
        except ApiError as error:
            self.note_unread(kind.resource, namespace, error)
        except MALFORMED as error:
            self.note_unread(kind.resource, namespace, f"cannot make sense of one: {error!r}")
        return None

    def note_unread(self, resource: str, namespace: str, reason: ApiError | str) -> None:
        self.unread.setdefault((resource, namespace), Unread(resource, namespace, str(reason)))

    def is_unread(self, kind: Kind, namespace: str = "") -> bool:
        """Whether a read of this kind failed here. One in another namespace does not count."""
        return (kind.resource, namespace if kind.namespaced else "") in self.unread

    async def _sweep(
        self, kinds: Iterable[Kind], namespace: str, read: Callable[[Kind], Awaitable[Any]]
    ) -> Sweep:
        sweep = Sweep(dead_apis=(await self.api_resources()).dead)
        # Or the next page of a long list would queue behind every other kind, and come alone.
        slots = asyncio.Semaphore(IN_FLIGHT)

        async def add(kind: Kind) -> None:
            try:
                async with slots:
                    sweep.objects.extend(await read(kind))
            except ApiError as error:
                sweep.failed[kind] = error
                self.note_unread(kind.resource, namespace, error)

        await side_by_side(map(add, kinds))
        for group, version in sweep.dead_apis:
            self.note_unread(f"{group}/{version}", "", "the API does not answer discovery")
        sweep.objects.sort(key=lambda obj: (obj.kind.type, obj.namespace, obj.name))
        return sweep

    async def _filter(
        self,
        kind: Kind,
        namespace: str,
        keep: Keep,
        whole: bool,
        labels: str = "",
        *,
        may_lag: bool = False,
    ) -> list[Object]:
        def pick(obj: Object) -> Object | None:
            return obj if keep(obj) else None

        listing = Listing(
            self._client, kind, namespace, whole=whole, labels=labels, may_lag=may_lag
        )
        return await listing.collect(pick)

    async def _fetch(self, ref: Ref) -> Object | None:
        scope = (ref.kind, ref.namespace)
        if scope not in self._by_name:
            self._by_name[scope] = ByName(self._client, *scope)
        return await self._by_name[scope].get(ref)

    async def _list_focus(
        self, kind: Kind, whole: bool, labels: str
    ) -> dict[str, list[Object]] | None:
        try:
            objects = await self._filter(
                kind, "", lambda obj: obj.namespace in self._focus, whole, labels
            )
        except ApiError:
            return None
        grouped = defaultdict(list)
        for obj in objects:
            grouped[obj.namespace].append(obj)
        return grouped
