"""Matches many label selectors with many pods, without trying every pair."""

from __future__ import annotations

from collections.abc import Hashable

from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.kinds import POD, Kind
from kubectl_unstick.model.objects import Json, Object, selects


async def pods_selected(view: View, namespace: str, selector: Json | None) -> list[Object] | None:
    """None if they are unread."""
    pods = await view.try_find(POD, namespace, _labels, _required_label(selector))
    return pods and [pod for pod in pods if selects(selector, pod.labels)]


async def may_select(view: View, kind: Kind, pod: Object) -> list[Object] | None:
    """The objects of a kind whose `spec.selector` could match the pod. None if they are unread."""
    found = [await view.try_find(kind, pod.namespace, _requires, key) for key in _labels(pod)]
    return None if None in found else [obj for listed in found for obj in listed or []]


def _labels(pod: Object) -> list[Hashable]:
    return [None, *pod.labels.items()]


def _requires(obj: Object) -> list[Hashable]:
    return [_required_label(obj.get("spec.selector"))]


def _required_label(selector: Json | None) -> Hashable:
    """One that every matching pod has, or None."""
    labels: dict[str, str] = (selector or {}).get("matchLabels") or {}
    return min(labels.items(), default=None)
