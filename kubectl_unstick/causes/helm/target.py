"""A release as the target: which of unlocking, uninstalling and forgetting applies."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.causes.case import Case
from kubectl_unstick.causes.helm import orphans, uninstall, unlock
from kubectl_unstick.causes.helm.records import UnreadableRecordError
from kubectl_unstick.causes.helm.release import PENDING, STUCK, UNINSTALLING, Release, read
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.steps import Action


async def plan(case: Case, target: Ref) -> Plan:
    release = await read(case.view, target, case.intent.helm_driver)
    if release is None:
        return await orphans.plan(case, target)
    if target.uid not in ("", release.ref.uid):
        return _superseded(case, target, release)
    try:
        planned = await _plan(case, release)
    except UnreadableRecordError as error:
        advice = ["restore it from a backup; we leave it alone"]
        finding = Finding(
            error.record.ref,
            "helm-record-unreadable",
            State.BLOCKED,
            "its content",
            str(error),
            advice=advice,
        )
        return Plan(target, [finding])
    since = release.last_activity
    cancelling = case.intent.rescue and release.latest.status == UNINSTALLING
    if planned.result or cancelling:
        return planned
    if release.latest.status not in STUCK:
        return replace(planned, resting=True)
    if since is None:
        return planned
    return replace(planned, stuck_from=since + case.intent.release_stuck_after)


def _superseded(case: Case, target: Ref, release: Release) -> Plan:
    """The revision that we looked at is no longer the latest, so somebody's helm is at work."""
    since = f"helm has since made revision {release.latest.revision}"
    if case.past.steps(Action.MARK_FAILED):
        return Plan(target, result=f"unlocked; {since}")
    if any(step.ref.uid == target.uid for step in case.past.steps(Action.DELETE_RECORD)):
        return Plan(target, result=f"removed; {since}")
    return Plan(target, [Finding(target, "helm-pending", State.BLOCKED, "another helm", since)])


async def _plan(case: Case, release: Release) -> Plan:
    intent, status = case.intent, release.latest.status
    if intent.forget:
        return uninstall.plan_forgetting(release)
    if intent.uninstall or (status == UNINSTALLING and not intent.rescue):
        return await uninstall.plan(case, release)
    if status in (*PENDING, UNINSTALLING):
        return await unlock.plan(case, release)
    state = f"revision {release.latest.revision} is {status}"
    if status != "failed":
        return Plan(release.ref, result=f"not stuck: {state}")
    done = "uninstall cancelled" if intent.rescue else "unlocked"
    result = f"{done if case.past.did(Action.MARK_FAILED) else 'not locked'}: {state}"
    return Plan(release.ref, result=result, notes=await unlock.next_steps(case, release))
