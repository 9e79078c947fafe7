"""A release as the target: which of unlocking, repairing, uninstalling and forgetting applies."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.helm import lookup, orphans, uninstall, unlock, upgrade
from kubectl_unstick.checks.helm.records import UnreadableRecordError
from kubectl_unstick.checks.helm.release import PENDING, STUCK, UNINSTALLING, Release
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Ref


async def plan(context: CheckContext, target: Ref) -> Plan:
    release = await lookup.read(context.view, target, context.intent.helm_driver)
    if release is None:
        return await orphans.plan(context, target)
    if target.uid not in ("", release.ref.uid):
        return _superseded(context, target, release)
    try:
        return await _plan(context, release)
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


def _superseded(context: CheckContext, target: Ref, release: Release) -> Plan:
    """The revision that we looked at is no longer the latest, so somebody's helm is at work."""
    since = f"helm has since made revision {release.latest.revision}"
    if context.progress.steps(Action.MARK_FAILED):
        return Plan(target, result=f"unlocked; {since}")
    if upgrade.was_repaired(context):
        return Plan(target, result=f"repaired; {since}")
    if any(step.ref.uid == target.uid for step in context.progress.steps(Action.DELETE_RECORD)):
        return Plan(target, result=f"removed; {since}")
    return Plan(target, [Finding(target, Cause.HELM_PENDING, State.BLOCKED, "another helm", since)])


async def _plan(context: CheckContext, release: Release) -> Plan:
    intent, status = context.intent, release.latest.status
    if intent.forget:
        return _once_idle(context, release, uninstall.plan_forgetting(release))
    if status == UNINSTALLING and intent.repair:
        return await uninstall.plan_nothing_to_repair(context, release)
    if status == UNINSTALLING and intent.rescue:
        return await unlock.plan(context, release)
    if status == UNINSTALLING or intent.uninstall:
        return _once_idle(context, release, await uninstall.plan(context, release))
    if status in PENDING:
        return _once_idle(context, release, await unlock.plan(context, release))
    return await upgrade.plan(context, release)


def _once_idle(context: CheckContext, release: Release, planned: Plan) -> Plan:
    """A locked release counts as stuck only once its helm has been quiet for long enough."""
    if release.latest.status not in STUCK:
        return replace(planned, harmless=True)
    since = release.last_activity
    # helm gives up at a hook that fails.
    if since is None or any(each.cause is Cause.HELM_DELETE_HOOK_FAILED for each in planned.chain):
        return planned
    return replace(planned, stuck_from=since + context.intent.release_stuck_after)
