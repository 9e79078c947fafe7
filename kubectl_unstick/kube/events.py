"""What controllers have said about an object, in events and in its status."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kubectl_unstick.cluster.view import View, only_for_detail
from kubectl_unstick.model.kinds import EVENT
from kubectl_unstick.model.objects import Json, Object
from kubectl_unstick.model.text import excerpt
from kubectl_unstick.model.times import parse_time

_MESSAGE = re.compile(r"(message|errors?|reason)$|^status$", re.I)
_REJECTED = re.compile(
    r"OutOf.+|SysctlForbidden|AppArmor|Node(Affinity|Ports)|PodOSNotSupported"
    r"|(UnexpectedAdmission|TopologyAffinity|SMTAlignment)Error"
)
_MOST_CONDITIONS = 12
Keys = tuple[str, ...]

_DEEPEST = 8


class Quote(str):
    """Evidence in the object's own words. It is often the whole answer, so it is always shown."""


def quotes(evidence: Iterable[str]) -> list[str]:
    return [line for line in evidence if isinstance(line, Quote)]


class Event(NamedTuple):
    time: float
    source: str
    warning: bool
    text: str
    reason: str
    # Whole, where `text` is cut short.
    message: str = ""
    container: str = ""


async def events_of(view: View, obj: Object) -> list[Event]:
    """Newest first."""
    # Events about an object without a namespace are kept in `default`.
    namespace = obj.namespace or "default"
    return await _filed(view, namespace, obj.uid, (namespace, obj.kind.name, obj.name))


async def rejections_of(view: View, creator: Object) -> list[Event]:
    """A kubelet's refusals to run the pods that this one names after itself. Newest first."""
    return await _filed(view, creator.namespace, (creator.namespace, creator.name))


async def events_in(view: View, namespace: str) -> dict[object, list[Event]]:
    scope = view.scope_for(namespace)
    return await view.once(("events", scope), lambda: _index(view, scope))


async def _filed(view: View, namespace: str, *keys: object) -> list[Event]:
    about = await events_in(view, namespace)
    return sorted((it for key in keys for it in about.get(key, [])), key=lambda it: -it.time)


async def warnings(view: View, obj: Object) -> list[str]:
    with only_for_detail():
        texts = [event.text for event in await events_of(view, obj) if event.warning]
    return list(dict.fromkeys(texts))[:3]


def deletion_started(obj: Object) -> float:
    """When the deletion was asked for, which is before its grace period."""
    return (obj.deleted_at or 0) - int(obj.get("metadata.deletionGracePeriodSeconds", 0))


def status_writers(obj: Object) -> list[Json]:
    return [
        each
        for each in obj.writers
        if each.get("subresource") == "status" or "f:status" in each.get("fieldsV1", {})
    ]


def conditions(obj: Object) -> list[str]:
    # Custom kinds leave out a condition's status, or keep conditions at their top level.
    listed = obj.conditions or Object(obj.kind, {"status": obj.raw}).conditions
    lines = []
    for each in listed:
        status = f"={each['status']}" if "status" in each else ""
        if said := each.get("message") or each.get("reason"):
            lines.append(excerpt(f"condition {each.get('type', '')}{status}: {said}"))
    return lines


def is_message_key(key: str) -> bool:
    return bool(_MESSAGE.search(key))


def own_words(obj: Object) -> list[str]:
    """Its conditions, and the messages anywhere else in its status."""
    messages = [
        excerpt(f"{'.'.join(path)}: {text}")
        for path, text in strings_in(obj.get("status"), ("status",))
        # What a container wrote may hold secrets.
        if {"conditions", "terminated", "waiting"}.isdisjoint(path) and is_message_key(path[-1])
    ]
    return [*conditions(obj)[-_MOST_CONDITIONS:], *messages[:3]]


async def _index(view: View, namespace: str) -> dict[object, list[Event]]:
    def pick(event: Object) -> tuple[list[object], Event]:
        kind, name = event.get("involvedObject.kind"), event.get("involvedObject.name", "")
        keys = [event.get("involvedObject.uid") or (event.namespace, kind, name)]
        if kind == "Pod" and _REJECTED.fullmatch(event.get("reason", "")):
            keys.append((event.namespace, name.rpartition("-")[0]))
        return keys, _read(event)

    about = defaultdict(list)
    for keys, event in await view.pick(EVENT, pick, namespace) or []:
        for key in keys:
            about[key].append(event)
    return about


def _read(event: Object) -> Event:
    stamps = (event.get(key) for key in ("series.lastObservedTime", "lastTimestamp", "eventTime"))
    return Event(
        time=next(filter(None, map(parse_time, stamps)), event.created_at),
        source=event.get("reportingComponent") or event.get("source.component", ""),
        warning=event.get("type") == "Warning",
        reason=event.get("reason", ""),
        message=event.get("message", ""),
        container=event.get("involvedObject.fieldPath", "").partition("{")[2].rstrip("}"),
        text=excerpt(f"event {event.get('reason', '')}: {_without_output(event)}"),
    )


def _without_output(event: Object) -> str:
    """The kubelet quotes what probes and hooks wrote, which may hold secrets as a log does."""
    message = str(event.get("message", ""))
    quoting = ("Unhealthy", "ProbeWarning", "FailedPostStartHook", "FailedPreStopHook")
    if event.get("involvedObject.kind") == "Pod" and event.get("reason") in quoting:
        return re.split(r"[:(]", message)[0]
    return message


def strings_in(value: object, path: Keys, depth: int = _DEEPEST) -> Iterator[tuple[Keys, str]]:
    """Each string below a value, with the keys that lead to it. A list adds no key."""
    if isinstance(value, str) and value:
        yield path, value
    elif isinstance(value, dict) and depth:
        for key, inner in value.items():
            yield from strings_in(inner, (*path, key), depth - 1)
    elif isinstance(value, list) and depth:
        for inner in value:
            yield from strings_in(inner, path, depth - 1)
