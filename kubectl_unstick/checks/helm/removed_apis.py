"""A stored manifest that names a kind or version which the cluster no longer serves.

An upgrade builds the objects of the current manifest first, so no new chart can get past one.
"""

from __future__ import annotations

import re
from contextlib import suppress

from kubectl_unstick.checks.helm import manifests
from kubectl_unstick.checks.helm.manifests import Document, Entry
from kubectl_unstick.checks.helm.records import Record, with_status
from kubectl_unstick.checks.helm.releases import PENDING, Release
from kubectl_unstick.cluster.discovery import ApiResources
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube import managed_fields
from kubectl_unstick.model import go_yaml
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import CRD, Kind
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.steps import Step, step_on
from kubectl_unstick.model.writes import Change, Edit
from kubectl_unstick.model.yaml_text import as_yaml


async def explain(context: CheckContext, release: Release) -> list[Finding]:
    view, current = context.view, release.current
    entries = await manifests.entries(view, current)
    children = [_unserved(entry) for entry in entries if not entry.is_served]
    steps, resources = [], await view.api_resources()
    # A rollback builds the latest manifest too.
    for record in dict.fromkeys((current, release.latest)) if children else ():
        if (payload := mended(record, resources)) != record.payload:
            steps.append(_repair_record(record, payload))
    if release.latest.is_server_side:
        for entry, obj in await manifests.live(view, entries):
            children += await _stale_managers(view, entry, obj)
    if not children:
        return []
    detail = "the cluster no longer serves an API that it names, so no upgrade can work"
    held_by = f"revision {current.revision}"
    return [
        Finding(
            release.ref,
            Cause.HELM_REMOVED_API,
            State.FIXABLE,
            held_by,
            detail,
            children=children,
            steps=steps,
        )
    ]


def _unserved(entry: Entry) -> Finding:
    group, _, version = entry.api_version.rpartition("/")
    kind = Kind(group, version, entry.kind_name, f"{entry.kind_name.lower()}s")
    ref = Ref(kind, entry.ref.namespace if entry.ref else "", entry.name)
    now = f"it is now {entry.kind.api_version}" if entry.kind else "the kind has gone"
    detail = f"{entry.kind_name} {entry.api_version} is no longer served; {now}"
    return Finding(ref, Cause.HELM_REMOVED_API, State.INFO, "", detail)


def _repair_record(record: Record, payload: Json) -> Step:
    summary, action = f"repair revision {record.revision}", Action.REPAIR_RECORD
    if record.status in PENDING:
        # One write, so that `undo` has one to revert.
        summary, action = f"{summary} and mark it failed", Action.MARK_FAILED
        payload = with_status(payload, "failed")
    consequence = "it names served versions, and no kind that has gone"
    return record.storing(payload, action, summary, consequence)


def mended(record: Record, resources: ApiResources) -> Json:
    """The payload with served versions, in its manifest and in its hooks."""

    def mend(manifest: object) -> str:
        texts = (_mend(each, resources) for each in manifests.documents(record, manifest))
        return "---".join(text for text in texts if text is not None)

    payload = {**record.payload, "manifest": mend(record.payload.get("manifest"))}
    if record.hooks:
        hooks = [{**hook, "manifest": mend(hook.get("manifest"))} for hook in record.hooks]
        payload["hooks"] = [hook for hook in hooks if hook["manifest"]]
    return payload


def _mend(document: Document, resources: ApiResources) -> str | None:
    """None if nothing is left of it. Its text changes as little as it can."""
    entries = list(manifests.entries_of(document, resources))
    if all(entry.is_served for entry in entries):
        return document.text
    items = [{**e.content, "apiVersion": e.kind.api_version} for e in entries if e.kind]
    if not items:
        return None
    wanted = items[0]
    if "items" in document.content:
        wanted = {**document.content, "apiVersion": "v1", "kind": "List", "items": items}
    old, new = entries[0].api_version, wanted["apiVersion"]
    line = rf"""(?m)^(["']?apiVersion["']?\s*:\s*["']?){re.escape(old)}"""
    edited = re.sub(line, lambda found: found[1] + new, document.text)
    with suppress(go_yaml.InvalidYamlError):
        if go_yaml.load(edited) == wanted:
            return edited
    comments = re.findall(r"(?m)^# Source: .*\n", document.text)[:1]
    return "".join(["\n", *comments, as_yaml(wanted)])


async def _stale_managers(view: View, entry: Entry, obj: Object) -> list[Finding]:
    """The server converts an object to the version of each of its managers, on every apply.

    Any other write that fails to do so erases them all, and every field is then in conflict.
    """
    resources = await view.api_resources()
    versions = {str(each.get("apiVersion")) for each in obj.writers}
    stale = {each for each in versions if not resources.find_exact(each, obj.kind.name)}
    if stale and not (entry.is_served and await _can_convert(view, obj, stale)):
        entries = managed_fields.at_version(obj, stale)
        detail = f"its managedFields name {', '.join(sorted(stale))}, which is no longer served"
    elif not (obj.writers or entry.is_served):
        entries = [managed_fields.first_entry(obj)]
        detail = "its managedFields were lost with the old version"
    else:
        return []
    step = step_on(
        obj,
        Action.REPAIR_MANAGERS,
        f"name {obj.kind.api_version} in managedFields",
        Edit((Change.of(obj, managed_fields.PATH, entries),)),
        "its content stays as it is",
    )
    return [Finding(obj.ref, Cause.HELM_REMOVED_API, State.FIXABLE, "", detail, steps=[step])]


async def _can_convert(view: View, obj: Object, api_versions: set[str]) -> bool:
    """A version that a CRD still lists does no harm, served or not. Nor does a built-in one."""
    crd = None if obj.kind.built_in else await view.get(Ref(CRD, "", obj.kind.resource))
    listed = (
        {f"{obj.kind.group}/{each['name']}" for each in crd.get("spec.versions")} if crd else ()
    )
    return not crd or api_versions.issubset(listed)
