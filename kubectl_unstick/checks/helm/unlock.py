"""A pending release is unlocked, and an uninstall cancelled, by marking the revision failed."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.helm import hooks, manifests
from kubectl_unstick.checks.helm.readiness import not_ready
from kubectl_unstick.checks.helm.records import Record, UnreadableRecordError
from kubectl_unstick.checks.helm.release import UNINSTALLING, Release, owns
from kubectl_unstick.cluster.view import side_by_side
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk
from kubectl_unstick.model.text import some


async def plan(context: CheckContext, release: Release) -> Plan:
    cancelling = release.latest.status == UNINSTALLING
    children, running = [], False
    for hook in await hooks.hooks_of(context, release.latest):
        relevant = (
            hook.events & hooks.DELETE_EVENTS
            if cancelling
            else hook.events - {*hooks.DELETE_EVENTS, "test"}
        )
        stale = hook.blocks_retry and not cancelling
        if relevant and (stale or hook.unfinished):
            children += await hooks.describe(context, hook, delete=stale)
            running |= hook.running and not cancelling
    held = any(child.children for child in children)
    for obj in await _objects(context, release, release.latest):
        children += await not_ready(context, obj)
    consequence = (
        "what was deleted stays deleted; stop any helm that still runs"
        if cancelling
        else "helm can work on it again"
    )
    step = release.latest.marking(Action.MARK_FAILED, "failed", consequence, context.commands)
    detail = "its helm was cut off, or is still at work"
    if not cancelling and (running or release.managed_by_flux):
        detail = (
            "a hook is still running" if running else "Flux manages it, and unlocks it by itself"
        )
        step = replace(step, risks=frozenset({Risk.LIVE_CONTROLLER}))
    finding = release.finding(Cause.HELM_UNINSTALLING if cancelling else Cause.HELM_PENDING, detail)
    finding = replace(
        finding, children=children, steps=[step.after("the hook has gone" if held else "")]
    )
    return Plan(release.ref, [finding], goal="unlocked", notes=await next_steps(context, release))


async def next_steps(context: CheckContext, release: Release) -> list[str]:
    """For a release whose latest revision is, or is about to be, failed."""
    name, deployed = release.ref.name, release.deployed
    notes = [
        "Next, with your chart and values:"
        f" {release.helm(context.commands, 'upgrade', '--install', name, 'CHART')}"
    ]
    if deployed is None:
        events = {
            event
            for hook in release.latest.payload.get("hooks") or []
            for event in hook.get("events") or []
        }
        if release.latest.revision == 1 and events & {"pre-install", "post-install"}:
            again = release.helm(context.commands, "install", "--replace", name, "CHART")
            notes.append(f"That skips the chart's install hooks. To run them: {again}")
        return notes
    notes.append(
        f"Or go back: {release.helm(context.commands, 'rollback', name, str(deployed.revision))}"
    )
    known = {obj.uid for obj in await _objects(context, release, deployed)}
    latest = await _objects(context, release, release.latest)
    only_new = [str(obj.ref) for obj in latest if obj.uid not in known]
    if only_new and (str(deployed.obj.ref), deployed.obj.namespace) not in context.view.unread:
        notes.append(
            f"A rollback would delete what only revision {release.latest.revision} knows:"
            f" {some(only_new, 50)}"
        )
    return notes


async def _objects(context: CheckContext, release: Release, record: Record) -> list[Object]:
    """For information only, so what cannot be read does not keep the lock on."""

    async def read() -> list[Object]:
        try:
            entries = await manifests.entries(context.view, record, record.payload.get("manifest"))
            found = await side_by_side(
                context.view.try_get(entry.ref) for entry in entries if entry.ref
            )
        except (UnstickError, UnreadableRecordError) as error:
            context.view.note_unread(str(record.obj.ref), record.obj.namespace, str(error))
            return []
        return [obj for obj in found if obj and owns(release.ref, obj)]

    # Parsing a large manifest is slow.
    return await context.view.once(("manifest", record.obj.ref), read)
