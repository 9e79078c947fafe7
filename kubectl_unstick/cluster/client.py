"""Requests with bounded concurrency, deadlines and retries."""

from __future__ import annotations

import asyncio
import calendar
import json
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from email.utils import parsedate
from typing import TypeVar

from kubectl_unstick.cluster.errors import NO_REPLY, ApiError, TimedOutError
from kubectl_unstick.cluster.proxy import Proxy
from kubectl_unstick.cluster.transport import ProxyConnection, Reply
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.text import compact
from kubectl_unstick.model.writes import Request

# Enough to list every kind of a namespace in one round trip.
IN_FLIGHT = 48
# Of those, the writes, or the lists that cover every namespace. They cost the server far more.
HEAVY_IN_FLIGHT = 16
LARGEST_REPLY = 64 * 2**20
# Longer than the 30s that one webhook may take to time out.
REQUEST_TIMEOUT = 45.0
# Seconds between attempts. A server that answers gets a few; one that may be restarting, more.
_PAUSES = (0.1, 0.4, 1.0)
_PAUSES_WHEN_AWAY = (0.1, 0.4, 1.0, 2.0, 3.0, 4.0, 5.0, 5.0, 5.0, 5.0)
_LONGEST_RETRY_AFTER = 30.0
# The usual life of a device code.
_LONGEST_LOGIN = 900.0
# Seconds between looks at whether kubectl is logging in.
_LOOK_EVERY = 1.0
_LOG_TIMEOUT = 3.0
_LARGEST_LOG = 2**20

JSON = "application/json"

T = TypeVar("T")


