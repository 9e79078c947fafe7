"""A pending release is unlocked, and an uninstall cancelled, by marking the revision failed."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.helm import flux, hooks, manifests
from kubectl_unstick.checks.helm.hooks import not_ready
from kubectl_unstick.checks.helm.records import UnreadableRecordError
from kubectl_unstick.checks.helm.releases import UNINSTALLING, Release, owns
from kubectl_unstick.cluster.view import View, recording
from kubectl_unstick.context import CheckContext
from kubectl_unstick.goals.helm import upgrade
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.findings import Finding, Plan
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk
from kubectl_unstick.model.text import Advice, some

# No record holds helm's --timeout, and hardly anybody sets a longer one than this.
_LONGEST_HELM_RUN = 2 * 3600


async def plan(context: CheckContext, release: Release) -> Plan:
    cancelling = release.latest.status == UNINSTALLING
    with recording() as unread:
        children, unfinished = await _hooks(context, release, cancelling=cancelling)
    running = any(hook.running for hook in unfinished)
    held = any(child.children for child in children)
    objects, all_read = await _objects(context.view, release)
    unready = [finding for obj in objects for finding in await not_ready(context, obj)]
    consequence = (
        "what was deleted stays deleted; stop any helm that still runs"
        if cancelling
        else "helm can work on it again"
    )
    step = release.latest.marking(Action.MARK_FAILED, "failed", consequence, context.commands)
    blockers, notes, _ = await upgrade.outlook(context, release)
    # A repair of this very record marks it too.
    step = next((s for each in blockers for s in each.steps if s.ref == step.ref), step)
    detail, advice = "its helm was cut off, or is still at work", []
    if not cancelling and (running or await flux.managing(context.view, release)):
        detail = (
            "a hook is still running" if running else "Flux manages it, and unlocks it by itself"
        )
        step = replace(step, risks=frozenset({Risk.LIVE_CONTROLLER}))
    elif not cancelling and any(each.resource in ("jobs.batch", "pods") for each in unread):
        detail = "a hook may still be running: it could not be read"
        step = replace(step, risks=frozenset({Risk.LIVE_CONTROLLER}))
    elif (
        not cancelling
        and _may_be_alive(context, release)
        and (unfinished or unready or not all_read)
    ):
        awaited = [*(hook.title for hook in unfinished), *(str(each.ref) for each in unready)]
        detail = f"its helm may still be waiting for {some(awaited, 3) or 'what we could not read'}"
        step = replace(step, risks=frozenset({Risk.LIVE_CONTROLLER}))
        again = context.commands.unstick(*release.ref.words, "--older-than", "5m", "--yes")
        advice = [
            Advice("say how long helm runs: put its own --timeout (5m by default) in this", again)
        ]
    finding = release.finding(Cause.HELM_UNINSTALLING if cancelling else Cause.HELM_PENDING, detail)
    finding = replace(
        finding,
        advice=advice,
        children=[*children, *unready],
        steps=[step.after("the hook has gone" if held else "")],
    )
    return Plan(release.ref, [finding, *blockers], goal="unlocked", notes=notes)


def _may_be_alive(context: CheckContext, release: Release) -> bool:
    """A helm that waits writes nothing. --older-than is the user's word on how long it runs."""
    since = release.last_activity or release.latest.obj.created_at
    return context.intent.older_than is None and context.view.now < since + _LONGEST_HELM_RUN


async def _hooks(
    context: CheckContext, release: Release, *, cancelling: bool
) -> tuple[list[Finding], list[hooks.Hook]]:
    """The hooks that are in the way, and those of them that helm would wait for."""
    findings, unfinished = [], []
    for hook in await hooks.hooks_of(context, release.latest):
        relevant = hook.events & hooks.DELETE_EVENTS if cancelling else hook.deploys
        stale = hook.blocks_retry and not cancelling
        if relevant and (stale or hook.unfinished):
            findings += await hooks.describe(context, hook, delete=stale)
            unfinished += [hook] if hook.unfinished else []
    return findings, unfinished


async def _objects(view: View, release: Release) -> tuple[list[Object], bool]:
    """Its live objects, and whether all could be read."""
    record = release.latest
    try:
        entries = await manifests.entries(view, record)
    except (UnstickError, UnreadableRecordError) as error:
        view.note_unread(str(record.obj.ref), record.obj.namespace, error)
        return [], False
    with recording() as failed:
        live = await manifests.live(view, entries)
    return [obj for _, obj in live if owns(release.owner, obj)], not failed
