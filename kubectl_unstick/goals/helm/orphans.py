"""A release with no records here, while its objects live on."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.helm import flux, releases
from kubectl_unstick.checks.helm.manifests import KEEP_POLICY
from kubectl_unstick.checks.helm.records import Record, UnreadableRecordError
from kubectl_unstick.checks.helm.releases import owns
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.goals.helm import uninstall
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import CannotTellError, NotFoundError
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk
from kubectl_unstick.model.text import Advice, count, some


async def plan(context: CheckContext, release: Ref) -> Plan:
    if context.intent.forget and context.earlier.did(Action.DELETE_RECORD):
        return Plan(release, result="records dropped")
    # By this run only: the records that an earlier one dropped may have been those of a --forget.
    if context.earlier.of(Action.DELETE_RECORD):
        return Plan(release, result="uninstalled")
    found, unread = await _search(context, release)
    record, searched = (
        await _record_elsewhere(context.view, release, found) if found else (None, True)
    )
    if record:
        return Plan(release, [_point_to(context, release, record)])
    kept = [obj for obj in found if KEEP_POLICY in obj.annotations]
    orphans = [obj for obj in found if KEEP_POLICY not in obj.annotations]
    notes = [f"Kept by {KEEP_POLICY}: {some([str(obj.ref) for obj in kept], 50)}"] if kept else []
    if orphans and (context.intent.uninstall or context.earlier):
        orphans, spared = await uninstall.spare(context, release, orphans, kept)
        notes += spared
        if not (orphans or unread):
            return Plan(release, result="uninstalled", notes=notes)
    if unread and not orphans and (context.intent.uninstall or context.earlier):
        raise CannotTellError(f"{release} has no records, but {some(unread)} could not be searched")
    if not orphans and (context.earlier or context.earlier_goal is not None):
        return Plan(release, result="uninstalled", notes=notes)
    if not orphans or context.intent.forget:
        raise NotFoundError(
            f"{release.described} not found in Helm's Secret or ConfigMap driver;"
            " its SQL driver is invisible to us"
        )
    finding = Finding(
        release,
        Cause.HELM_ORPHANS,
        State.FIXABLE,
        count(len(orphans), "orphan"),
        "its records were deleted, and its objects live on"
        if searched
        else "it has no records here, and we may not look for them in other namespaces",
    )
    if not context.intent.uninstall and not (
        context.earlier and all(obj.deleting for obj in orphans)
    ):
        return Plan(release, [_listed(context, finding, orphans)])
    finding = replace(finding, children=await uninstall.remove(context, orphans))
    planned = Plan(release, [finding], notes=notes)
    return planned if searched else planned.changed(_in_doubt)


def _listed(context: CheckContext, finding: Finding, orphans: list[Object]) -> Finding:
    release, commands = finding.ref, context.commands
    reinstall = commands.helm("install", release.name, "CHART", "-n", release.namespace)
    advice: list[str] = [
        Advice("reinstall under the same name and namespace, which adopts them", reinstall)
    ]
    if managed := flux.named_by(obj.labels for obj in orphans):
        advice = managed.advice(commands, "Its next install adopts the objects")
    advice.append(Advice("or delete them", commands.unstick(*release.words, "--uninstall")))
    children = [
        Finding(obj.ref, Cause.HELM_ORPHANS, State.INFO, "", "it has no Helm record")
        for obj in orphans
    ]
    return replace(finding, state=State.BLOCKED, advice=advice, children=children)


def _in_doubt(finding: Finding) -> Finding:
    """A record that we may not see could still own the object."""
    steps = [replace(step, risks=step.risks | {Risk.LIVE_CONTROLLER}) for step in finding.steps]
    return replace(finding, steps=steps)


async def _record_elsewhere(
    view: View, release: Ref, objects: list[Object]
) -> tuple[Record | None, bool]:
    """Its record in another namespace, and whether all of them could be searched."""
    scopes = [""]
    if managed := flux.named_by(obj.labels for obj in objects):
        helm_release = await flux.helm_release(view, managed)
        scopes.append(flux.storage_namespace(helm_release) if helm_release else managed.namespace)
    for scope in scopes:
        try:
            records = await releases.namesakes(view, release, scope)
        except ApiError:
            continue
        return next((each for each in records if _may_own(each, release)), None), not scope
    return None, False


def _may_own(record: Record, release: Ref) -> bool:
    try:
        return record.namespace == release.namespace
    except UnreadableRecordError:
        # The helm command keeps its records beside the objects.
        return flux.wrote(record)


def _point_to(context: CheckContext, release: Ref, record: Record) -> Finding:
    there = release._replace(namespace=record.obj.namespace)
    return Finding(
        release,
        Cause.HELM_RECORD_ELSEWHERE,
        State.BLOCKED,
        "",
        f"its records are in namespace {there.namespace}, so its objects are no orphans",
        evidence=[f"{record.obj.ref.described} is {record.label}"],
        advice=[Advice("name it there", context.commands.unstick("why", *there.words))],
    )


async def _search(context: CheckContext, release: Ref) -> tuple[list[Object], list[str]]:
    """Its objects, and the kinds that the server failed to list."""

    def is_orphan(obj: Object) -> bool:
        # ReplicaSets inherit the annotations.
        return owns(release, obj) and not obj.owners

    label = "app.kubernetes.io/managed-by=Helm"
    everywhere = await context.view.sweep(
        (await context.view.api_resources()).stored(), "", is_orphan, labels=label
    )
    denied = [
        kind for kind, error in everywhere.failed.items() if error.forbidden and kind.namespaced
    ]
    nearby = await context.view.sweep(denied, release.namespace, is_orphan, labels=label)
    failed = {**everywhere.failed, **nearby.failed}
    unread = [kind.resource for kind, error in failed.items() if not error.forbidden]
    return everywhere.objects + nearby.objects, sorted(unread)
