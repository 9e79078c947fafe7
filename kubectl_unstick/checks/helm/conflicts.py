"""A field that somebody took from Helm 4, whose server-side apply will not take it back."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, NamedTuple

from kubectl_unstick.checks.helm import manifests
from kubectl_unstick.checks.helm.manifests import Entry
from kubectl_unstick.checks.helm.records import Record
from kubectl_unstick.checks.helm.releases import Release, ownership
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers import names
from kubectl_unstick.controllers.clues import NO_OPERATOR, telling_words
from kubectl_unstick.controllers.inventory import inventory, look_up
from kubectl_unstick.controllers.verdict import (
    ControllerState,
    ControllerVerdict,
    exists,
    not_found,
    of_lease,
    of_workload,
)
from kubectl_unstick.kube import managed_fields
from kubectl_unstick.kube.managed_fields import Field
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread
from kubectl_unstick.model.kinds import VOLUME
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import some
from kubectl_unstick.model.times import parse_time
from kubectl_unstick.model.writes import Change, Edit
from kubectl_unstick.safety.helm_conflicts import printable

_CONTROL_PLANE = re.compile(
    r"kube-(apiserver|controller-manager|scheduler)|k3s|clusterrole-aggregation-controller"
)


class Conflict(NamedTuple):
    # One of the object's managedFields.
    entry: Json
    field: Field
    live: Any
    wanted: Any

    @property
    def manager(self) -> str:
        return str(self.entry.get("manager"))


async def explain(context: CheckContext, release: Release) -> list[Finding]:
    """The latest manifest stands in for the next chart, which we cannot know."""
    children = [
        finding
        for obj, conflicts in await conflicts_of(context.view, release, release.latest)
        for finding in await _explain_object(context, obj, conflicts)
    ]
    if not children:
        return []
    detail = "Helm 4 will not overwrite a field that another manager has set"
    held_by = f"revision {release.latest.revision}"
    return [
        Finding(
            release.ref, Cause.HELM_FIELD_CONFLICT, State.INFO, held_by, detail, children=children
        )
    ]


async def conflicts_of(
    view: View, release: Release, record: Record
) -> list[tuple[Object, list[Conflict]]]:
    """What the server would object to, if Helm applied this record's manifest."""
    if not release.latest.is_server_side:
        return []
    live = await manifests.live(view, await manifests.entries(view, record))
    found = [(obj, _conflicts(release, entry, obj)) for entry, obj in live]
    return [(obj, conflicts) for obj, conflicts in found if conflicts]


def _conflicts(release: Release, stored: Entry, obj: Object) -> list[Conflict]:
    if not obj.writers:
        changes = managed_fields.differences(obj.raw, _as_applied(release.owner, stored.content))
        return [Conflict({"manager": managed_fields.UNTRACKED}, *change) for change in changes]
    helm = (managed_fields.helm_entry(obj) or {}).get("manager", "helm")
    # When it goes over to server-side apply, Helm takes over what it wrote before.
    own = ("Apply",) if release.current.is_server_side else ("Apply", "Update")
    others = [
        entry
        for entry in obj.writers
        if entry.get("subresource") != "status"
        and not (entry.get("manager") == helm and entry.get("operation") in own)
    ]
    wanted = _as_applied(release.owner, stored.content) if others else {}
    return [
        Conflict(entry, *change)
        for entry in others
        for change in managed_fields.changed_by(obj, entry, wanted)
    ]


def _as_applied(owner: Ref, content: Json) -> Json:
    metadata = dict(content["metadata"])
    for key, added in ownership(owner).items():
        metadata[key] = {**metadata[key], **added} if isinstance(metadata.get(key), dict) else added
    return {**content, "metadata": metadata}


async def _explain_object(
    context: CheckContext, obj: Object, conflicts: list[Conflict]
) -> list[Finding]:
    by_field: dict[Field, list[Conflict]] = {}
    owners = {}
    for each in conflicts:
        by_field.setdefault(each.field, []).append(each)
        if owner := await controller_behind(context, obj, each.entry):
            owners[each.manager] = owner
    # One controller that holds on to a field is enough to bring the conflict back.
    running = {name for name, owner in owners.items() if owner.state is ControllerState.RUNNING}
    held = {each.field for each in conflicts if each.manager in running}
    free = [each for each in conflicts if each.field not in held]
    steps = [_release(obj, free, doubt=any(c.manager in owners for c in free))] if free else []
    findings = []
    for field, same in by_field.items():
        names = sorted({each.manager for each in same})
        finding = Finding(
            obj.ref,
            Cause.HELM_FIELD_CONFLICT,
            State.FIXABLE,
            managed_fields.spell(field),
            f"manager {some(names)} changed it{_values(obj, same[0])}",
            parse_time(same[0].entry.get("time")),
            [f"{name}: {owners[name].detail}" for name in names if name in owners],
            steps=steps,
        )
        if field in held:
            advice = f"a running controller sets {finding.held_by}, so take it out of the chart"
            finding = replace(finding, state=State.LEFT, steps=[], advice=[advice])
        findings.append(finding)
    return findings


