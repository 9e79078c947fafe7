"""What controllers have said about an object."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.kinds import EVENT
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.text import excerpt
from kubectl_unstick.model.times import parse_time


@dataclass(frozen=True)
class Event:
    time: float
    source: str
    warning: bool
    text: str


async def events_of(view: View, obj: Object) -> list[Event]:
    """Newest first."""
    # Events about an object without a namespace are kept in `default`.
    namespace = obj.namespace or "default"

    async def index() -> dict[str, list[Event]]:
        about = defaultdict(list)
        for event in await view.try_list(EVENT, namespace) or []:
            named = f"{event.get('involvedObject.kind')}/{event.get('involvedObject.name')}"
            about[event.get("involvedObject.uid") or named].append(_read(event))
        return about

    about = await view.once(("events", namespace), index)
    found = about.get(obj.uid, []) + about.get(f"{obj.kind.name}/{obj.name}", [])
    return sorted(found, key=lambda event: -event.time)


async def warnings(view: View, obj: Object) -> list[str]:
    texts = (event.text for event in await events_of(view, obj) if event.warning)
    return list(dict.fromkeys(texts))[:3]


def conditions(obj: Object) -> list[str]:
    return [
        excerpt(f"condition {each.get('type')}={each.get('status')}: {each['message']}")
        for each in obj.conditions
        if each.get("message")
    ]


def _read(event: Object) -> Event:
    stamps = (event.get(key) for key in ("series.lastObservedTime", "lastTimestamp", "eventTime"))
    return Event(
        time=next(filter(None, map(parse_time, stamps)), event.created_at),
        source=event.get("reportingComponent") or event.get("source.component", ""),
        warning=event.get("type") == "Warning",
        text=excerpt(f"event {event.get('reason', '')}: {event.get('message', '')}"),
    )
