"""The kinds that the server serves, and what a TYPE on the command line means."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote

from kubectl_unstick.cluster.client import Client
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.model.errors import UnstickError, UsageError
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Json
from kubectl_unstick.model.text import some, suggestion

_AGGREGATED = "".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList,"
    for version in ("v2", "v2beta1")
)
# These groups show objects that another group stores.
_MIRRORS = ("events.k8s.io", "extensions")


class Served(NamedTuple):
    kind: Kind
    singular: str
    short_names: tuple[str, ...]
    verbs: frozenset[str]

    @property
    def names(self) -> set[str]:
        return {self.kind.plural, self.singular, self.kind.name.lower()} - {""}


@dataclass
class ApiResources:
    # Each kind once, at its preferred version.
    served: dict[Kind, Served] = field(default_factory=dict)
    # The group and version of each API that did not answer.
    dead: list[tuple[str, str]] = field(default_factory=list)
    versions: set[tuple[str, str]] = field(default_factory=set)
    # Those with the status subresource, which a controller is meant to write.
    with_status: set[Kind] = field(default_factory=set)
    # Such as `all`.
    categories: dict[str, list[Kind]] = field(default_factory=dict)
    # By group and name, a kind at each version that serves it. The preferred one is first.
    _named: dict[tuple[str, str], list[Kind]] = field(default_factory=dict)

    def stored(self) -> list[Kind]:
        """The kinds whose objects can be left in etcd."""
        return [
            kind
            for kind, served in self.served.items()
            if {"list", "delete"} <= served.verbs and kind.group not in _MIRRORS
        ]

    def find(self, api_version: str, name: str) -> Kind | None:
        """The kind that a manifest or an ownerReference names, at whichever version is served."""
        group = api_version.rpartition("/")[0]
        if group == "extensions":
            # What it once served has moved to other built-in groups.
            return next((kind for kind in self.served if kind.name == name and kind.built_in), None)
        return next(iter(self._named.get((group, name), ())), None)

    def find_exact(self, api_version: str, name: str) -> Kind | None:
        """The kind at this very version, if that is served."""
        group, _, version = api_version.rpartition("/")
        return next((k for k in self._named.get((group, name), ()) if k.version == version), None)

    def called(self, name: str) -> list[Kind]:
        """The kinds of any group that have this name or plural, in any letter case."""
        return self._called.get(name.lower(), [])

    @cached_property
    def _called(self) -> dict[str, list[Kind]]:
        found: dict[str, list[Kind]] = {}
        for kind in self.stored():
            for name in self.served[kind].names:
                found.setdefault(name, []).append(kind)
        return found

    def resolve(self, typed: str, also_suggest: Iterable[str] = ()) -> Kind:
        name, _, qualifier = typed.lower().partition(".")
        named = [kind for kind, served in self.served.items() if name in served.names]
        short = [kind for kind, served in self.served.items() if name in served.short_names]
        named, short = self._within(named, qualifier), self._within(short, qualifier)
        built_in = [kind for kind in named + short if kind.built_in]
        if built_in:
            return min(built_in, key=lambda kind: kind.group in _MIRRORS)
        matches = named or short
        if len(matches) > 1:
            choices = " or ".join(sorted(kind.resource for kind in matches))
            raise UnstickError(f'the type "{typed}" is ambiguous; say {choices}')
        if not matches:
            hint = self._hint(name, also_suggest)
            # Nearer to a command than to any type, it is a slip in the command line.
            error = UnstickError if hint == self._hint(name, ()) else UsageError
            raise error(f'the server has no resource type "{typed}"{hint}')
        return matches[0]

    def _within(self, kinds: list[Kind], qualifier: str) -> list[Kind]:
        """kubectl takes `.GROUP`, `.VERSION.GROUP` and the start of a group."""
        version, _, group = qualifier.partition(".")
        exact = [
            kind
            for kind in kinds
            if qualifier in ("", kind.group)
            or (kind.group == group and (group, version) in self.versions)
        ]
        return exact or [kind for kind in kinds if kind.group.startswith(qualifier)]

    def _hint(self, name: str, also: Iterable[str]) -> str:
        known = (
            each for served in self.served.values() for each in (*served.names, *served.short_names)
        )
        hint = suggestion(name, [*known, *also]) or "; see kubectl api-resources"
        dead = some([f"{group}/{version}" for group, version in self.dead])
        return f"{hint} ({dead} did not answer)" if dead else hint

    def add(self, group: str, version: str, resources: list[Json]) -> None:
        self.versions.add((group, version))
        names = {resource["name"] for resource in resources}
        for resource in resources:
            if "/" not in resource["name"]:
                kind = Kind(
                    group, version, resource["kind"], resource["name"], resource["namespaced"]
                )
                short_names = tuple(resource.get("shortNames") or ())
                verbs = frozenset(resource.get("verbs") or ())
                served = Served(kind, resource.get("singularName", ""), short_names, verbs)
                if self.served.setdefault(kind, served) is served:
                    for category in resource.get("categories") or ():
                        self.categories.setdefault(category, []).append(kind)
                self._named.setdefault((group, kind.name), []).append(kind)
                below = {each["subresource"] for each in resource.get("subresources") or ()}
                if "status" in below or f"{kind.plural}/status" in names:
                    self.with_status.add(kind)


async def discover(client: Client) -> ApiResources:
    found = ApiResources()
    roots = (client.read(root, f"{_AGGREGATED}application/json") for root in ("/api", "/apis"))
    for document in await asyncio.gather(*roots):
        if document.get("kind") == "APIGroupDiscoveryList":
            _add_aggregated(found, document)
        elif document.get("kind") in ("APIVersions", "APIGroupList"):
            await _add_one_by_one(found, client, document)
        else:
            raise ApiError(502, "the reply to discovery is not a list of APIs")
    return found


def _add_aggregated(found: ApiResources, document: Json) -> None:
    for entry in document.get("items") or []:
        group = entry.get("metadata", {}).get("name", "")
        for version in entry.get("versions") or []:
            if version.get("freshness", "Current") != "Current":
                found.dead.append((group, version["version"]))
                continue
            resources = [
                {
                    **resource,
                    "name": resource["resource"],
                    "kind": resource["responseKind"]["kind"],
                    "namespaced": resource["scope"] == "Namespaced",
                    "singularName": resource.get("singularResource", ""),
                }
                for resource in version.get("resources") or []
                if (resource.get("responseKind") or {}).get("kind")
            ]
            found.add(group, version["version"], resources)


async def _add_one_by_one(found: ApiResources, client: Client, document: Json) -> None:
    async def resources(group: str, version: str) -> list[Json] | None:
        path = f"/apis/{quote(group)}/{quote(version)}" if group else f"/api/{quote(version)}"
        try:
            listed = await client.read(path)
            if listed.get("kind") != "APIResourceList":
                raise ApiError(502, f"the reply to {path} is not a list of resources")
            return listed.get("resources") or []
        except ApiError as error:
            if not group:
                raise
            return [] if error.not_found else None

    apis = list(_legacy_apis(document))
    for api, listed in zip(apis, await asyncio.gather(*(resources(*api) for api in apis))):
        if listed is None:
            found.dead.append(api)
        else:
            found.add(*api, listed)


def _legacy_apis(document: Json) -> Iterator[tuple[str, str]]:
    for version in document.get("versions") or []:
        yield "", version
    for group in document.get("groups") or []:
        preferred = group.get("preferredVersion")
        for entry in sorted(group["versions"], key=lambda each: each != preferred):
            yield group["name"], entry["version"]
