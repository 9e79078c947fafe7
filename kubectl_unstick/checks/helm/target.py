"""A release as the target: which of unlocking, uninstalling and forgetting applies."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.helm import orphans, uninstall, unlock
from kubectl_unstick.checks.helm.records import UnreadableRecordError
from kubectl_unstick.checks.helm.release import PENDING, STUCK, UNINSTALLING, Release, read
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Ref


async def plan(context: CheckContext, target: Ref) -> Plan:
    release = await read(context.view, target, context.intent.helm_driver)
    if release is None:
        return await orphans.plan(context, target)
    if target.uid not in ("", release.ref.uid):
        return _superseded(context, target, release)
    try:
        planned = await _plan(context, release)
    except UnreadableRecordError as error:
        advice = ["restore it from a backup; we leave it alone"]
        finding = Finding(
            error.record.ref,
            Cause.HELM_RECORD_UNREADABLE,
            State.BLOCKED,
            "its content",
            str(error),
            advice=advice,
        )
        return Plan(target, [finding])
    since = release.last_activity
    cancelling = context.intent.rescue and release.latest.status == UNINSTALLING
    if planned.result or cancelling:
        return planned
    if release.latest.status not in STUCK:
        return replace(planned, harmless=True)
    if since is None:
        return planned
    return replace(planned, stuck_from=since + context.intent.release_stuck_after)


def _superseded(context: CheckContext, target: Ref, release: Release) -> Plan:
    """The revision that we looked at is no longer the latest, so somebody's helm is at work."""
    since = f"helm has since made revision {release.latest.revision}"
    if context.progress.steps(Action.MARK_FAILED):
        return Plan(target, result=f"unlocked; {since}")
    if any(step.ref.uid == target.uid for step in context.progress.steps(Action.DELETE_RECORD)):
        return Plan(target, result=f"removed; {since}")
    return Plan(target, [Finding(target, Cause.HELM_PENDING, State.BLOCKED, "another helm", since)])


async def _plan(context: CheckContext, release: Release) -> Plan:
    intent, status = context.intent, release.latest.status
    if intent.forget:
        return uninstall.plan_forgetting(release)
    if intent.uninstall or (status == UNINSTALLING and not intent.rescue):
        return await uninstall.plan(context, release)
    if status in (*PENDING, UNINSTALLING):
        return await unlock.plan(context, release)
    state = f"revision {release.latest.revision} is {status}"
    if status != "failed":
        return Plan(release.ref, result=f"not stuck: {state}")
    done = "uninstall cancelled" if intent.rescue else "unlocked"
    result = f"{done if context.progress.did(Action.MARK_FAILED) else 'not locked'}: {state}"
    return Plan(release.ref, result=result, notes=await unlock.next_steps(context, release))
