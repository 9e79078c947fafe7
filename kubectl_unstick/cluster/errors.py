"""A request that failed, with the server's own words."""

from __future__ import annotations

import json
import re

from kubectl_unstick.model.errors import UnstickError, is_denial
from kubectl_unstick.model.objects import Json, dig
from kubectl_unstick.model.text import excerpt

NO_REPLY = 0
TOO_LARGE = 413


class ApiError(UnstickError):
    def __init__(self, code: int, message: str, status: Json | None = None) -> None:
        super().__init__(excerpt(message))
        self.code = code
        self.message = message
        # The server's Status. None when the reply came from the proxy or a gateway, or never came.
        self.status = status
        self.retry_after: float | None = None

    @classmethod
    def from_reply(cls, code: int, body: bytes) -> ApiError:
        try:
            status = json.loads(body)
            return cls(code, str(status["message"]), status)
        except (ValueError, LookupError, TypeError):
            return cls(code, body.decode(errors="replace").strip() or f"HTTP {code}")

    @property
    def not_found(self) -> bool:
        """A gateway's 404 says nothing about the object. The plain one is for a removed kind."""
        return self.code == 404 and (bool(self.status) or self.message == "404 page not found")

    @property
    def forbidden(self) -> bool:
        return self.code == 403 and is_denial(self.message)

    @property
    def stale(self) -> bool:
        """The object is not as the write expected. A failed JSON-patch test is a bare 422."""
        bare = self.code == 422 and not dig(self.status, ("details", "causes"))
        # Somebody else's eviction has spent the budget first.
        spent = self.code == 429 and "disruption budget" in self.message
        return (
            self.not_found or self.code == 409 or spent or (bare and "denied" not in self.message)
        )

    @property
    def webhook_failed(self) -> bool:
        return "failed calling webhook" in self.message

    @property
    def conversion_failed(self) -> bool:
        return "conversion webhook for" in self.message or bool(self.dropped_version)

    @property
    def dropped_version(self) -> str:
        """The version in which an object is stored, if its CRD no longer has that."""
        found = re.search(
            r"convert CR from an invalid group/version: [\w.-]+/([\w-]+)", self.message
        )
        return found[1] if found else ""

    @property
    def corrupt(self) -> bool:
        """The server cannot decrypt or decode something that it has stored."""
        # The Go constant has the second spelling, and its value the first.
        by_reason = dig(self.status, ("reason",)) in ("StorageReadError", "StoreReadError")
        return by_reason or (self.code == 500 and "StorageError: corrupt object" in self.message)

    @property
    def fate_unknown(self) -> bool:
        """Whether a write that failed like this may have been applied."""
        return self.code == NO_REPLY or self.code >= 500

    @property
    def unreachable(self) -> bool:
        return self.fate_unknown and self.status is None


class TimedOutError(ApiError):
    def __init__(self, seconds: float) -> None:
        super().__init__(NO_REPLY, f"no whole reply within {seconds:g}s (--request-timeout)")