class Client:
    """Clients that share a lock as `logins` take turns at logins that may prompt."""

    def __init__(
        self,
        proxy: Proxy,
        timeout: float | None,
        log: Callable[[str], None],
        logins: asyncio.Lock | None = None,
    ) -> None:
        self._proxy = proxy
        self._logins = logins
        self._timeout = timeout or REQUEST_TIMEOUT
        self._log = log
        self._idle: list[ProxyConnection] = []
        self._slots = asyncio.Semaphore(IN_FLIGHT)
        self._greeted = self._closed = False
        self._given_up_until = 0.0
        self._clock_offset = 0.0
        self.minor_version = 0
        self.requests_sent = 0

    def now(self) -> float:
        """The server's time, since its timestamps decide what is stuck."""
        return time.time() + self._clock_offset

    async def greet(self, start_reading: Callable[[], None]) -> None:
        """The first request. It words any failure to connect, and goes alone if it may log in."""
        server, logs_in = self._proxy.endpoint.server, self._proxy.endpoint.login_plugin
        if not logs_in:
            start_reading()
        try:
            version = await self._read_in_turn("/version")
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
        start_reading()

    async def read(self, url: str, accept: str = JSON, largest: int = LARGEST_REPLY) -> Json:
        return await self._retrying("GET", url, {"Accept": accept}, None, largest)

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

    async def log(self, pod: Ref, query: str) -> str:
        """One short try: a kubelet that does not answer must not hold up the diagnosis."""
        request = self._exchange("GET", f"{pod.path}/log?{query}", {}, None, _LARGEST_LOG)
        with suppress(ApiError, asyncio.TimeoutError):
            reply = await asyncio.wait_for(request, _LOG_TIMEOUT)
            return reply.body.decode(errors="replace") if reply.code == 200 else ""
        return ""

    async def write(self, request: Request) -> Json:
        content_type = "application/json-patch+json" if request.method == "PATCH" else JSON
        headers = {"Accept": JSON, "Content-Type": content_type}
        return await self._retrying(
            request.method,
            request.path,
            headers,
            compact(request.body).encode(errors="backslashreplace"),
            LARGEST_REPLY,
        )

    async def probe(self, request: Request) -> Json:
        """The same write as a dry run. Every probe is built here."""
        # A DELETE with a body ignores the query and really deletes.
        body = {**request.body, "dryRun": ["All"]} if request.method == "DELETE" else request.body
        return await self.write(Request(request.method, f"{request.path}?dryRun=All", body))

    async def close(self) -> None:
        self._closed = True
        for connection in self._idle:
            connection.close()

    async def _read_in_turn(self, url: str) -> Json:
        """The turn ends with the login, so that a silent server holds up no other."""
        if not (self._logins and self._proxy.endpoint.login_may_prompt):
            return await self.read(url)
        with ExitStack() as until_read:
            async with self._logins:
                reading = until_read.enter_context(_started(self.read(url)))
                while not reading.done():
                    await asyncio.wait([reading], timeout=_LOOK_EVERY)
                    if not self._proxy.is_logging_in():
                        break
            return await reading

    async def _retrying(
        self, method: str, url: str, headers: dict[str, str], content: bytes | None, largest: int
    ) -> Json:
        attempt = 0
        while True:
            try:
                return _decode(await self._exchange(method, url, headers, content, largest))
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
        # A 429 is also how an eviction is refused, and asking again does not change that.
        if "disruption budget" in error.message or "denied the request" in error.message:
            return ()
        # These refuse a request before it has any effect. After a 401 kubectl logs in again.
        if error.code == 429 or (error.code == 503 and error.status and error.retry_after):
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

    async def _exchange(
        self, method: str, url: str, headers: dict[str, str], content: bytes | None, largest: int
    ) -> Reply:
        async with self._slots:
            if self._closed:
                # A read that nobody awaits any more must not bring the proxy back.
                raise asyncio.CancelledError
            self.requests_sent += 1
            self._proxy.revive()
            connection = self._connection()
            started, outcome = time.monotonic(), "no reply"
            try:
                reply = await self._in_time(
                    connection.exchange(method, url, headers, content, largest)
                )
            except BaseException:
                connection.close()
                raise
            else:
                outcome = str(reply.code)
                self._idle.append(connection)
            finally:
                took = f"{(time.monotonic() - started) * 1000:.0f}ms"
                part = ", metadata only" * ("Metadata" in headers.get("Accept", ""))
                self._log(f"{method} {url} {outcome} in {took}{part}")
        if not self._greeted:
            self._set_clock(reply)
        return reply

    def _connection(self) -> ProxyConnection:
        while self._idle:
            connection = self._idle.pop()
            if connection.socket == self._proxy.socket:
                return connection
            connection.close()
        return ProxyConnection(self._proxy.socket)

    async def _in_time(self, exchange: Awaitable[Reply]) -> Reply:
        """The request timeout is for the server. It starts anew while kubectl logs in."""
        sent = since = time.monotonic()
        with _started(exchange) as task:
            while True:
                left = since + self._timeout - time.monotonic()
                await asyncio.wait([task], timeout=min(_LOOK_EVERY, left))
                if task.done():
                    return task.result()
                now = time.monotonic()
                if now < sent + _LONGEST_LOGIN and self._proxy.is_logging_in():
                    since = now
                elif now >= since + self._timeout:
                    raise TimedOutError(self._timeout)

    def _set_clock(self, reply: Reply) -> None:
        if date := parsedate(reply.headers.get(b"date", b"").decode()):
            offset = calendar.timegm(date) - time.time()
            # The header is cut to whole seconds, so a small difference means none.
            self._clock_offset = offset + 1 if abs(offset) > 3 else 0


@contextmanager
def _started(work: Awaitable[T]) -> Iterator[asyncio.Future[T]]:
    """Runs the work until the block ends."""
    task = asyncio.ensure_future(work)
    try:
        yield task
    finally:
        # If it failed just as we were cancelled, asyncio would print an error that nobody read.
        if not (task.cancel() or task.cancelled()):
            task.exception()


def _decode(reply: Reply) -> Json:
    if reply.code >= 300:
        error = ApiError.from_reply(reply.code, reply.body)
        retry_after = reply.headers.get(b"retry-after", b"")
        error.retry_after = float(retry_after) if retry_after.isdigit() else None
        raise error
    try:
        document = json.loads(reply.body)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise ApiError(NO_REPLY, "the reply is not a Kubernetes object")
    return document
