"""A release: how to find its records, its age and what it owns. Many releases share one list."""

from __future__ import annotations

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from kubectl_unstick.checks.helm.records import Record, is_record, revision_of
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View, in_full, only_for_detail, required
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.findings import Finding, State, Unread
from kubectl_unstick.model.kinds import CONFIG_MAP, RELEASE, SECRET, Kind
from kubectl_unstick.model.objects import OUR_NAME, Object, Ref, dig
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.text import some
from kubectl_unstick.model.times import parse_time

DRIVERS = {SECRET: "secret", CONFIG_MAP: "configmap"}
PENDING = ("pending-install", "pending-upgrade", "pending-rollback")
UNINSTALLING = "uninstalling"
STUCK = (*PENDING, UNINSTALLING)
UNINSTALLED = "uninstalled"
# Proxies refuse a long URL.
_LONGEST_SELECTOR = 2000


class Release(NamedTuple):
    # Its uid is that of the latest record.
    ref: Ref
    # Oldest first.
    records: list[Record]

    @property
    def latest(self) -> Record:
        return self.records[-1]

    @property
    def deployed(self) -> Record | None:
        """The last revision before the latest that was deployed."""
        return next((each for each in self.records[-2::-1] if each.label == "deployed"), None)

    @property
    def current(self) -> Record:
        """The revision that an upgrade starts from."""
        return self.latest if self.latest.status == "deployed" else self.deployed or self.latest

    @property
    def owner(self) -> Ref:
        """The release as the annotations of its objects name it."""
        return self.ref._replace(namespace=self.latest.namespace)

    @property
    def last_activity(self) -> float | None:
        """None if we wrote last. The time labels are no use: they can be inherited."""
        obj, payload = self.latest.obj, self.latest.payload
        runs = [hook.get("last_run") for hook in self.latest.hooks]
        stamps = [dig(run, (key,)) for run in runs for key in ("started_at", "completed_at")]
        stamps.append(payload["info"].get("deleted"))
        stamps += [each.get("time") for each in obj.writers if each.get("manager") != OUR_NAME]
        payload_path = ("fieldsV1", "f:data", "f:release")
        if any(
            each.get("manager") == OUR_NAME and dig(each, payload_path) is not None
            for each in obj.writers
        ):
            return None
        return max([obj.created_at, *filter(None, map(parse_time, stamps))])

    def finding(self, cause: Cause, detail: str) -> Finding:
        earlier = [f"{each.revision} {each.label}" for each in self.records[-2::-1]]
        return Finding(
            self.ref,
            cause,
            State.FIXABLE,
            f"revision {self.latest.revision} {self.latest.status}",
            detail,
            self.last_activity,
            [f"earlier revisions: {some(earlier)}"] if earlier else [],
        )

    def helm(self, commands: Commands, *words: str) -> str:
        driver = "" if self.latest.obj.kind == SECRET else "HELM_DRIVER=configmap "
        return driver + commands.helm(*words, "-n", self.ref.namespace)


def ownership(release: Ref) -> dict[str, dict[str, str]]:
    """The metadata that Helm adds to each object."""
    return {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {
            "meta.helm.sh/release-name": release.name,
            "meta.helm.sh/release-namespace": release.namespace,
        },
    }


def owns(release: Ref, obj: Object) -> bool:
    """The newest Helm wants all of it before it deletes an object."""
    return all(
        marks.items() <= obj.get(f"metadata.{key}", {}).items()
        for key, marks in ownership(release).items()
    )


def suspects_among(objects: Iterable[Object], *, every: bool = False) -> list[Ref]:
    """By the label of each highest revision. A `failed` that was set by hand can hide a lock."""
    records = sorted(filter(is_record, objects), key=revision_of)
    latest = {Ref(RELEASE, obj.namespace, obj.labels.get("name", "")): obj for obj in records}
    suspect = (*STUCK, "failed")
    return [ref for ref, obj in latest.items() if every or obj.labels.get("status") in suspect]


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
            # One driver is enough to find a release.
            with only_for_detail():
                records = await _records(view, kind, ref, batch)
        except ApiError as error:
            errors.append(error)
            continue
        if records:
            found[name] = Release(ref._replace(uid=records[-1].uid), list(map(Record, records)))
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
        listed = required(await view.objects(kind, namespace, whole=False, labels=_selector(ref)))
        latest.update({(kind, obj.namespace): obj for obj in _by_revision(listed)})
    found = await side_by_side(in_full(view, obj) for obj in latest.values())
    return [Record(obj) for obj in map(required, found) if obj]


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
    return _by_revision(required(await view.objects(kind, ref.namespace, labels=_selector(ref))))


async def _index(view: View, kind: Kind, releases: set[Ref]) -> dict[Ref, list[Object]] | None:
    def pick(obj: Object) -> Object:
        # History is most of the bytes, and no decision reads it.
        is_history = obj.labels.get("status") == "superseded"
        return Object(kind, {"metadata": obj.raw["metadata"]}, whole=False) if is_history else obj

    namespaces = {ref.namespace for ref in releases}
    named = f"owner=helm,name in ({','.join(sorted({ref.name for ref in releases}))})"
    listed = await view.pick(
        kind,
        pick,
        namespaces.pop() if len(namespaces) == 1 else "",
        labels=named if len(named) <= _LONGEST_SELECTOR else "owner=helm",
    )
    index = defaultdict(list)
    for obj in listed or []:
        index[Ref(RELEASE, obj.namespace, obj.labels.get("name", ""))].append(obj)
    return None if isinstance(listed, Unread) else index
