"""The one reader: a read-only, cached view of the cluster, which every check shares for a round.

A read that fails gives an `Unread`, which is false like an absent object or an empty list. The view
records it for the answer that is being worked out, and an answer that rests on one is never "fine".
Pass a result to `required` where nothing can be said without it.
"""

from __future__ import annotations

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from kubectl_unstick.cluster.client import HEAVY_IN_FLIGHT, IN_FLIGHT, Client
from kubectl_unstick.cluster.discovery import ApiResources, discover
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.listing import ByName, HeldObjects, Listing
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.model.errors import BugError, UnstickError
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import METRICS_GROUPS, Kind
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.writes import Request

T = TypeVar("T")
Keep = Callable[[Object], object]

# From this count on, one wide list costs the server less than many narrow ones.
_MANY_NAMESPACES = 8
_DISCOVERY_LIFETIME = 30.0
# The failed reads of the answer at hand. Each task inherits it, so targets do not mix.
_FAILED_READS: ContextVar[set[Unread]] = ContextVar("failed reads")


def required(found: T | Unread) -> T:
    if isinstance(found, Unread):
        raise found.error
    return found


@contextmanager
def recording() -> Iterator[set[Unread]]:
    """The reads that fail in this block. The answer around the block does not rest on them."""
    failed: set[Unread] = set()
    token = _FAILED_READS.set(failed)
    try:
        yield failed
    finally:
        _FAILED_READS.reset(token)


# For reads that only add detail, and cannot change whether something is stuck.
only_for_detail = recording


