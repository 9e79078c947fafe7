"""Requests with bounded concurrency, deadlines, retries and paging."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import TypeVar
from urllib.parse import urlencode

from kubectl_unstick.cluster.errors import NO_REPLY, TOO_LARGE, ApiError, TimedOutError
from kubectl_unstick.cluster.proxy import Proxy
from kubectl_unstick.cluster.transport import ProxyConnection, Reply
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.text import compact
from kubectl_unstick.model.writes import Request

IN_FLIGHT = 16
PAGE_SIZE = 500
# Longer than the 30s that one webhook may take to time out.
REQUEST_TIMEOUT = 45.0
# Seconds between attempts. A server that answers gets a few; one that may be restarting, more.
_PAUSES = (0.1, 0.4, 1.0)
_PAUSES_WHEN_AWAY = (0.1, 0.4, 1.0, 2.0, 3.0, 4.0, 5.0, 5.0, 5.0, 5.0)
_LONGEST_RETRY_AFTER = 30.0
_LIST_RESTARTS = 3

# Asks for the server's cache. So does resourceVersion=0, but that turns paging off.
_ANY_VERSION = {"resourceVersion": "1", "resourceVersionMatch": "NotOlderThan"}

_JSON = "application/json"
_METADATA_LIST = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{_JSON}"

T = TypeVar("T")


class Client:
    def __init__(self, proxy: Proxy, timeout: float | None, log: Callable[[str], None]) -> None:
        self._proxy = proxy
        self._timeout = timeout or REQUEST_TIMEOUT
        self._log = log
        # Each has a pool of its own: a shared httpx pool spends more CPU than the requests do.
        self._idle: list[ProxyConnection] = []
        self._slots = asyncio.Semaphore(IN_FLIGHT)
        self._greeted = False
        self._given_up_until = 0.0
        self._clock_offset = 0.0
        self.minor_version = 0

    def now(self) -> float:
        """The server's time, since its timestamps decide what is stuck."""
        return time.time() + self._clock_offset

    async def greet(self) -> None:
        """One request before any fan-out: a login prompts once, and a failure is one line."""
        server = self._proxy.endpoint.server
        try:
            version = await self.read("/version")
        except ApiError as error:
            if error.code == 401 or "getting credentials" in error.message:
                raise UnstickError(
                    f"cannot log in to {server}: {error}; check your credentials"
                ) from None
            if not error.forbidden or "impersonate" in error.message:
                hint = "" if error.status else "; check the network and --context"
                raise UnstickError(f"cannot use {server}: {error}{hint}") from None
        else:
            self.minor_version = int("".join(filter(str.isdigit, version.get("minor", ""))) or 0)
        self._greeted = True

    async def read(self, url: str, accept: str = _JSON) -> Json:
        return await self._retrying("GET", url, {"Accept": accept}, None)

    async def get(self, ref: Ref) -> Object | None:
        """None if it is gone. Another object of the same name is not the one that `ref` means."""
        try:
            found = Object(ref.kind, await self.read(ref.path))
        except ApiError as error:
            if error.not_found:
                return None
            raise
        if not found.get("metadata.name"):
            raise ApiError(502, f"the reply to {ref.path} is not an object")
        return found if ref.uid in ("", found.uid) else None

    async def collect(
        self,
        kind: Kind,
        namespace: str,
        pick: Callable[[Object], T | None],
        *,
        whole: bool,
        labels: str = "",
        may_lag: bool = False,
    ) -> list[T]:
        """What `pick` makes of each object, from every page: part of a list is an error."""
        found: list[T] = []
        token, limit, restarts = "", PAGE_SIZE, 0
        while True:
            query = {"limit": limit, "continue": token, "labelSelector": labels}
            query.update(_ANY_VERSION if may_lag and not token else {})
            given = {key: value for key, value in query.items() if value}
            url = f"{kind.path(namespace)}?{urlencode(given, errors='surrogateescape')}"
            try:
                page = await self.read(url, _JSON if whole else _METADATA_LIST)
            except ApiError as error:
                if error.not_found:
                    return []
                # An aggregated API need not understand the request for a cached list.
                refused = may_lag and error.code in (400, 422)
                if (error.code == 410 or refused) and restarts < _LIST_RESTARTS:
                    found, token, restarts, may_lag = [], "", restarts + 1, False
                elif error.code == TOO_LARGE and limit == PAGE_SIZE:
                    # Even the largest objects that etcd takes fit in a page of this size.
                    limit = 20
                else:
                    raise
                continue
            if "items" not in page:
                raise ApiError(502, f"the reply to {url} is not a list")
            found += filter(None, (pick(Object(kind, item, whole)) for item in page["items"] or []))
            token = page.get("metadata", {}).get("continue", "")
            if not token:
                return found
            # Every kind's list may be queueing for its next page, and must not hold the last.
            del page

    async def write(self, request: Request) -> Json:
        content_type = "application/json-patch+json" if request.method == "PATCH" else _JSON
        headers = {"Accept": _JSON, "Content-Type": content_type}
        return await self._retrying(
            request.method,
            request.path,
            headers,
            compact(request.body).encode(errors="backslashreplace"),
        )

    async def probe(self, request: Request) -> Json:
        """The same write as a dry run. Every probe is built here."""
        # A DELETE with a body ignores the query and really deletes.
        body = {**request.body, "dryRun": ["All"]} if request.method == "DELETE" else request.body
        return await self.write(Request(request.method, f"{request.path}?dryRun=All", body))

    async def close(self) -> None:
        for connection in self._idle:
            await connection.close()

    async def _retrying(
        self, method: str, url: str, headers: dict[str, str], content: bytes | None
    ) -> Json:
        attempt = 0
        while True:
            try:
                return await self._once(method, url, headers, content)
            except ApiError as error:
                pauses = self._pauses(error, method)
                if attempt >= len(pauses):
                    if error.unreachable and pauses == _PAUSES_WHEN_AWAY:
                        self._given_up_until = time.monotonic() + 5
                    raise
                await asyncio.sleep(min(error.retry_after or pauses[attempt], _LONGEST_RETRY_AFTER))
                attempt += 1

    def _pauses(self, error: ApiError, method: str) -> tuple[float, ...]:
        if error.conversion_failed or time.monotonic() < self._given_up_until:
            return ()
        # Both refuse a request before it has any effect. After a 401 kubectl logs in again.
        if error.code == 429:
            return _PAUSES_WHEN_AWAY
        if error.code == 401:
            return _PAUSES[:2]
        if method != "GET" or not error.fate_unknown or "getting credentials" in error.message:
            return ()
        if isinstance(error, TimedOutError):
            return _PAUSES[:1] if self._greeted else ()
        # The aggregator answers for a dead API with a bare 503.
        away = error.unreachable and error.code != 503 and self._greeted
        return _PAUSES_WHEN_AWAY if away else _PAUSES

    async def _once(
        self, method: str, url: str, headers: dict[str, str], content: bytes | None
    ) -> Json:
        async with self._slots:
            self._proxy.revive()
            connection = self._idle.pop() if self._idle else ProxyConnection(self._proxy.socket)
            if connection.socket != self._proxy.socket:
                connection = ProxyConnection(self._proxy.socket)
            started, outcome = time.monotonic(), "no reply"
            try:
                exchange = connection.exchange(method, url, headers, content)
                reply = await asyncio.wait_for(exchange, self._timeout)
                outcome = str(reply.code)
            except asyncio.TimeoutError:
                raise TimedOutError(self._timeout) from None
            finally:
                self._idle.append(connection)
                self._log(
                    f"{method} {url} {outcome} in {(time.monotonic() - started) * 1000:.0f}ms"
                )
        if not self._greeted:
            self._set_clock(reply)
        return _decode(reply)

    def _set_clock(self, reply: Reply) -> None:
        if "date" in reply.headers:
            offset = parsedate_to_datetime(reply.headers["date"]).timestamp() - time.time()
            # The header is cut to whole seconds, so a small difference means none.
            self._clock_offset = offset + 1 if abs(offset) > 3 else 0


def _decode(reply: Reply) -> Json:
    if reply.code >= 300:
        error = ApiError.from_reply(reply.code, reply.body)
        retry_after = reply.headers.get("retry-after", "")
        error.retry_after = float(retry_after) if retry_after.isdecimal() else None
        raise error
    try:
        document = json.loads(reply.body)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise ApiError(NO_REPLY, "the reply is not a Kubernetes object")
    return document
