"""Admission webhooks, the writes that they see, and the backend of a webhook or an APIService."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.kinds import (
    MUTATING_WEBHOOKS,
    NAMESPACE,
    SERVICE,
    WEBHOOK_CONFIGURATIONS,
)
from kubectl_unstick.model.objects import Json, Object, Ref, selects
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.writes import EXEMPTION_PREFIX

_OPERATIONS = {"PATCH": "UPDATE", "PUT": "UPDATE", "POST": "CREATE", "DELETE": "DELETE"}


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
        if not self.service or await view.get(self.service) is not None:
            return ""
        return f"{self} does not exist"


def is_dead_api(service: Object) -> bool:
    return (
        bool(service.get("spec.service"))
        and service.condition("Available").get("status") == "False"
    )


@dataclass(frozen=True, eq=False)
class Webhook:
    configuration: Object
    spec: Json

    @property
    def name(self) -> str:
        return str(self.spec["name"])

    @property
    def backend(self) -> Backend:
        return Backend.of(self.spec["clientConfig"])

    @property
    def mutates(self) -> bool:
        return self.configuration.kind == MUTATING_WEBHOOKS

    @property
    def fails_closed(self) -> bool:
        return self.spec.get("failurePolicy") != "Ignore"

    @property
    def conditions(self) -> list[Json]:
        return self.spec.get("matchConditions") or []

    @property
    def exempting_runs(self) -> list[str]:
        names = (condition["name"] for condition in self.conditions)
        return [
            name.removeprefix(EXEMPTION_PREFIX)
            for name in names
            if name.startswith(EXEMPTION_PREFIX)
        ]


def webhooks_in(configuration: Object) -> list[Webhook]:
    return [Webhook(configuration, spec) for spec in configuration.get("webhooks", [])]


async def is_leftover(view: View, configuration: Object) -> bool:
    """Whether every one of its webhooks calls a Service that has gone."""
    troubles = [await hook.backend.trouble(view) for hook in webhooks_in(configuration)]
    return bool(troubles) and all(troubles)


async def all_webhooks(view: View) -> list[Webhook]:
    async def read() -> list[Webhook]:
        lists = await side_by_side(view.objects(kind) for kind in WEBHOOK_CONFIGURATIONS)
        return [hook for listed in lists for each in listed or [] for hook in webhooks_in(each)]

    return await view.once("webhooks", read)


def reaches(rules: list[Json], step: Step) -> bool:
    """Whether admission rules name the write of a step."""
    kind, request = step.ref.kind, step.request
    subresource = request.path[len(step.ref.path) :]
    spellings = {f"{kind.plural}{subresource}", f"*{subresource}", f"{kind.plural}/*", "*/*"}
    return any(
        {kind.group, "*"} & set(rule.get("apiGroups", []))
        and {_OPERATIONS[request.method], "*"} & set(rule.get("operations", []))
        and spellings & set(rule.get("resources", []))
        and rule.get("scope", "*") in ("*", "Namespaced" if kind.namespaced else "Cluster")
        for rule in rules
    )


async def called_for(view: View, step: Step) -> tuple[Webhook, ...]:
    """All but matchConditions is checked, since only the server can run those."""
    if step.ref.kind in WEBHOOK_CONFIGURATIONS:
        return ()
    labels = step.seen.labels if step.seen else None
    return tuple(
        [
            hook
            for hook in await all_webhooks(view)
            if reaches(hook.spec.get("rules") or [], step)
            and (labels is None or selects(hook.spec.get("objectSelector"), labels))
            and await _in_its_namespaces(view, hook, step.ref)
        ]
    )


async def _in_its_namespaces(view: View, hook: Webhook, ref: Ref) -> bool:
    selector = hook.spec.get("namespaceSelector")
    name = ref.scope_name
    namespace = await view.get(Ref(NAMESPACE, "", name)) if selector and name else None
    return not namespace or selects(selector, namespace.labels)
