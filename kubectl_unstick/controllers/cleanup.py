"""What a finalizer cleans up: what forcing it leaves behind, and what waiting for it destroys."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers import names
from kubectl_unstick.controllers.catalogue import row_for
from kubectl_unstick.controllers.operators import controller_of
from kubectl_unstick.controllers.verdict import ControllerState
from kubectl_unstick.kube.events import Keys, strings_in
from kubectl_unstick.kube.owners import foreign_finalizers
from kubectl_unstick.model.kinds import CONFIG_MAP, SECRET
from kubectl_unstick.model.objects import Object, Ref, dig
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.steps import Risk

_ANNOTATION = "annotation:"
_CLOUD_NAME = re.compile(
    r"arn:[\w-]+:[\w-]+:[\w-]*:\w*:\S+"
    r"|/subscriptions/[^/\s]+/(resourcegroups|providers)/\S+"
    r"|(https:)?//[\w.-]+\.googleapis\.com/\S*projects/\S+",
    re.I,
)
# Keys whose value is the object's own identity, whatever it looks like.
_OWN_KEYS = ("providerid", "selflink")
# The words of a key that holds nothing but an identity.
_IDENTITY = frozenset({"arn", "id", "self", "link", "external", "name", "provider", "resource"})
# The words of a key that points to something which the object only uses.
_USED = names.words(
    "assume assumed caller identity principal kms key certificate secret policy profile source"
    " parent owner image"
) | {"role"}
_ADDRESSES = ("status.loadBalancer.ingress.*.hostname", "status.loadBalancer.ingress.*.ip")
# The settings with which a controller lets go of its resource instead of deleting it.
_KEEPING = {
    "spec.deletionPolicy": ("orphan", "retain"),
    "annotation:services.k8s.aws/deletion-policy": ("retain",),
    "annotation:cnrm.cloud.google.com/deletion-policy": ("abandon",),
    "annotation:serviceoperator.azure.com/reconcile-policy": ("detach-on-delete", "skip"),
}


class SkippedCleanup(NamedTuple):
    skips: str
    # Besides a live controller.
    risk: Risk | None
    # What may stay behind outside the cluster.
    leaks: tuple[str, ...]


async def with_status(context: CheckContext, obj: Object) -> Object:
    """The whole object, if it can be read and may hold more than its metadata and its data."""
    if obj.whole or obj.kind in (CONFIG_MAP, SECRET):
        return obj
    # A status adds words and risks to a finding. It never changes what a scan calls stuck.
    if context.purpose is Purpose.SURVEY and context.intent.names_only:
        return obj
    return await context.view.get(obj.ref) or obj


def skipped_cleanup(obj: Object, finalizer: str) -> SkippedCleanup:
    row = row_for(obj.kind, finalizer)
    if row.risk is Risk.LEAK or row.identifiers:
        leaks = at(obj, row.identifiers) or recorded(obj)
        return SkippedCleanup(row.skips, row.risk, leaks)
    # A row for a whole family of finalizers cannot vouch for each of them.
    is_known = row.risk or row.served_by or row.controllers or "*" not in (row.finalizer or "*")
    leaks = () if is_known or finalizer == "kubernetes" else recorded(obj)
    if leaks:
        return SkippedCleanup(
            "what it stands for outside the cluster may be left behind", Risk.LEAK, leaks
        )
    return SkippedCleanup(row.skips, row.risk, ())


def at(obj: Object, paths: Iterable[str]) -> tuple[str, ...]:
    """The values at a catalogue row's paths."""
    found: list[str] = []
    for path in paths:
        if path.startswith(_ANNOTATION):
            found.append(obj.annotations.get(path.removeprefix(_ANNOTATION), ""))
        else:
            keys = tuple(key for key in path.split(".") if key != "*")
            below = strings_in(dig(obj.raw, keys[:2]), keys[:2])
            found += (text for where, text in below if where == keys)
    return tuple(dict.fromkeys(filter(None, found)))


def recorded(obj: Object) -> tuple[str, ...]:
    """Of a kind that we do not know. What it only refers to, such as a role, is left out."""
    if not (obj.whole or obj.annotations):
        return ()
    gateway = ["status.addresses.*.value"] if obj.kind.name == "Gateway" else []
    return tuple(dict.fromkeys([*_own_names(obj), *at(obj, [*_ADDRESSES, *gateway])]))


def _is_identity(obj: Object, key: str) -> bool:
    """Whether a key of the spec, or an annotation, can name the object itself."""
    return set(names.tokens(key)) <= _IDENTITY.union(names.tokens(obj.kind.name))


def _own_names(obj: Object) -> Iterator[str]:
    kind = frozenset(names.tokens(obj.kind.name))
    given = list(strings_in(obj.get("spec"), ("spec",)))
    notes = [(("metadata", key.rpartition("/")[2]), it) for key, it in obj.annotations.items()]
    for path, text in [*given, *notes]:
        if len(path) == 2 and _is_identifier(path, text) and _is_identity(obj, path[1]):
            yield text
    echoed = {text for _, text in given}
    for path, text in strings_in(obj.get("status"), ("status",)):
        is_own = "conditions" not in path and text not in echoed and _is_identifier(path, text)
        if is_own and _USED.isdisjoint(set(names.tokens(" ".join(path))) - kind):
            yield text


def _is_identifier(path: Keys, text: str) -> bool:
    return path[-1].lower() in _OWN_KEYS or bool(_CLOUD_NAME.fullmatch(text))


class Destruction(NamedTuple):
    finalizer: str
    # Empty if the object does not record them.
    identifiers: tuple[str, ...]
    # None if the controller is out of sight, or if no workload clearly leads.
    workload: Ref | None
    # False if we could not tell whether the controller runs, or what it cleans up.
    certain: bool


async def destroyed_outside(context: CheckContext, obj: Object) -> list[Destruction]:
    """For an object that is deleting or not yet. The disks of volumes are not counted."""
    finalizers = foreign_finalizers(obj)
    if finalizers:
        obj = await with_status(context, obj)
    if any(it.lower() in keep for path, keep in _KEEPING.items() for it in at(obj, [path])):
        return []
    found = []
    for name in dict.fromkeys(finalizers):
        cleanup, rule = skipped_cleanup(obj, name), context.intent.config.rule_for(name)
        row, leaks = row_for(obj.kind, name), Risk.LEAK in (cleanup.risk, *rule.risk)
        # Nothing shows what an unknown finalizer cleans up, so a running controller is enough.
        if row.served_by or row.restrains or (row.finalizer and not leaks):
            continue
        verdict = await controller_of(context, obj, name)
        runs = verdict.state is ControllerState.RUNNING
        hidden = verdict.state is ControllerState.GONE and row.managed
        if runs or (leaks and (hidden or verdict.state is ControllerState.UNKNOWN)):
            workload = verdict.workload.ref if verdict.workload else None
            found.append(Destruction(name, cleanup.leaks, workload, runs and leaks))
    return found
