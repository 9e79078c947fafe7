"""The objects that one depends on: what it owns, and what it refers to."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from kubectl_unstick.cluster.discovery import ApiResources
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View, in_full
from kubectl_unstick.controllers.names import project_of
from kubectl_unstick.kube.events import strings_in
from kubectl_unstick.kube.owners import dependents_of, surveyed
from kubectl_unstick.kube.pods import is_unwell, pods_selected
from kubectl_unstick.kube.references import Reference
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import JOB, NAMESPACE, POD, POD_CONTROLLERS, Kind
from kubectl_unstick.model.objects import Object, Ref

# Jobs that were made within so many seconds are parts of one run.
_ONE_BATCH = 30
_MOST_AHEAD = 16
_MAKE_PODS = {kind.name for kind in POD_CONTROLLERS}


class Link(NamedTuple):
    ref: Ref
    # None if it does not exist.
    found: Object | Unread | None
    # None for a dependent.
    reference: Reference | None = None

    @property
    def is_guess(self) -> bool:
        return self.reference is not None and not self.reference.certain

    @property
    def is_mentioned(self) -> bool:
        return self.reference is not None and self.reference.mentioned

    @property
    def is_awaited(self) -> bool:
        return self.reference is not None and self.reference.is_awaited

    @property
    def is_asked_for(self) -> bool:
        return self.reference is not None and self.reference.is_asked_for

    @property
    def is_loose(self) -> bool:
        return self.reference is not None and self.reference.loose

    @property
    def is_acted_on(self) -> bool:
        """As the target of an autoscaler is. It must exist, but need not be well."""
        source = self.reference.source if self.reference and not self.is_awaited else ""
        return bool(self.found) and source.lower().endswith("targetref")


async def links_of(
    view: View, obj: Object, references: Sequence[Reference], most: int, *, by_label: bool
) -> tuple[list[Link], int]:
    """The likeliest causes first, with the number that `most` left unread.

    `by_label` adds the guesses that rest on labels alone.
    """
    resources = await view.api_resources()
    named = [(each, ref) for each in references if (ref := _resolve(resources, obj, each))]
    owned = [
        each
        for each in await _dependents(view, obj)
        if each.kind in resources.with_status or not each.kind.built_in
    ]
    owned.sort(key=lambda each: -each.created_at)
    owned = [it for it in owned if not (_is_history(it, owned) or await is_superseded(view, it))]
    mentioned = {ref for each, ref in named if each.mentioned}
    wanted: list[tuple[Reference | None, Ref | Object]] = [
        *(pair for pair in named if pair[0].mentioned),
        *((None, each) for each in owned if each.ref.by_name not in mentioned),
        *(pair for pair in named if not pair[0].mentioned),
        *([*await _labelled(view, obj), *await _selected(view, obj)] if by_label else ()),
    ]

    async def read(reference: Reference | None, it: Ref | Object) -> Link:
        if isinstance(it, Object):
            return Link(it.ref, await in_full(view, it), reference)
        found = await view.get(it)
        # That it owns the object is no guess.
        if reference and found and any(owner["uid"] == obj.uid for owner in found.owners):
            reference = reference._replace(certain=True)
        return Link(found.ref if found else it, found, reference)

    links = await side_by_side(read(*pair) for pair in wanted[:most])
    # A pod is told once, and its workload would seem to have no reason if the pod came first.
    links.sort(key=lambda it: bool(it.found and it.found.controller.get("kind") in _MAKE_PODS))
    # A dependent may have gone since it was listed.
    return [it for it in links if it.found is not None or not it.ref.uid], len(wanted[most:])


async def is_superseded(view: View, obj: Object) -> bool:
    """Whether its owner has moved on to a later revision, and keeps this one as history."""

    async def last_by_owner() -> dict[str | None, int]:
        kin = await view.objects(obj.kind, obj.namespace, whole=False) or []
        return {it.controller.get("uid"): _revision(it) for it in sorted(kin, key=_revision)}

    if not (revision := _revision(obj)):
        return False
    last = await view.once(("last revision", obj.kind, obj.namespace), last_by_owner)
    return revision < last.get(obj.controller.get("uid"), 0)


def _revision(obj: Object) -> int:
    """Owners number their attempts under their own kind's name: `certificate-revision`."""
    owner = re.escape(obj.controller.get("kind", " "))
    pattern = rf"(?i)(^|/){owner}(\..*/|-)?(revision|generation)$"
    marks = {**obj.labels, **obj.annotations}.items()
    return next(
        (int(it[:18]) for key, it in marks if it.isdecimal() and re.search(pattern, key)), 0
    )


