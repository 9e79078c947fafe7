"""One request at a time on one connection: kr8s's async API on the proxy's socket."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import httpx
import kr8s
import kr8s.asyncio

from kubectl_unstick import __version__
from kubectl_unstick.cluster.errors import NO_REPLY, TOO_LARGE, ApiError
from kubectl_unstick.model.objects import OUR_NAME

LARGEST_REPLY = 64 * 2**20


class Reply(NamedTuple):
    code: int
    headers: Mapping[str, str]
    body: bytes


class ProxyConnection(kr8s.asyncio.Api):
    """Left to read a kubeconfig, kr8s can reach another cluster or user than kubectl does.

    So its authentication is never awaited, and these two private hooks aim it at the socket.
    """

    def __init__(self, socket: str) -> None:
        super().__init__(bypass_factory=True, serviceaccount="")
        self.socket = socket

    async def _create_session(self) -> None:
        self._session = httpx.AsyncClient(
            base_url="http://localhost",
            # There is no TLS on the socket, and loading CA certificates is slow.
            transport=httpx.AsyncHTTPTransport(uds=self.socket, verify=False),
            headers={"User-Agent": f"{OUR_NAME}/{__version__}"},
            timeout=None,
            trust_env=False,
        )
        # Without this header the proxy negotiates compression, and undoes it faster than we can.
        del self._session.headers["Accept-Encoding"]

    def _construct_url(
        self, version: str = "v1", base: str = "", namespace: str | None = None, url: str = ""
    ) -> str:
        # kr8s would turn /apis into /apis/, which silently gives legacy discovery.
        return url

    async def exchange(
        self, method: str, url: str, headers: dict[str, str], content: bytes | None
    ) -> Reply:
        try:
            async with self.call_api(
                method,
                url=url,
                raise_for_status=False,
                stream=True,
                headers=headers,
                content=content,
            ) as response:
                body = bytearray()
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > LARGEST_REPLY:
                        limit = f"{LARGEST_REPLY // 2**20} MiB"
                        raise ApiError(
                            TOO_LARGE, f"the reply to {url} is over the limit of {limit}"
                        )
                return Reply(response.status_code, response.headers, bytes(body))
        except (httpx.HTTPError, kr8s.APITimeoutError) as error:
            raise ApiError(NO_REPLY, f"the connection broke: {error or 'no reply'}") from None

    async def close(self) -> None:
        if self._session:
            await self._session.aclose()
