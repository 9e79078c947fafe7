"""The Service or URL behind a webhook or an APIService."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import urlsplit

from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.kinds import SERVICE
from kubectl_unstick.model.objects import Json, Object, Ref


class Backend(NamedTuple):
    service: Ref | None
    url: str

    @classmethod
    def of(cls, config: Json) -> Backend:
        service = config.get("service")
        if service:
            return cls(Ref(SERVICE, service["namespace"], service["name"]), "")
        return cls(None, config.get("url", ""))

    def __str__(self) -> str:
        return self.service.described if self.service else self.url or "an unread address"

    @property
    def address(self) -> str:
        """As the server's errors spell it."""
        if self.service:
            return f"//{self.service.name}.{self.service.namespace}.svc"
        return f"//{urlsplit(self.url).netloc}{urlsplit(self.url).path}?"

    async def trouble(self, view: View) -> str:
        """What a GET can show to be wrong with it."""
        if not self.service or await view.try_get(self.service) or view.was_unread(self.service):
            return ""
        return f"{self} does not exist"


def is_dead_api(service: Object) -> bool:
    return (
        bool(service.get("spec.service"))
        and service.condition("Available").get("status") == "False"
    )
