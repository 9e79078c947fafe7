"""A release as the target: which of unlocking, repairing, uninstalling and forgetting applies."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace

from kubectl_unstick.checks.helm.records import UnreadableRecordError
from kubectl_unstick.checks.helm.releases import STUCK, UNINSTALLED, UNINSTALLING, Release, read
from kubectl_unstick.context import CheckContext
from kubectl_unstick.goals.helm import orphans, upgrade
from kubectl_unstick.goals.helm import uninstall as uninstalling
from kubectl_unstick.goals.helm import unlock as unlocking
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.times import format_duration
from kubectl_unstick.model.waits import FINAL_RESTARTS

_Planner = Callable[[CheckContext, Release], Awaitable[Plan]]


async def unlock(context: CheckContext, target: Ref) -> Plan:
    """With no flag, what helm had begun is ended: a lock is lifted, and an uninstall finished."""
    return await _by_status(context, target, uninstalling.plan, unlocking.plan, upgrade.plan)


async def cancel_uninstall(context: CheckContext, target: Ref) -> Plan:
    return await _by_status(context, target, unlocking.plan, unlocking.plan, upgrade.plan)


async def repair(context: CheckContext, target: Ref) -> Plan:
    refusal = uninstalling.plan_nothing_to_repair
    return await _by_status(context, target, refusal, unlocking.plan, upgrade.plan)


async def uninstall(context: CheckContext, target: Ref) -> Plan:
    return await _by_status(context, target, *[uninstalling.plan] * 3)


async def forget(context: CheckContext, target: Ref) -> Plan:
    return await _by_status(context, target, *[uninstalling.plan_forgetting] * 3)


async def _by_status(
    context: CheckContext,
    target: Ref,
    if_uninstalling: _Planner,
    if_pending: _Planner,
    otherwise: _Planner,
) -> Plan:
    release = await read(context.view, target, context.intent.helm_driver)
    if release is None:
        return await orphans.plan(context, target)
    if target.uid not in ("", release.ref.uid):
        return _superseded(context, target, release)
    try:
        status = release.latest.status
        if status in STUCK:
            planner = if_uninstalling if status == UNINSTALLING else if_pending
            return _once_idle(context, release, await planner(context, release))
        planned = await otherwise(context, release)
        if otherwise is not upgrade.plan:
            return replace(planned, harmless=True)
        if (
            context.intent.wait
            and planned.result
            and context.earlier_goal is None
            and status != UNINSTALLED
        ):
            return Plan(
                release.ref, result="still there: nobody has uninstalled it", exit=Exit.STUCK
            )
        return planned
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
    if context.earlier.of(Action.MARK_FAILED):
        return Plan(target, result=f"unlocked; {since}")
    if upgrade.was_repaired(context):
        return Plan(target, result=f"repaired; {since}")
    if any(step.ref.uid == target.uid for step in context.earlier.of(Action.DELETE_RECORD)):
        return Plan(target, result=f"removed; {since}")
    return Plan(target, [Finding(target, Cause.HELM_PENDING, State.BLOCKED, "another helm", since)])


def _once_idle(context: CheckContext, release: Release, planned: Plan) -> Plan:
    """A locked release counts as stuck only once its helm has been quiet for long enough."""
    if release.latest.status == UNINSTALLING and (context.intent.rescue or context.intent.repair):
        return planned
    since = release.last_activity
    # helm gives up at a hook that fails.
    if since is None or any(each.cause is Cause.HELM_DELETE_HOOK_FAILED for each in planned.chain):
        return planned
    planned = replace(planned, stuck_from=since + context.intent.release_stuck_after)
    if planned.due <= context.view.now or context.intent.wait:
        return planned
    age = format_duration(context.view.now - since)

    def young(each: Finding) -> Finding:
        if each.cause not in (Cause.HELM_PENDING, Cause.HELM_UNINSTALLING):
            return each
        advice = ["if you know that its helm has ended, add --older-than 0s"]
        return replace(each, detail=f"the lock is only {age} old; {each.detail}", advice=advice)

    # Each command that we could offer would be refused, by us or by helm.
    planned = replace(planned.changed(young), notes=())
    if context.purpose is not Purpose.EXPLAIN:
        return planned
    # A live helm would not get past such a cause either.
    is_hopeless = any(each.permanent or each.restarts >= FINAL_RESTARTS for each in planned.chain)
    return replace(planned.without_steps(), stuck_from=None if is_hopeless else planned.stuck_from)
