"""Who owns which field of an object, as server-side apply records it in `managedFields`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from kubectl_unstick.model.objects import Json, Object, dig
from kubectl_unstick.model.text import compact
from kubectl_unstick.model.times import parse_time

PATH = ("metadata", "managedFields")
# The server's name for whoever wrote an object that has no managedFields.
UNTRACKED = "before-first-apply"
FLUX_MANAGER = "helm-controller"

# The keys down to one field: `f:NAME` in a map, `k:{KEYS}` in a list, `v:VALUE` in a set.
Field = tuple[str, ...]
ABSENT: Any = object()

_RELEASE_NAME = ("fieldsV1", "f:metadata", "f:annotations", "f:meta.helm.sh/release-name")


def writers_of(obj: Object, part: str) -> list[Json]:
    """The entries that own some of its `spec`, or of its `status`."""
    return [entry for entry in obj.writers if f"f:{part}" in (entry.get("fieldsV1") or {})]


def last_write(obj: Object, *parts: str) -> float:
    times = (parse_time(entry.get("time")) for part in parts for entry in writers_of(obj, part))
    return max(filter(None, times), default=obj.created_at)


def helm_entry(obj: Object) -> Json | None:
    """What Helm 4 applied. Its manager is named after the program, which need not be `helm`."""
    applied = [
        entry
        for entry in obj.writers
        if entry.get("operation") == "Apply" and dig(entry, _RELEASE_NAME) is not None
    ]
    return min(applied, key=lambda entry: entry.get("manager") != "helm", default=None)


def first_entry(obj: Object) -> Json:
    """With any entry at all, an apply no longer gives every field to `before-first-apply`."""
    fields: Json = {}
    for key in reversed(_RELEASE_NAME[1:]):
        fields = {key: fields}
    entry = {"manager": "helm", "operation": "Apply", "apiVersion": obj.kind.api_version}
    return {**entry, "fieldsType": "FieldsV1", "fieldsV1": fields}


def differences(live: Any, wanted: Any, field: Field = ()) -> Iterator[tuple[Field, Any, Any]]:
    """Like `changed_by`, where no entry tells the fields. Items of a list are paired by name."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        for key in sorted(live.keys() & wanted.keys() - {"apiVersion", "status"}):
            yield from differences(live[key], wanted[key], (*field, f"f:{key}"))
    elif isinstance(live, list) and live and isinstance(live[0], dict):
        for item in live:
            key = f"k:{compact({'name': item.get('name')})}"
            if "name" in item:
                yield from differences(item, value_at(wanted, (key,)), (*field, key))
    elif wanted not in (live, None, ABSENT):
        yield field, live, wanted


def changed_by(obj: Object, entry: Json, wanted: Json) -> Iterator[tuple[Field, Any, Any]]:
    """Each field of the entry that `wanted` gives another value, with the live and wanted values.

    The server compares values as they are written, so 0.5 differs from "500m" there too.
    """
    for field in _leaves(entry.get("fieldsV1") or {}):
        new = value_at(wanted, field)
        live = ABSENT if new is ABSENT else value_at(obj.raw, field)
        if live is not ABSENT and live != new and not _is_merged(obj, field, live):
            yield field, live, new


def _leaves(fields: Json, above: Field = ()) -> Iterator[Field]:
    for key, below in fields.items():
        if below:
            yield from _leaves(below, (*above, key))
        elif key != ".":
            yield (*above, key)


def _is_merged(obj: Object, field: Field, live: Any) -> bool:
    """To own a map whose keys are owned one by one is to own none of them."""
    return live in ({}, []) or any(dig(entry, ("fieldsV1", *field)) for entry in obj.writers)


def value_at(data: Any, field: Field) -> Any:
    for key in field:
        style, _, text = key.partition(":")
        if style == "f" and isinstance(data, dict):
            data = data.get(text, ABSENT)
        elif style == "k" and isinstance(data, list):
            keys = json.loads(text)
            data = next((item for item in data if _has_keys(item, keys)), ABSENT)
        else:
            return ABSENT
    return data


def _has_keys(item: Any, keys: Json) -> bool:
    # A port is known by its number and protocol, and charts leave the default protocol out.
    return isinstance(item, dict) and all(
        item.get(key, "TCP" if key == "protocol" else value) == value for key, value in keys.items()
    )


def spell(field: Field) -> str:
    """As the server does in a conflict: `.spec.containers[name="web"].image`."""
    parts = []
    for key in field:
        style, _, text = key.partition(":")
        if style == "k":
            keys = (f"{name}={compact(value)}" for name, value in json.loads(text).items())
            parts.append(f"[{','.join(keys)}]")
        else:
            parts.append(f".{text}")
    return "".join(parts)


def without(fields: Json, field: Field) -> Json:
    """The set without one field, and without the parents that this leaves empty."""
    below = without(fields[field[0]], field[1:]) if field[1:] else {}
    rest = {key: value for key, value in fields.items() if key != field[0]}
    return {**rest, field[0]: below} if below.keys() - {"."} else rest


def at_version(obj: Object, stale: set[str]) -> list[Json]:
    """Its entries, with the version that it was read at in place of these."""
    merged: dict[tuple[object, ...], Json] = {}
    for each in obj.writers:
        if each.get("apiVersion") in stale:
            each = {**each, "apiVersion": obj.kind.api_version}
        # The server keeps only one entry for a manager's operation at one version.
        key = tuple(map(each.get, ("manager", "operation", "apiVersion", "subresource")))
        earlier = merged.get(key, {}).get("fieldsV1", {})
        merged[key] = {**each, "fieldsV1": _union(earlier, each.get("fieldsV1", {}))}
    return list(merged.values())


def _union(first: Json, second: Json) -> Json:
    merged = {**first, **second}
    for key in first.keys() & second.keys():
        if first[key] or second[key]:
            # A field that has children is itself in the set by its ".".
            merged[key] = _union(first[key] or {".": {}}, second[key] or {".": {}})
    return merged
