"""A CronJob whose Job does not end. Under `concurrencyPolicy: Forbid` it then skips its runs."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.pods import unwell_pods
from kubectl_unstick.kube.schedules import runs_between
from kubectl_unstick.kube.workloads import forbids_runs, job_state
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan, State, healthy
from kubectl_unstick.model.kinds import JOB
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.text import count
from kubectl_unstick.model.times import format_duration, parse_time
from kubectl_unstick.model.writes import Delete

_MOST_COUNTED = 1000
# Forbid is there for runs that overlap, so a Job may take this many times as long as earlier ones.
_PATIENCE = 2
# The next pod may get another node, or its trouble is not known.
_MAY_NOT_RECUR = (Cause.NODE_NOT_READY, Cause.UNEXPLAINED)


async def explain(context: CheckContext, cron_job: Object) -> list[Finding]:
    findings = []
    for active in cron_job.get("status.active", []):
        job = await context.view.get(Ref(JOB, cron_job.namespace, active["name"], active["uid"]))
        if job and job_state(job) not in ("Complete", "Failed"):
            findings += await _held_by(context, cron_job, job)
    return findings


async def _held_by(context: CheckContext, cron_job: Object, job: Object) -> list[Finding]:
    now = context.view.now
    due = runs_between(cron_job, job.created_at, now) if forbids_runs(cron_job) else ()
    if not (skipped := list(islice(due, _MOST_COUNTED))):
        return await _before_any_skip(context, cron_job, job)
    age, more = now - job.created_at, " or more" if len(skipped) == _MOST_COUNTED else ""
    detail = (
        f"{job.ref} has not ended after {format_duration(age)},"
        f" so concurrencyPolicy Forbid has skipped {count(len(skipped), 'run')}{more}"
    )
    below = Plan(job.ref, await context.follow(job))
    dead_ends = below.having(State.BLOCKED)
    deadline = job.get("spec.activeDeadlineSeconds")
    if not (dead_ends or below.steps or job.deleting):
        if deadline:
            ends = f"its activeDeadlineSeconds end it after {format_duration(deadline)}"
            return [healthy(cron_job, f"{detail}; {ends}")]
        if age < _PATIENCE * (longest := await _longest_run(context, cron_job)):
            return [healthy(cron_job, f"{detail}; an earlier Job took {format_duration(longest)}")]
    finding = Finding(
        cron_job.ref,
        Cause.RUNS_SKIPPED,
        State.WAITING,
        str(job.ref),
        detail,
        skipped[0],
        advice=[] if deadline else ["set activeDeadlineSeconds in the CronJob's jobTemplate.spec"],
        children=below.findings,
        goal="free to start its next run",
    )
    has_changed = job.get("spec.template.spec") != cron_job.get(
        "spec.jobTemplate.spec.template.spec"
    )
    recurs = any(each.cause not in _MAY_NOT_RECUR for each in dead_ends) and not has_changed
    if recurs or below.steps or job.deleting:
        return [finding]
    if (await unwell_pods(context.view, job.namespace)).unread:
        advice = ["its pods could not be read, so we cannot tell whether a new run would do better"]
        return [replace(finding, state=State.BLOCKED, advice=advice, beyond_rights=True)]
    consequence = "its work stops halfway, and the CronJob may start a new Job at once"
    step = step_on(job, Action.DELETE, "delete", Delete(), consequence, [Risk.IN_USE])
    return [replace(finding, state=State.FIXABLE, steps=[step])]


async def _before_any_skip(context: CheckContext, cron_job: Object, job: Object) -> list[Finding]:
    """Only for one who asks about this CronJob. No deploy waits for its runs."""
    if not (context.is_target and context.tells_unwell) or context.purpose is Purpose.AWAIT:
        return []
    age, limit = context.view.now - job.created_at, context.intent.older_than
    detail = f"{job.ref} has not ended after {format_duration(age)}"
    if forbids_runs(cron_job):
        detail += ", and concurrencyPolicy Forbid lets no other run start until it does"
    below = await context.follow(job)
    # A Job is meant to take time, so only the user can say that this is too long.
    if not below and (limit is None or age < limit):
        return []
    finding = Finding(cron_job.ref, Cause.NOT_READY, State.WAITING, str(job.ref), detail)
    return [replace(finding, since=job.created_at, children=below, goal="its Job has ended")]


async def _longest_run(context: CheckContext, cron_job: Object) -> float:
    """Of the Jobs that succeeded, as far as its history keeps them."""
    jobs = await context.view.objects(JOB, cron_job.namespace) or []
    return max(
        (
            (parse_time(job.get("status.completionTime")) or job.created_at) - job.created_at
            for job in jobs
            if job.controller.get("uid") == cron_job.uid
        ),
        default=0,
    )
