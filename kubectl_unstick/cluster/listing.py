"""Reads a collection page by page, so that memory holds only what the caller keeps."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar
from urllib.parse import urlencode

from kubectl_unstick.cluster.client import JSON, LARGEST_REPLY, Client
from kubectl_unstick.cluster.errors import TOO_LARGE, ApiError
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object, Ref

T = TypeVar("T")

# A server counts objects, not bytes. So a page that proves too large is asked for in tenths.
_PAGE_SIZE = 500
_SMALLEST_PAGE_SIZE = 5
_LARGEST_PAGE = 8 * 2**20
_RESTARTS = 3
# Asks for the server's cache. So does resourceVersion=0, but that turns paging off.
_ANY_VERSION = {"resourceVersion": "1", "resourceVersionMatch": "NotOlderThan"}
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"

# So many reads by name cost the server about as much as one page.
_READS_PER_PAGE = 16
# How much is kept of objects that nobody has asked for yet, in characters.
_SPARE = 4 * 2**20
# In characters. Gateways commonly refuse a URL over 8 KiB.
_LONGEST_SELECTOR = 3000


class Listing:
    def __init__(
        self,
        client: Client,
        kind: Kind,
        namespace: str,
        *,
        whole: bool = True,
        labels: str = "",
        fields: str = "",
        may_lag: bool = False,
        revision: int = 0,
    ) -> None:
        self._client = client
        self._kind = kind
        self._path = kind.path(namespace)
        self._whole = whole
        self._selectors = {"labelSelector": labels, "fieldSelector": fields}
        self._may_lag = may_lag
        self._revision = revision
        self._token = ""
        self._size = _PAGE_SIZE
        self._pages = 0
        self.ended = False

    async def collect(self, pick: Callable[[Object], T | None]) -> list[T]:
        """What `pick` makes of each object, from every page: part of a list is an error."""
        found: list[T] = []
        restarts = 0
        while not self.ended:
            try:
                found += filter(None, map(pick, await self.next_page()))
            except ApiError as error:
                if error.not_found:
                    return []
                # An aggregated API need not understand the request for a cached list.
                refused = self._may_lag and error.code in (400, 422)
                if not (error.code == 410 or refused) or restarts == _RESTARTS:
                    raise
                found, restarts, self._token, self._may_lag = [], restarts + 1, "", False
        return found

    async def next_page(self) -> list[Object]:
        query = {"limit": self._size, **self._start(), **self._selectors}
        given = {key: value for key, value in query.items() if value}
        url = f"{self._path}?{urlencode(given, safe='!=,', errors='surrogateescape')}"
        can_shrink = self._size > _SMALLEST_PAGE_SIZE
        try:
            page = await self._client.read(
                url,
                JSON if self._whole else _METADATA_LIST,
                _LARGEST_PAGE if can_shrink else LARGEST_REPLY,
            )
        except ApiError as error:
            if not (error.code == TOO_LARGE and can_shrink):
                raise
            self._size //= 10
            return []
        if "items" not in page:
            raise ApiError(502, f"the reply to {url} is not a list")
        self._token = page.get("metadata", {}).get("continue", "")
        self.ended = not self._token
        self._pages += 1
        if self._pages % 10 == 0:
            # The large objects may be behind us.
            self._size = min(_PAGE_SIZE, self._size * 10)
        return [Object(self._kind, item, self._whole) for item in page["items"] or []]

    def _start(self) -> dict[str, str]:
        """Where the next page starts. A token carries the revision of the first page."""
        if self._token:
            return {"continue": self._token}
        if self._revision:
            return {"resourceVersion": str(self._revision), "resourceVersionMatch": "Exact"}
        return _ANY_VERSION if self._may_lag else {}


class ByName:
    """Reads objects of one kind: one by one, or from a list if there are many.

    It reads one page for every few names. So neither time nor memory grows with the neighbours.
    Without a namespace it lists them all, and leaves what that does not find to each namespace.
    """

    def __init__(self, client: Client, kind: Kind, namespace: str) -> None:
        self._client = client
        self._listing = Listing(client, kind, namespace)
        self._is_wide = kind.namespaced and not namespace
        self._narrow: dict[str, ByName] = {}
        self._turn = asyncio.Lock()
        self._wanted: set[tuple[str, str]] = set()
        # None for an object that was listed, and not kept.
        self._listed: dict[tuple[str, str], Object | None] = {}
        self._spare = _SPARE
        self._tries = 0
        self._failed = False

    async def get(self, ref: Ref) -> Object | None:
        key = ref.namespace if ref.kind.namespaced else "", ref.name
        self._wanted.add(key)
        if self._is_wide and ref.namespace:
            if ref.namespace not in self._narrow:
                self._narrow[ref.namespace] = ByName(self._client, ref.kind, ref.namespace)
            self._narrow[ref.namespace]._wanted.add(key)
        # Lets a batch of reads be counted before the first is sent.
        await asyncio.sleep(0)
        async with self._turn:
            while key not in self._listed and self._is_worth_a_page():
                await self._read_page()
        if self._listing.ended and key not in self._listed:
            return None
        return self._listed.get(key) or await self._narrow.get(ref.namespace, self._client).get(ref)

    def _is_worth_a_page(self) -> bool:
        earned = (len(self._wanted) - 1) // _READS_PER_PAGE
        if self._is_wide:
            # It must cost less than one list for each namespace.
            earned = min(earned, len(self._narrow) - 1)
        return self._tries < earned and not (self._listing.ended or self._failed)

    async def _read_page(self) -> None:
        self._tries += 1
        try:
            page = await self._listing.next_page()
        except ApiError:
            self._failed = True
            return
        for obj in page:
            key = obj.namespace, obj.name
            # Whatever is deleting is likely to be asked for next.
            wanted = key in self._wanted or obj.deleting
            if not wanted and self._spare > 0:
                self._spare -= len(str(obj.raw))
            self._listed[key] = obj if wanted or self._spare > 0 else None


class HeldObjects:
    """Reads the deleting objects of one kind whole, once a list of metadata has shown them.

    No selector picks them. So one more list leaves out their neighbours by name.
    """

    def __init__(self, client: Client, kind: Kind, namespace: str, *, may_lag: bool) -> None:
        self._listing = partial(Listing, client, kind, namespace, may_lag=may_lag)
        self._names: set[str] = set()
        self._left_out: list[str] = []
        self._room = _LONGEST_SELECTOR
        self._unwanted = 0

    def note(self, obj: Object) -> None:
        if obj.deleting:
            self._names.add(obj.name)
        elif self._room > 0:
            self._left_out.append(obj.name)
            self._room -= len(obj.name) + len("metadata.name!=,")
        else:
            self._unwanted += 1

    def covers(self, ref: Ref) -> bool:
        """Whether the list has it, and costs less than reads by name."""
        spared = (len(self._names) - 1) * (_PAGE_SIZE // _READS_PER_PAGE)
        return ref.name in self._names and self._unwanted < spared

    async def read(self) -> dict[Ref, Object]:
        """Whatever is not in the result must be read by name."""
        # Another namespace may hold a deleting object of the same name.
        names = (name for name in self._left_out if name not in self._names)
        listing = self._listing(fields=",".join(f"metadata.name!={name}" for name in names))
        with suppress(ApiError):
            held = await listing.collect(lambda obj: obj if obj.deleting else None)
            return {obj.ref.by_name: obj for obj in held}
        return {}