def _values(obj: Object, conflict: Conflict) -> str:
    live, wanted = (printable(obj, conflict.field, it) for it in (conflict.live, conflict.wanted))
    return f" to {live}; the chart says {wanted}" if live and wanted else ""


def _release(obj: Object, conflicts: list[Conflict], *, doubt: bool) -> Step:
    entries = []
    for entry in obj.writers:
        fields = entry.get("fieldsV1", {})
        for conflict in conflicts:
            if conflict.entry is entry:
                fields = managed_fields.without(fields, conflict.field)
        entries += [{**entry, "fieldsV1": fields}] if fields else []
    names = list(dict.fromkeys(managed_fields.spell(each.field) for each in conflicts))
    risks = [Risk.IN_USE, *([Risk.LIVE_CONTROLLER] if doubt else [])]
    consequence = "the next upgrade takes the hot fix back"
    if obj.kind == VOLUME and any(each.live == "Retain" for each in conflicts):
        consequence += ", and the volume's data is then destroyed once it has no claim"
        risks.append(Risk.DATA_LOSS)
    return step_on(
        obj,
        Action.RELEASE_FIELD if obj.writers else Action.REPAIR_MANAGERS,
        f"release {some(names, 3)}",
        Edit((Change.of(obj, managed_fields.PATH, entries or [managed_fields.first_entry(obj)]),)),
        consequence,
        risks,
        afterwards=(
            f"The next upgrade takes the hot fix back: {some(names)} of {obj.ref}."
            " To keep it, put it in the chart's values"
        ),
    )


async def controller_behind(
    context: CheckContext, obj: Object, entry: Json
) -> ControllerVerdict | None:
    """For one of the object's managedFields. None if no controller stands behind it."""
    manager = str(entry.get("manager")).lower()
    if _CONTROL_PLANE.fullmatch(manager):
        if entry.get("subresource") == "scale":
            return await _autoscaler(context.view, obj)
        return ControllerVerdict(ControllerState.RUNNING, "it is a controller of Kubernetes itself")
    if NO_OPERATOR.fullmatch(manager):
        return None
    if not telling_words(manager):
        return ControllerVerdict(ControllerState.UNKNOWN, "many controllers go by this name")
    verdict = await context.view.once(("manager", manager), lambda: _installed(context, manager))
    return None if verdict.state is ControllerState.GONE else verdict


async def _autoscaler(view: View, workload: Object) -> ControllerVerdict | None:
    kind = (await view.api_resources()).find("autoscaling/v2", "HorizontalPodAutoscaler")
    listed = await view.objects(kind, workload.namespace) if kind else []
    if isinstance(listed, Unread):
        return ControllerVerdict(ControllerState.UNKNOWN, "the autoscalers could not be read")
    for each in listed:
        target = [each.get(f"spec.scaleTargetRef.{key}") for key in ("kind", "name")]
        if target == [workload.kind.name, workload.name]:
            return ControllerVerdict(ControllerState.RUNNING, f"it scales for {each.ref}")
    return None


async def _installed(context: CheckContext, manager: str) -> ControllerVerdict:
    """A workload or a Lease belongs to the manager if it has every word of its name."""
    known, words = await inventory(context.view), telling_words(manager)
    leases = [
        each for each in look_up(known.leases_by_word, words) if words <= names.words(each.ref.name)
    ]
    fresh = [lease for lease in leases if lease.is_fresh(context.view.now)]
    named = [each for each in look_up(known.workloads_by_word, words) if words <= each.words]
    if present := [each for each in named if await exists(context, each)]:
        best = max(present, key=lambda each: each.ready)
        return of_workload(context, best, [], renews=bool(fresh))
    return of_lease(fresh[0], []) if fresh else not_found(known.unread, [])
