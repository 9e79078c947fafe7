"""Finds a release's records. Many releases share one list."""

from __future__ import annotations

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from kubectl_unstick.checks.helm.records import Record, is_record, revision_of
from kubectl_unstick.checks.helm.release import DRIVERS, Release
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.kinds import RELEASE, Kind
from kubectl_unstick.model.objects import Object, Ref

# Proxies refuse a long URL.
_LONGEST_SELECTOR = 2000


@dataclass(eq=False)
class _Batch:
    releases: set[Ref] = field(default_factory=set)


async def read(view: View, ref: Ref, driver: str) -> Release | None:
    if not _is_valid(ref.name):
        return None
    batch = await _batch_of(view, ref)
    found, errors = {}, []
    for kind, name in DRIVERS.items():
        try:
            records = await _records(view, kind, ref, batch)
        except ApiError as error:
            errors.append(error)
            view.note_unread(kind.resource, ref.namespace, error)
            continue
        if records:
            found[name] = Release(replace(ref, uid=records[-1].uid), list(map(Record, records)))
    if errors and not found:
        raise errors[0]
    chosen = found.get(driver.lower().removesuffix("s"))
    if len(found) > 1 and chosen is None:
        raise UnstickError(
            f"{ref.described} has both Secrets and ConfigMaps; set HELM_DRIVER to choose"
        )
    return chosen or next(iter(found.values()), None)


async def namesakes(view: View, ref: Ref, namespace: str) -> list[Record]:
    """The latest record of each release of this name, in a namespace or in all. Raises ApiError."""
    if not _is_valid(ref.name):
        return []
    latest = {}
    for kind in DRIVERS:
        listed = await view.objects(kind, namespace, whole=False, labels=_selector(ref))
        latest.update({(kind, obj.namespace): obj for obj in _by_revision(listed)})
    return [Record(obj) for obj in await side_by_side(map(view.whole, latest.values())) if obj]


def _is_valid(name: str) -> bool:
    """Anything else is no release's name, and would change the meaning of the selector."""
    return bool(re.fullmatch(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", name, re.ASCII))


def _selector(ref: Ref) -> str:
    return f"owner=helm,name={ref.name}"


def _by_revision(objects: Iterable[Object]) -> list[Object]:
    return sorted(filter(is_record, objects), key=revision_of)


async def _batch_of(view: View, ref: Ref) -> _Batch:
    """The releases that are asked for at the same moment as this one."""

    async def first() -> list[_Batch]:
        return [_Batch()]

    batches = await view.once("batches of releases", first)
    batch = batches[-1]
    batch.releases.add(ref)
    # Lets the other targets of the round join before the list is sent.
    await asyncio.sleep(0)
    await asyncio.sleep(0)
    if batch is batches[-1]:
        batches.append(_Batch())
    return batch


async def _records(view: View, kind: Kind, ref: Ref, batch: _Batch) -> list[Object]:
    if len(batch.releases) > 1:
        index = await view.once((batch, kind), lambda: _index(view, kind, batch.releases))
        records = _by_revision(index.get(ref.by_name, [])) if index is not None else None
        if records is not None and all(latest.whole for latest in records[-1:]):
            return records
    return _by_revision(await view.objects(kind, ref.namespace, labels=_selector(ref)))


async def _index(view: View, kind: Kind, releases: set[Ref]) -> dict[Ref, list[Object]] | None:
    def pick(obj: Object) -> Object:
        # History is most of the bytes, and no decision reads it.
        is_history = obj.labels.get("status") == "superseded"
        return Object(kind, {"metadata": obj.raw["metadata"]}, whole=False) if is_history else obj

    namespaces = {ref.namespace for ref in releases}
    named = f"owner=helm,name in ({','.join(sorted({ref.name for ref in releases}))})"
    listed = await view.try_pick(
        kind,
        pick,
        namespaces.pop() if len(namespaces) == 1 else "",
        labels=named if len(named) <= _LONGEST_SELECTOR else "owner=helm",
    )
    index = defaultdict(list)
    for obj in listed or []:
        index[Ref(RELEASE, obj.namespace, obj.labels.get("name", ""))].append(obj)
    return None if listed is None else index
