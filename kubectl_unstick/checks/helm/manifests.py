"""The objects that a record names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from kubectl_unstick.checks.helm.records import Record, UnreadableRecordError
from kubectl_unstick.cluster.discovery import ApiResources
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.model import go_yaml
from kubectl_unstick.model.errors import CannotTellError, UsageError
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Json, Object, Ref, dig

KEEP_POLICY = "helm.sh/resource-policy"

_HEAD_KEY = re.compile(r"""^["']?(apiVersion|kind|metadata|items|<<)""", re.MULTILINE | re.I)
_TOP_KEY = re.compile(r"^[A-Za-z]", re.MULTILINE)


@dataclass(frozen=True)
class Document:
    """What stands between two `---` of a manifest."""

    record: Record
    text: str

    @cached_property
    def content(self) -> Any:
        try:
            return go_yaml.load(self.text)
        except go_yaml.InvalidYamlError as error:
            if error.problem == go_yaml.TOO_MANY_ALIASES:
                where = f"the manifest in {self.record.obj.ref.described}"
                raise UsageError(f"{where} is refused: {error.problem}") from None
            # The parser's other words can quote a part of the record.
            raise UnreadableRecordError(self.record.obj, "its manifest is not valid YAML") from None

    @cached_property
    def head(self) -> Any:
        """The content up to its last line on what it is. The rest can take seconds to parse."""
        last = max((found.end() for found in _HEAD_KEY.finditer(self.text)), default=len(self.text))
        if rest := _TOP_KEY.search(self.text, last):
            with suppress(go_yaml.InvalidYamlError):
                return go_yaml.load(self.text[: rest.start()])
        return self.content


class Entry(NamedTuple):
    """One object of a manifest."""

    document: Document
    # As much of it as the document's head holds.
    head: Json
    api_version: str
    kind_name: str
    name: str
    # At the manifest's version if that is served, or else at another. None if the kind has gone.
    kind: Kind | None
    namespace: str
    keep: bool

    @property
    def ref(self) -> Ref | None:
        if self.kind is None or not self.name:
            return None
        return Ref(self.kind, self.namespace if self.kind.namespaced else "", self.name)

    @property
    def title(self) -> str:
        return f"{self.kind_name} {self.name}".strip()

    @property
    def is_served(self) -> bool:
        return self.kind is not None and self.kind.api_version == self.api_version.lstrip("/")

    @property
    def content(self) -> Json:
        """The head of a list holds all of its items."""
        return self.head if "items" in self.document.head else self.document.content


async def entries(view: View, record: Record) -> list[Entry]:
    """Those of its manifest, which leaves out the hooks."""

    async def read() -> list[Entry]:
        return await entries_in(view, record, record.payload.get("manifest"))

    return await view.once(("manifest", record.obj.ref), read)


async def live(view: View, named: Iterable[Entry]) -> list[tuple[Entry, Object]]:
    """The objects that exist and can be read. The view notes those that cannot."""

    by_ref = {entry.ref: entry for entry in named if entry.ref}
    found = await side_by_side(map(view.get, by_ref))
    return [(entry, obj) for entry, obj in zip(by_ref.values(), found) if obj]


async def entries_in(view: View, record: Record, manifest: object) -> list[Entry]:
    resources = await view.api_resources()
    return [entry for each in documents(record, manifest) for entry in entries_of(each, resources)]


def documents(record: Record, manifest: object) -> list[Document]:
    return [Document(record, text) for text in go_yaml.split(str(manifest or ""))]


def entries_of(document: Document, resources: ApiResources) -> Iterator[Entry]:
    for obj in _objects_in(document.head):
        api_version, kind_name = str(obj.get("apiVersion") or ""), str(obj["kind"])
        name, namespace = (_text(obj, "metadata", key) for key in ("name", "namespace"))
        kind = resources.find_exact(api_version, kind_name)
        # An API that is down looks just like one that was removed.
        if kind is None and any(api_version.startswith(f"{group}/") for group, _ in resources.dead):
            raise CannotTellError(
                f"{kind_name} {name} cannot be read, because {api_version} does not answer"
            )
        yield Entry(
            document,
            obj,
            api_version,
            kind_name,
            name,
            kind or resources.find(api_version, kind_name),
            namespace or document.record.namespace,
            _has_policy(obj) or _has_policy(document.head),
        )


def _objects_in(content: Any) -> Iterator[Json]:
    """To Kubernetes, whatever has `items` is a list, and gives its type to items that have none."""
    if not (isinstance(content, dict) and content.get("kind")):
        return
    if "items" not in content:
        yield content
        return
    inherited = {
        "apiVersion": content.get("apiVersion"),
        "kind": str(content["kind"]).removesuffix("List"),
    }
    for item in content["items"] if isinstance(content["items"], list) else ():
        yield from _objects_in({**inherited, **item} if isinstance(item, dict) else None)


def _text(obj: Json, *path: str) -> str:
    value = dig(obj, path)
    return value if isinstance(value, str) else ""


def _has_policy(obj: Json) -> bool:
    """Helm keeps an object whatever the policy's value, and reads these keys in any case."""
    return any(
        isinstance(annotations, dict) and KEEP_POLICY in annotations
        for metadata in _any_case(obj, "metadata")
        for annotations in _any_case(metadata, "annotations")
    )


def _any_case(data: Any, key: str) -> list[Any]:
    return [data[each] for each in data if each.lower() == key] if isinstance(data, dict) else []
