"""One request at a time on one connection: kr8s's async API on the proxy's socket."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import h11
import kr8s.asyncio

from kubectl_unstick import __version__
from kubectl_unstick.cluster.errors import NO_REPLY, TOO_LARGE, ApiError
from kubectl_unstick.model.objects import OUR_NAME

_CHUNK = 2**18
# Without Accept-Encoding the proxy negotiates compression, and undoes it for us.
_HEADERS = (("Host", "localhost"), ("User-Agent", f"{OUR_NAME}/{__version__}"))


class Reply(NamedTuple):
    code: int
    # By their names in lower case.
    headers: Mapping[bytes, bytes]
    body: bytes


class ProxyConnection(kr8s.asyncio.Api):
    """Left to read a kubeconfig, kr8s can reach another cluster or user than kubectl does.

    So its authentication is never set up, and a private session and hook aim it at the socket.
    """

    def __init__(self, socket: str) -> None:
        self.auth = cast(Any, SimpleNamespace(tls_server_name=None))
        self._session: Any = _SocketSession(socket)
        self.socket = socket

    def _construct_url(
        self, version: str = "v1", base: str = "", namespace: str | None = None, url: str = ""
    ) -> str:
        # kr8s would turn /apis into /apis/, which silently gives legacy discovery.
        return url

    async def exchange(
        self, method: str, url: str, headers: dict[str, str], content: bytes | None, largest: int
    ) -> Reply:
        """After an error, the connection is of no more use."""
        request: dict[str, Any] = {"headers": headers, "content": content, "largest": largest}
        try:
            async with self.call_api(method, url=url, raise_for_status=False, **request) as reply:
                return cast(Reply, reply)
        except (OSError, h11.ProtocolError) as error:
            raise ApiError(NO_REPLY, f"the connection broke: {error or 'no reply'}") from None

    def close(self) -> None:
        self._session.disconnect()


class _SocketSession:
    """In place of httpx's client, which would double the CPU time of a request."""

    is_closed = False

    def __init__(self, socket: str) -> None:
        self._socket = socket
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def request(
        self, method: str, url: str, headers: dict[str, str], content: bytes | None, largest: int
    ) -> Reply:
        if not self._streams or self._streams[0].at_eof():
            self.disconnect()
            self._streams = await asyncio.open_unix_connection(self._socket, limit=_CHUNK)
        reader, writer = self._streams
        http, length = h11.Connection(h11.CLIENT), ("Content-Length", str(len(content or b"")))
        fields = [*_HEADERS, *headers.items(), *([length] if content else [])]
        head = http.send(h11.Request(method=method, target=url, headers=fields))
        writer.write(head + (content or b""))

        chunks, size = [], 0
        while type(event := http.next_event()) is not h11.EndOfMessage:
            if event is h11.NEED_DATA:
                http.receive_data(await reader.read(_CHUNK))
            elif type(event) is h11.Response:
                reply = event
            elif type(event) is h11.Data:
                chunks.append(event.data)
                size += len(event.data)
                if size > largest:
                    limit = f"the limit of {largest // 2**20} MiB"
                    raise ApiError(TOO_LARGE, f"the reply to {url} is over {limit}")
        if http.their_state is not h11.DONE:
            self.disconnect()
        fields_of_reply = {name.lower(): value for name, value in reply.headers.raw_items()}
        return Reply(reply.status_code, fields_of_reply, b"".join(chunks))

    def disconnect(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None
