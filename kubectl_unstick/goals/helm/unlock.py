"""A pending release is unlocked, and an uninstall cancelled, by marking the revision failed."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.helm import awaited, deployers, flux, hooks
from kubectl_unstick.checks.helm.releases import UNINSTALLING, Release
from kubectl_unstick.cluster.view import recording
from kubectl_unstick.context import CheckContext
from kubectl_unstick.goals.helm import upgrade
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan
from kubectl_unstick.model.steps import Risk, allow_flag
from kubectl_unstick.model.text import Advice, some

# No record holds helm's --timeout, and hardly anybody sets a longer one than this.
_LONGEST_HELM_RUN = 2 * 3600


async def plan(context: CheckContext, release: Release) -> Plan:
    cancelling = release.latest.status == UNINSTALLING
    with recording() as unread:
        rows, unfinished, lost, held = await _hooks(context, release, cancelling=cancelling)
    running = any(hook.running for hook in unfinished)
    objects, all_read = await awaited.objects_of(context.view, release)
    unready = [finding for obj in objects for finding in await awaited.not_ready(context, obj)]
    denied = [] if cancelling else await deployers.explain(context, release, objects)
    consequence = "helm can work on it again"
    if cancelling:
        consequence = "what was deleted stays deleted; stop any helm that still runs"
    elif denied:
        consequence = "the lock goes, but that account will leave another"
    step = release.latest.marking(Action.MARK_FAILED, "failed", consequence, context.commands)
    blockers, notes, _ = await upgrade.outlook(
        context, release, has_trouble=bool(denied or unready or unfinished)
    )
    # A repair of this very record marks it too.
    step = next((s for each in blockers for s in each.steps if s.ref == step.ref), step)
    # Once it is unlocked, no plan can find these again.
    lost += [f"The next helm will not do better: {each.detail}" for each in denied]
    step = replace(step, afterwards=(*step.afterwards, *lost))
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
        names = [*(hook.title for hook in unfinished), *(str(each.ref) for each in unready)]
        what = some(list(dict.fromkeys(names)), 3) or "what we could not read"
        detail = f"its helm may still be waiting for {what}"
        step = replace(step, risks=frozenset({Risk.LIVE_CONTROLLER}))
        allow = allow_flag(Plan(release.ref, rows).risks)
        again = context.commands.unstick(*release.ref.words, "--older-than", "5m", "--yes", *allow)
        advice = [
            Advice("say how long helm runs: put its own --timeout (5m by default) in this", again)
        ]
    elif denied:
        detail = "its helm never updated this record"
    causes = [*denied, *unready]
    finding = release.finding(Cause.HELM_UNINSTALLING if cancelling else Cause.HELM_PENDING, detail)
    finding = replace(
        finding,
        advice=advice,
        children=[*rows, *awaited.giving_way(causes)],
        steps=[step.after("the hook has gone" if held else "")],
    )
    return Plan(release.ref, [finding, *blockers], goal="unlocked", notes=notes)


def _may_be_alive(context: CheckContext, release: Release) -> bool:
    """A helm that waits writes nothing. --older-than is the user's word on how long it runs."""
    since = release.last_activity or release.latest.obj.created_at
    return context.intent.older_than is None and context.view.now < since + _LONGEST_HELM_RUN


async def _hooks(
    context: CheckContext, release: Release, *, cancelling: bool
) -> tuple[list[Finding], list[hooks.Hook], list[str], bool]:
    """The hooks that are in the way, and those of them that helm would wait for.

    Also notes on the trouble of those that we delete, and whether something holds a deletion.
    """
    findings, unfinished, notes, held = [], [], [], False
    for hook in await hooks.hooks_of(context, release.latest):
        relevant = hook.events & hooks.DELETE_EVENTS if cancelling else hook.deploys
        stale = hook.blocks_retry and not cancelling
        if hook.live and relevant and (stale or hook.unfinished):
            causes = await hooks.trouble_of(context, hook)
            holders = await context.follow_deletion(hook.live) if stale else []
            findings.append(hooks.describe(hook, causes, holders if stale else None))
            unfinished += [hook] if hook.unfinished else []
            notes += awaited.as_notes(causes) if stale else []
            held |= bool(holders)
    return findings, unfinished, notes, held
