"""A reference to an object, and an object as it was read."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple, TypedDict, cast

from kubectl_unstick.model.kinds import NAMESPACE, Kind
from kubectl_unstick.model.times import parse_time

Json = dict[str, Any]

# The server takes our field manager's name from the User-Agent.
OUR_NAME = "kubectl-unstick"


class Condition(TypedDict, total=False):
    type: str
    status: str
    reason: str
    message: str
    lastTransitionTime: str
    lastUpdateTime: str
    observedGeneration: int


class OwnerReference(TypedDict, total=False):
    apiVersion: str
    kind: str
    name: str
    uid: str
    controller: bool
    blockOwnerDeletion: bool


def dig(data: Any, path: Iterable[str | int]) -> Any:
    """The value at a path, or None."""
    try:
        for key in path:
            data = data[key]
    except (LookupError, TypeError):
        return None
    return data


class Ref(NamedTuple):
    """With a uid it means that one object; without, whichever has the name."""

    kind: Kind
    namespace: str
    name: str
    uid: str = ""

    def __str__(self) -> str:
        return f"{self.kind.name.lower() if self.kind.built_in else self.kind.type}/{self.name}"

    @property
    def path(self) -> str:
        return self.kind.path(self.namespace, self.name)

    @property
    def by_name(self) -> Ref:
        return Ref(self.kind, self.namespace, self.name) if self.uid else self

    @property
    def words(self) -> tuple[str, ...]:
        """The arguments that name it to kubectl, and to us."""
        return (f"{self.kind.type}/{self.name}", *self.scope)

    @property
    def scope(self) -> tuple[str, ...]:
        return ("-n", self.namespace) if self.namespace else ()

    @property
    def scope_name(self) -> str:
        """The namespace that it is in, or that it is."""
        return self.name if self.kind == NAMESPACE else self.namespace

    def as_json(self) -> Json:
        kind = {"apiVersion": self.kind.api_version, "kind": self.kind.name}
        return {**kind, "namespace": self.namespace, "name": self.name, "uid": self.uid}

    @property
    def described(self) -> str:
        return f"{self} in namespace {self.namespace}" if self.namespace else str(self)


class Object:
    def __init__(self, kind: Kind, raw: Json, whole: bool = True) -> None:
        self.kind = kind
        self.raw = raw
        # False when only the metadata was read.
        self.whole = whole

    def __repr__(self) -> str:
        return f"Object({self.ref})"

    def get(self, dotted: str, default: Any = None) -> Any:
        value = dig(self.raw, dotted.split("."))
        return default if value is None else value

    @cached_property
    def ref(self) -> Ref:
        return Ref(self.kind, self.namespace, self.name, self.uid)

    @property
    def name(self) -> str:
        return str(self.raw["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.raw["metadata"].get("namespace", ""))

    @property
    def uid(self) -> str:
        return str(self.raw["metadata"].get("uid", ""))

    @property
    def labels(self) -> dict[str, str]:
        return self.raw["metadata"].get("labels") or {}

    @property
    def annotations(self) -> dict[str, str]:
        return self.raw["metadata"].get("annotations") or {}

    @property
    def finalizers(self) -> list[str]:
        return self.raw["metadata"].get("finalizers") or []

    @property
    def owners(self) -> list[OwnerReference]:
        return self.raw["metadata"].get("ownerReferences") or []

    @property
    def writers(self) -> list[Json]:
        return self.raw["metadata"].get("managedFields") or []

    @property
    def deleting(self) -> bool:
        return bool(self.raw["metadata"].get("deletionTimestamp"))

    @property
    def deleted_at(self) -> float | None:
        """Includes the grace period, so it can lie in the future."""
        return parse_time(self.get("metadata.deletionTimestamp"))

    @property
    def created_at(self) -> float:
        return parse_time(self.get("metadata.creationTimestamp")) or 0

    @property
    def phase(self) -> str:
        return str(self.get("status.phase", ""))

    @property
    def conditions(self) -> list[Condition]:
        # A custom kind may keep anything under this name.
        listed = self.get("status.conditions")
        found: list[Any] = listed if isinstance(listed, list) else []
        return cast(list[Condition], [each for each in found if isinstance(each, dict)])

    def condition(self, name: str) -> Condition:
        return next((each for each in self.conditions if each.get("type") == name), Condition())

    @property
    def controller(self) -> OwnerReference:
        return next((owner for owner in self.owners if owner.get("controller")), OwnerReference())

    def manifest(self) -> Json:
        """What creates this object again: no status, and none of the server's own metadata."""
        kept = ("name", "namespace", "labels", "annotations", "ownerReferences", "finalizers")
        return {
            "apiVersion": self.kind.api_version,
            "kind": self.kind.name,
            **{key: copy(value) for key, value in self.raw.items() if key != "status"},
            "metadata": {
                key: self.raw["metadata"][key] for key in kept if key in self.raw["metadata"]
            },
        }


def selects(selector: Json | None, labels: dict[str, str]) -> bool:
    """Whether a LabelSelector matches. An absent one matches everything."""
    selector = selector or {}
    for rule in selector.get("matchExpressions") or []:
        on_value = rule["operator"] in ("In", "NotIn")
        found = labels.get(rule["key"]) in rule["values"] if on_value else rule["key"] in labels
        if found != (rule["operator"] in ("In", "Exists")):
            return False
    return all(labels.get(key) == value for key, value in selector.get("matchLabels", {}).items())
