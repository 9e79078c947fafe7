"""A release: its records, its age and what it owns."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from kubectl_unstick.checks.helm.records import Record, is_record, revision_of
from kubectl_unstick.model.causes import Cause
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
UNINSTALLED = "uninstalled"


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
        return replace(self.ref, namespace=self.latest.namespace)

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
