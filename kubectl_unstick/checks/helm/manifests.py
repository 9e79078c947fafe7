"""The objects that a record names."""

from __future__ import annotations

from typing import NamedTuple

import yaml

from kubectl_unstick.checks.helm.records import Record, UnreadableRecordError
from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.errors import CannotTellError
from kubectl_unstick.model.objects import Json, Ref, dig

KEEP_POLICY = "helm.sh/resource-policy"


class Entry(NamedTuple):
    # None if the server no longer serves its kind.
    ref: Ref | None
    title: str
    keep: bool


def says_keep(annotations: object) -> bool:
    return str(dig(annotations, (KEEP_POLICY,))).strip().lower() == "keep"


async def entries(view: View, record: Record, manifest: object) -> list[Entry]:
    resources, found = await view.api_resources(), []
    for document in _documents(record, str(manifest or "")):
        api_version, name = str(document.get("apiVersion")), str(document["metadata"]["name"])
        kind = resources.find(api_version, str(document.get("kind")))
        title = f"{document.get('kind')} {name}"
        if kind is None and any(api_version.startswith(f"{group}/") for group, _ in resources.dead):
            raise CannotTellError(f"{title} cannot be read, because {api_version} does not answer")
        namespace = str(document["metadata"].get("namespace") or record.obj.namespace)
        # BaseLoader reads a template's empty value as text.
        namespace = record.obj.namespace if namespace in ("null", "~") else namespace
        ref = Ref(kind, namespace if kind.namespaced else "", name) if kind else None
        found.append(Entry(ref, title, says_keep(document["metadata"].get("annotations"))))
    return found


def _documents(record: Record, manifest: str) -> list[Json]:
    try:
        # BaseLoader keeps a name such as 007 or 1e3 as it is written.
        loaded = list(yaml.load_all(manifest, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        raise UnreadableRecordError(record.obj, "its manifest is not valid YAML") from None
    for document in list(loaded):
        if str(dig(document, ("kind",))).endswith("List"):
            loaded += dig(document, ("items",)) or []
    return [document for document in loaded if dig(document, ("metadata", "name"))]
