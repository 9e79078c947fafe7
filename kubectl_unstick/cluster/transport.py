"""One request at a time on one connection: kr8s's async API on the proxy's socket."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import h11
import httpx
import kr8s.asyncio

from kubectl_unstick import __version__
from kubectl_unstick.cluster.errors import NO_REPLY, TOO_LARGE, ApiError
from kubectl_unstick.model.objects import OUR_NAME

_CHUNK = 2**18


class Reply(NamedTuple):
    code: int
    headers: Mapping[str, str]
    body: bytes


class ProxyConnection(kr8s.asyncio.Api):
    """Left to read a kubeconfig, kr8s can reach another cluster or user than kubectl does.

    So its authentication is never set up, and a private session and hook aim it at the socket.
    """

    def __init__(self, socket: str) -> None:
        self.auth = cast(Any, SimpleNamespace(tls_server_name=None))
        self._session: _SocketSession = _SocketSession(socket)
        self.socket = socket

    def _construct_url(
        self, version: str = "v1", base: str = "", namespace: str | None = None, url: str = ""
    ) -> str:
        # kr8s would turn /apis into /apis/, which silently gives legacy discovery.
        return f"http://localhost{url}"

    async def exchange(
        self, method: str, url: str, headers: dict[str, str], content: bytes | None, largest: int
    ) -> Reply:
        """After an error, the connection is of no more use."""
        self._session.largest = largest
        try:
            async with self.call_api(
                method,
                url=url,
                raise_for_status=False,
                stream=True,
                headers=headers,
                content=content,
            ) as response:
                body = b"".join([chunk async for chunk in response.aiter_raw()])
                return Reply(response.status_code, response.headers, body)
        except (OSError, h11.ProtocolError, httpx.HTTPError) as error:
            raise ApiError(NO_REPLY, f"the connection broke: {error or 'no reply'}") from None

    def close(self) -> None:
        self._session.disconnect()


class _SocketSession(httpx.AsyncClient):
    """One connection. httpx's pool, cookies and redirects double the CPU time of a request."""

    def __init__(self, socket: str) -> None:
        super().__init__(transport=httpx.AsyncBaseTransport(), trust_env=False)
        # Without Accept-Encoding the proxy negotiates compression, and undoes it for us.
        self.headers.clear()
        self.headers["User-Agent"] = f"{OUR_NAME}/{__version__}"
        self._socket = socket
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self.largest = 0

    async def send(self, request: httpx.Request, **_: object) -> httpx.Response:
        if not self._streams or self._streams[0].at_eof():
            self.disconnect()
            self._streams = await asyncio.open_unix_connection(self._socket, limit=_CHUNK)
        reader, writer = self._streams
        http, target = h11.Connection(h11.CLIENT), request.url.raw_path
        head = h11.Request(method=request.method, target=target, headers=request.headers.raw)
        events = (head, h11.Data(request.content), h11.EndOfMessage())
        writer.write(b"".join(http.send(event) or b"" for event in events))

        chunks, size = [], 0
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                http.receive_data(await reader.read(_CHUNK))
            elif isinstance(event, h11.Response):
                reply = event
            elif isinstance(event, h11.Data):
                chunks.append(event.data)
                size += len(event.data)
                if size > self.largest:
                    limit = f"the limit of {self.largest // 2**20} MiB"
                    raise ApiError(TOO_LARGE, f"the reply to {target.decode()} is over {limit}")
        if http.their_state is not h11.DONE:
            self.disconnect()
        body = httpx.ByteStream(b"".join(chunks))
        return httpx.Response(reply.status_code, headers=reply.headers.raw_items(), stream=body)

    def disconnect(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None