@dataclass
class Sweep:
    """The metadata of objects of many kinds."""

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
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._client = cluster.client
        self._focus: frozenset[str] = frozenset()
        self._cache: dict[Hashable, asyncio.Future[Any]] = {}
        self._by_name: dict[tuple[Kind, str], ByName] = {}
        self._held: dict[Kind, HeldObjects] = {}
        self._remembered: dict[Ref, Object] = {}
        # Every read that failed in this round, by resource and namespace.
        self.unread: dict[tuple[str, str], Unread] = {}
        self.bug: BugError | None = None
        self.now = cluster.client.now()
        self.minor_version = cluster.client.minor_version

    async def get(
        self, ref: Ref, *, whole: bool = True, fresh: bool = False
    ) -> Object | Unread | None:
        """None if it has gone. Without `whole`, its metadata may be all that comes.

        `fresh` goes past the cache, to show that something still holds after other reads.
        """
        if fresh:
            return await self._or_unread(ref, self._client.get(ref))
        found: Object | Unread | None = self._remembered.get(ref.by_name)
        if not (found and (found.whole or not whole)):
            found = await self.once(ref.by_name, lambda: self._fetch(ref.by_name))
        return None if found and ref.uid not in ("", found.uid) else found

    async def objects(
        self, kind: Kind, namespace: str = "", *, whole: bool = True, labels: str = ""
    ) -> list[Object] | Unread:
        """In one namespace, or in all."""
        if namespace in self._focus:
            key = ("focused", kind, whole, labels)
            grouped = await self.once(key, lambda: self._list_focus(kind, whole, labels))
            if grouped is not None:
                return grouped.get(namespace, [])
        return await self.once(
            ("list", kind, namespace, whole, labels),
            lambda: self.pick(kind, lambda obj: obj, namespace, whole=whole, labels=labels),
        )

    async def pick(
        self, kind: Kind, pick: Callable[[Object], T | None], namespace: str = "", **how: Any
    ) -> list[T] | Unread:
        """Holds on to only what `pick` makes of each object. Not cached. `how` is for `Listing`."""
        try:
            return await Listing(self._client, kind, namespace, **how).collect(pick)
        except ApiError as error:
            return self.note_unread(kind.resource, namespace, error)
        except Exception as error:
            # Every plan may need this list, so one object that trips us must not end them all.
            return self.note_unread(kind.resource, namespace, BugError(error))

    async def sweep(
        self,
        kinds: Iterable[Kind],
        namespace: str,
        keep: Keep | None = None,
        *,
        labels: str = "",
        whole: Collection[Kind] = (),
        may_lag: bool = False,
    ) -> Sweep:
        """The metadata of many kinds. With `keep` it holds on to only what that accepts.

        With `may_lag` it reads the server's cache, on which no write may rest.
        """
        resources = await self.api_resources()
        sweep, versions = Sweep(dead_apis=resources.dead), Counter(g for g, _ in resources.versions)
        # Or the next page of a long list would queue behind every other kind, and come alone.
        slots = asyncio.Semaphore(IN_FLIGHT if namespace else HEAVY_IN_FLIGHT)

        def read(kind: Kind) -> Awaitable[list[Object] | Unread]:
            if keep is None:
                return self.objects(kind, namespace, whole=kind in whole, labels=labels)
            # A warm cache hides a conversion webhook that has since died.
            lags = may_lag and versions[kind.group] == 1
            how = {"whole": kind in whole, "labels": labels, "may_lag": lags}
            held = None
            if may_lag and not (kind.built_in or kind in whole):
                held = self._held[kind] = HeldObjects(self._client, kind, namespace, may_lag=lags)

            def pick(obj: Object) -> Object | None:
                if held:
                    held.note(obj)
                return obj if keep(obj) else None

            return self.pick(kind, pick, namespace, **how)

        async def add(kind: Kind) -> None:
            async with slots:
                found = await read(kind)
            if isinstance(found, Unread) and isinstance(found.error, ApiError):
                sweep.failed[kind] = found.error
            sweep.objects += found or []

        await side_by_side(map(add, kinds))
        sweep.objects.sort(key=lambda obj: (obj.kind.type, obj.namespace, obj.name))
        for group, version in sweep.dead_apis:
            self.note_unread(
                f"{group}/{version}", "", UnstickError("the API does not answer discovery")
            )
        return sweep

    async def api_resources(self) -> ApiResources:
        return await self.once("resources", self._cluster.api_resources)

    async def probe(self, request: Request) -> Json:
        """Sends a write as a dry run, and raises the server's refusal."""
        return await self._client.probe(request)

    async def log(self, pod: Ref, query: str) -> str:
        """Empty if it cannot be read. No verdict rests on it."""
        return await self._client.log(pod, query)

    async def once(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        """Does the work for the first caller. Every caller gets its result and its failed reads."""
        future: asyncio.Future[tuple[T, set[Unread]]]
        future = self._cache.get(key) or self._start(key, work)
        result, failed = future.result() if future.done() else await asyncio.shield(future)
        if failed:
            _FAILED_READS.get(set()).update(failed)
        return result

    def read_ahead(self, read: Callable[..., Awaitable[object]], *arguments: Hashable) -> None:
        """Starts `read(view, *arguments)`, so that it does not wait for the reads before it.

        It is for a cached read that is sure to come. An answer rests on it only once it is used.
        """
        if (read, arguments) not in self._cache:
            self._start((read, arguments), lambda: read(self, *arguments))

    def note_unread(self, resource: str, namespace: str, error: Exception) -> Unread:
        unread = Unread(resource, namespace, error)
        self.unread.setdefault((resource, namespace), unread)
        self.bug = error if isinstance(error, BugError) else self.bug
        _FAILED_READS.get(set()).add(unread)
        return unread

    def focus_on(self, namespaces: Iterable[str]) -> None:
        """Names the namespaces that this round is about, so that many can share one list."""
        names = frozenset(namespaces) - {""}
        self._focus = names if len(names) >= _MANY_NAMESPACES else frozenset()

    def scope_for(self, namespace: str) -> str:
        """Where to list for this namespace: everywhere, if the round is about many."""
        return "" if namespace in self._focus else namespace

    def remember(self, objects: Iterable[Object]) -> None:
        """Spares `get` a request for what has just been listed."""
        self._remembered.update((obj.ref.by_name, obj) for obj in objects)

    def preset(self, key: Hashable, result: object) -> None:
        """Spares `once` its work."""
        self._cache[key] = asyncio.get_running_loop().create_future()
        self._cache[key].set_result((result, set()))

    def _start(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> asyncio.Future[Any]:
        async def recorded() -> tuple[T, set[Unread]]:
            with recording() as failed:
                return await work(), failed

        future = self._cache[key] = asyncio.ensure_future(recorded())
        # Its callers may all be cancelled, and asyncio would then print its error.
        future.add_done_callback(lambda done: done.cancelled() or done.exception())
        return future

    async def _fetch(self, ref: Ref) -> Object | Unread | None:
        held = self._held.get(ref.kind)
        if held and held.covers(ref) and (found := (await self.once(held, held.read)).get(ref)):
            return found
        scope = (ref.kind, self.scope_for(ref.namespace))
        if scope not in self._by_name:
            self._by_name[scope] = ByName(self._client, *scope)
        return await self._or_unread(ref, self._by_name[scope].get(ref))

    async def _or_unread(self, ref: Ref, read: Awaitable[Object | None]) -> Object | Unread | None:
        try:
            return await read
        except ApiError as error:
            # With no server there is nothing to plan. A bare 503 is only one dead API.
            if error.unreachable and error.code != 503:
                raise
            return self.note_unread(ref.kind.resource, ref.namespace, error)

    async def _list_focus(
        self, kind: Kind, whole: bool, labels: str
    ) -> dict[str, list[Object]] | None:
        """None if we may not list that widely, which leaves each namespace to itself."""
        listing, grouped = (
            Listing(self._client, kind, "", whole=whole, labels=labels),
            defaultdict(list),
        )
        try:
            for obj in await listing.collect(
                lambda it: it if it.namespace in self._focus else None
            ):
                grouped[obj.namespace].append(obj)
        except ApiError:
            return None
        return grouped


async def in_full(view: View, obj: Object) -> Object | Unread | None:
    """The whole of an object, of which we may have only the metadata."""
    return obj if obj.whole else await view.get(obj.ref)


async def content_of(view: View, namespace: str) -> Sweep:
    """Everything that is stored under a namespace's name."""

    async def read() -> Sweep:
        stored = (await view.api_resources()).stored()
        return await view.sweep((kind for kind in stored if kind.namespaced), namespace)

    return await view.once(("content", namespace), read)


def preset_content(view: View, namespace: str, content: Sweep) -> None:
    view.preset(("content", namespace), content)


async def having(
    view: View,
    kind: Kind,
    namespace: str,
    keys_of: Callable[[Object], Iterable[Hashable]],
    key: Hashable,
) -> list[Object] | Unread:
    """The objects that have this key. They are indexed once for each `keys_of`."""

    async def index() -> dict[Hashable, list[Object]] | Unread:
        listed, by_key = await view.objects(kind, namespace), defaultdict(list)
        for obj in listed or []:
            for each in keys_of(obj):
                by_key[each].append(obj)
        return listed if isinstance(listed, Unread) else by_key

    found = await view.once((keys_of, kind, namespace), index)
    return found if isinstance(found, Unread) else found.get(key, [])
