"""A release: its records, its age and what it owns."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from kubectl_unstick.checks.helm.records import Record, is_record, revision_of
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import CONFIG_MAP, RELEASE, SECRET
from kubectl_unstick.model.objects import OUR_NAME, Object, Ref, dig
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.text import some
from kubectl_unstick.model.times import parse_time

DRIVERS = {SECRET: "secret", CONFIG_MAP: "configmap"}
PENDING = ("pending-install", "pending-upgrade", "pending-rollback")
UNINSTALLING = "uninstalling"
STUCK = (*PENDING, UNINSTALLING)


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
    def last_activity(self) -> float | None:
        """None if we wrote last. The time labels are no use: they can be inherited."""
        obj, payload = self.latest.obj, self.latest.payload
        runs = [hook.get("last_run") for hook in payload.get("hooks") or []]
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

    @property
    def managed_by_flux(self) -> bool:
        return any(each.get("manager") == "helm-controller" for each in self.latest.obj.writers)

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


def owns(release: Ref, obj: Object) -> bool:
    named = [obj.annotations.get(f"meta.helm.sh/release-{key}") for key in ("name", "namespace")]
    return named == [release.name, release.namespace]


def suspects_among(objects: Iterable[Object], *, every: bool = False) -> list[Ref]:
    """By the label of each highest revision. A `failed` that was set by hand can hide a lock."""
    records = sorted(filter(is_record, objects), key=revision_of)
    latest = {Ref(RELEASE, obj.namespace, obj.labels.get("name", "")): obj for obj in records}
    suspect = (*STUCK, "failed")
    return [ref for ref, obj in latest.items() if every or obj.labels.get("status") in suspect]


async def read(view: View, ref: Ref, driver: str) -> Release | None:
    # Anything else is no release's name, and would change the meaning of the selector.
    if not re.fullmatch(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", ref.name, re.ASCII):
        return None
    found, errors = {}, []
    for kind, name in DRIVERS.items():
        try:
            listed = await view.objects(kind, ref.namespace, labels=f"owner=helm,name={ref.name}")
        except ApiError as error:
            errors.append(error)
            view.note_unread(kind.resource, ref.namespace, error)
            continue
        if records := sorted(filter(is_record, listed), key=revision_of):
            found[name] = Release(replace(ref, uid=records[-1].uid), list(map(Record, records)))
    if errors and not found:
        raise errors[0]
    chosen = found.get(driver.lower().removesuffix("s"))
    if len(found) > 1 and chosen is None:
        raise UnstickError(
            f"{ref.described} has both Secrets and ConfigMaps; set HELM_DRIVER to choose"
        )
    return chosen or next(iter(found.values()), None)
