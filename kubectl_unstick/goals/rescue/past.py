"""Reads a namespace as it was at its deletion. A server keeps its past for about 5 minutes."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from kubectl_unstick.cluster.client import Client
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import (
    API_SERVICE,
    CLAIM,
    CONFIG_MAP,
    EVENT,
    NAMESPACE,
    POD,
    SECRET,
    Kind,
)
from kubectl_unstick.model.objects import Object, dig


class Past(NamedTuple):
    namespace: Object
    content: list[Object]
    # The kinds whose past we could not read.
    forgotten: list[Kind]


async def kinds_to_save(view: View) -> list[Kind]:
    """Those that hold state come first."""
    stored = (await view.api_resources()).stored()
    kinds = [kind for kind in stored if kind.namespaced and kind != EVENT]
    return sorted(kinds, key=lambda kind: kind not in (SECRET, CONFIG_MAP, CLAIM))


async def newest_revision(client: Client) -> int:
    """0 if the server will not tell."""
    with suppress(ApiError):
        page = await client.read(f"{NAMESPACE.path()}?fieldSelector=metadata.name=default")
        return _number(dig(page, ("metadata", "resourceVersion")))
    return 0


def _revision(obj: Object) -> int:
    return _number(obj.get("metadata.resourceVersion"))


def _number(version: object) -> int:
    return int(str(version)) if str(version).isdecimal() else 0


async def before_deletion(view: View, name: str, now: Object | None, newest: int) -> Past | None:
    """`now` is the namespace of this name, if there is one. None if no deletion is remembered."""
    successor = now.uid if now and not now.deleting else ""
    namespace, revision = await _last_alive(
        view, name, _revision(now) if now else newest, successor
    )
    if namespace is None:
        return None
    # An aggregated API has revisions of its own, and may answer with its present.
    services = await view.objects(API_SERVICE) or []
    foreign = {each.get("spec.group") for each in services if each.get("spec.service")}
    kinds = await kinds_to_save(view)
    asked = [kind for kind in kinds if kind.group not in foreign]
    lists = await side_by_side(
        view.pick(kind, lambda it: it, name, revision=revision) for kind in asked
    )
    read = {kind for kind, listed in zip(asked, lists) if not isinstance(listed, Unread)}
    content = [it for each in lists for it in each or [] if not (it.kind == POD and it.deleting)]
    return Past(namespace, content, [kind for kind in kinds if kind not in read])


async def _last_alive(
    view: View, name: str, high: int, successor: str
) -> tuple[Object | None, int]:
    """Steps back from `high` until the namespace is alive or forgotten, and then bisects.

    Before its creation it is as absent as after its end, so the steps must grow slowly.
    """
    alive, low, step = None, 0, 1
    while high - low > 1:
        probe = (low + high) // 2 if low else max(high - step, 1)
        how = {"fields": f"metadata.name={name}", "revision": probe}
        found = await view.pick(NAMESPACE, lambda it: it, "", **how)
        then = found[0] if found else None
        if then and _revision(then) > probe:
            # It has answered with its present.
            return None, 0
        if isinstance(found, Unread) or (then and not then.deleting and then.uid != successor):
            alive, low = then, probe
        elif then:
            high, step = _revision(then), 1
        else:
            high, step = probe, step + step // 4 + 1
    return alive, low
