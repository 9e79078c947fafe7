"""A pending release is unlocked, and an uninstall cancelled, by marking the revision failed."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.helm import flux, hooks, manifests, upgrade
from kubectl_unstick.checks.helm.readiness import not_ready
from kubectl_unstick.checks.helm.records import UnreadableRecordError
from kubectl_unstick.checks.helm.release import UNINSTALLING, Release, owns
from kubectl_unstick.cluster.view import View
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.findings import Finding, Plan
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk


async def plan(context: CheckContext, release: Release) -> Plan:
    cancelling = release.latest.status == UNINSTALLING
    children, running = await _hooks(context, release, cancelling=cancelling)
    held = any(child.children for child in children)
    for obj in await _objects(context.view, release):
        children += await not_ready(context, obj)
    consequence = (
        "what was deleted stays deleted; stop any helm that still runs"
        if cancelling
        else "helm can work on it again"
    )
    step = release.latest.marking(Action.MARK_FAILED, "failed", consequence, context.commands)
    blockers, notes, _ = await upgrade.outlook(context, release)
    # A repair of this very record marks it too.
    step = next((s for each in blockers for s in each.steps if s.ref == step.ref), step)
    detail = "its helm was cut off, or is still at work"
    if not cancelling and (running or await flux.managing(context.view, release)):
        detail = (
            "a hook is still running" if running else "Flux manages it, and unlocks it by itself"
        )
        step = replace(step, risks=frozenset({Risk.LIVE_CONTROLLER}))
    finding = release.finding(Cause.HELM_UNINSTALLING if cancelling else Cause.HELM_PENDING, detail)
    finding = replace(
        finding, children=children, steps=[step.after("the hook has gone" if held else "")]
    )
    return Plan(release.ref, [finding, *blockers], goal="unlocked", notes=notes)


async def _hooks(
    context: CheckContext, release: Release, *, cancelling: bool
) -> tuple[list[Finding], bool]:
    """The hooks that are in the way, and whether one of them shows that helm may be alive."""
    findings, running = [], False
    for hook in await hooks.hooks_of(context, release.latest):
        relevant = hook.events & hooks.DELETE_EVENTS if cancelling else hook.deploys
        stale = hook.blocks_retry and not cancelling
        if relevant and (stale or hook.unfinished):
            findings += await hooks.describe(context, hook, delete=stale)
            running |= hook.running and not cancelling
    return findings, running


async def _objects(view: View, release: Release) -> list[Object]:
    """For information only, so what cannot be read does not keep the lock on."""
    record = release.latest
    try:
        entries = await manifests.entries(view, record)
    except (UnstickError, UnreadableRecordError) as error:
        view.note_unread(str(record.obj.ref), record.obj.namespace, str(error))
        return []
    return [obj for _, obj in await manifests.live(view, entries) if owns(release.owner, obj)]