def _is_history(obj: Object, siblings: Sequence[Object]) -> bool:
    """A Job that has run again since, under a name that differs only in its last part."""
    stem = obj.name.rpartition("-")[0]
    again = (it for it in siblings if it.kind == JOB and it.name.rpartition("-")[0] == stem)
    return obj.kind == JOB and any(each.created_at > obj.created_at + _ONE_BATCH for each in again)


def _resolve(resources: ApiResources, obj: Object, reference: Reference) -> Ref | None:
    """None unless the server has just one kind that can be meant."""

    def distance(kind: Kind) -> tuple[int, ...]:
        # Many projects have a Cluster, and Knative has a Service.
        is_kin = project_of(kind.group) == project_of(obj.kind.group)
        is_parent = is_kin and obj.kind.group.endswith(f".{kind.group}")
        return not kind.built_in, kind.group != obj.kind.group, not is_parent, not is_kin

    called = resources.called(reference.kind)
    if reference.loose and not reference.mentioned:
        called = [it for it in called if project_of(it.group) == project_of(obj.kind.group)]
    elif reference.group is not None:
        called = [it for it in called if it.group == reference.group]
    if not called and reference.source.endswith("Ref") and not reference.certain:
        # `storeRef` may mean a SecretStore. Of several such kinds, the shortest is the plain one.
        own = (it for it in resources.stored() if it.group == obj.kind.group and it != obj.kind)
        alike = (it for it in own if it.name.endswith(reference.kind))
        called = sorted(alike, key=lambda kind: len(kind.name))[:1]
    nearest = [kind for kind in called if distance(kind) == min(map(distance, called))]
    if len(nearest) != 1 or (nearest[0].namespaced and not reference.namespace):
        return None
    if nearest[0] == NAMESPACE and not reference.mentioned:
        return None
    return Ref(nearest[0], reference.namespace if nearest[0].namespaced else "", reference.name)


async def _dependents(view: View, owner: Object) -> list[Object]:
    suspects = await surveyed(view)
    if suspects is None:
        return (await dependents_of(view, owner))[0]
    return suspects.by_owner.get(owner.uid, [])


async def _labelled(view: View, obj: Object) -> list[tuple[Reference, Object]]:
    """A deployment tool owns nothing. It puts its name on what it deploys: `GROUP/name: NAME`."""
    namespace = str(obj.get("spec.targetNamespace") or obj.namespace)
    if obj.kind.built_in or not re.fullmatch(r"[a-z0-9-]+", namespace):
        return []
    if suspects := await surveyed(view):
        there = suspects.by_namespace.get(namespace, [])
    else:
        lists = (view.objects(kind, namespace, whole=False) for kind in POD_CONTROLLERS)
        there = [it for listed in await side_by_side(lists) for it in listed or []]
    key, home = f"{obj.kind.group}/name", f"{obj.kind.group}/namespace"
    return [
        (Reference(it.kind.name, it.kind.group, namespace, it.name, f"label {key}", False), it)
        for it in there
        if it.kind in POD_CONTROLLERS and not it.owners and it.labels.get(key) == obj.name
        if it.labels.get(home, obj.namespace) == obj.namespace
    ]


async def _selected(view: View, obj: Object) -> list[tuple[Reference, Object]]:
    """The unready pods that it selects, as a budget does."""
    given = strings_in(obj.get("spec.selector.matchLabels"), ())
    labels = {path[0]: value for path, value in given if path}
    if not (obj.namespace and labels) or await surveyed(view):
        return []
    return [
        (Reference(POD.name, "", it.namespace, it.name, "spec.selector", False), it)
        for it in await pods_selected(view, obj.namespace, {"matchLabels": labels}) or []
        if is_unwell(it)
    ]


async def read_descendants(view: View, owner: Object) -> None:
    """The nearest custom ones, together. The walk alone would take a round trip for each level."""
    found = [owner]
    for obj in found:
        if len(found) <= _MOST_AHEAD and obj.namespace == owner.namespace:
            found += [it for it in await _dependents(view, obj) if not it.kind.built_in]
    await side_by_side(in_full(view, each) for each in found[:_MOST_AHEAD])
